"""Several specs in one command. A failure is reported, and the others go on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from bayescli.commands.console import complain, in_words, progress_bar
from bayescli.errors import UserError
from bayescli.progress import part_of_whole

if TYPE_CHECKING:
    from bayescli.spec.records import EngineName, Spec
    from bayescli.workflow.pool import Pool

Result = TypeVar("Result")


def for_each_spec(
    paths: Sequence[Path],
    start: "Callable[[Spec, Pool], Callable[[], Result]]",
    seed: int | None,
    engine: "EngineName | None",
    jobs: int,
    scheduler: str | None,
) -> Iterator[tuple[Path, Result | Exception]]:
    """`start` hands a spec's fits to the pool, and gives a function that finishes its work."""
    from bayescli.workflow.specs import distinct_specs, load_spec, mere_bases

    specs, errors = [], {}
    for path in distinct_specs(paths):
        try:
            specs.append(load_spec(path, seed, engine))
        except UserError as error:
            errors[path] = error
    bases = mere_bases(list(errors), [spec.path for spec in specs])
    for path, failure in errors.items():
        if path in bases:
            complain(f"{path}: passed over, as it is not a whole spec and others here extend it.")
        else:
            yield _failed(path, failure, len(paths))
    if not specs:
        return
    from bayescli.workflow.pool import open_pool

    with open_pool(jobs, scheduler) as pool:
        # Workers are kept busy with later specs. Without workers, only one spec is in memory at a time.
        ahead = len(specs) if scheduler else 2 * jobs - 1
        started: list[tuple[Path, Callable[[], Result]]] = []
        count = len(specs)
        while specs or started:
            try:
                if specs and len(started) < ahead:
                    path = specs[0].path
                    started.append((path, start(specs.pop(0), pool)))
                    continue
                path, finish = started.pop(0)
                number = count - len(specs) - len(started) - 1
                part = part_of_whole(path.name, number, count) if count > 1 else nullcontext()
                with progress_bar(), part:
                    result = finish()
            except Exception as error:
                yield _failed(path, error, len(paths))
            else:
                yield path, result


def _failed(path: Path, error: Exception, specs: int) -> tuple[Path, Exception]:
    if specs == 1 and not isinstance(error, UserError | OSError | MemoryError):
        raise error
    words = in_words(error)
    complain(words if words.startswith(str(path)) else f"{path}: {words}")
    return path, error
