"""Where fits run: in this process, on local processes, or on a Dask cluster. The results are the same."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from bayescli.errors import NOWHERE, UserError
from bayescli.progress import Progress, report

if TYPE_CHECKING:  # a cluster's child process must set its threads before NumPy loads
    from bayescli.model.fitted import Fitted
    from bayescli.model.model import Model
    from bayescli.spec.records import Sampling

Result = TypeVar("Result")


@dataclass(frozen=True)
class Pool:
    """`threads` is how many chains one fit should run at once; None leaves that to the engine.

    A task is a module's function and its arguments, which must hold all that it needs: workers share no disk.
    `submit` gives a function that waits, and may be given a Progress to tell meanwhile.
    """

    submit: Callable[[Callable[[], Any]], Callable[..., Any]] | None = None
    threads: int | None = None

    def start(self, task: Callable[..., Result], *arguments: Any, **named: Any) -> Callable[[], Result]:
        """Gives a function, to call once, that waits for the result or raises that task's own error.

        Without workers the task runs when it is waited for: on the main thread, where Ctrl-C reaches it.
        """
        call = partial(task, *arguments, **named)
        return self.submit(call) if self.submit else call

    def start_fits(
        self, jobs: "Sequence[tuple[Model, Sampling]]"
    ) -> "Callable[[Progress | None], list[Fitted]]":
        """Gives a function that waits for all these fits, and tells its argument how far they are."""
        from bayescli.fitting.sampling import fit_model

        calls = [partial(fit_model, *job, progress=report, threads=self.threads) for job in jobs]
        remote = [self.submit(call) for call in calls if self.submit]

        def wait(progress: Progress | None) -> "list[Fitted]":
            fits = []
            for number, job in enumerate(jobs):
                tell = _share_of(progress, number, len(jobs)) if progress else None
                if tell:
                    tell("Fitting", 0)
                fits.append(remote[number](tell) if remote else fit_model(*job, progress=tell))
            return fits

        return wait


@contextmanager
def open_pool(jobs: int = 1, scheduler: str | None = None) -> Iterator[Pool]:
    if scheduler and jobs > 1:
        raise UserError(NOWHERE, "--jobs and --scheduler cannot be used together", "Leave one out.")
    if scheduler:
        from bayescli.workflow.pool.cluster import cluster

        with cluster(scheduler) as start:
            yield Pool(start, threads=1)
    elif jobs > 1:
        from bayescli.workflow.pool.processes import process_executor, submit

        with process_executor(jobs) as executor:
            yield Pool(partial(submit, executor), threads=max(1, (os.cpu_count() or 1) // jobs))
    else:
        yield Pool()


def _share_of(progress: Progress, number: int, count: int) -> Progress:
    which = f" ({number + 1} of {count})" if count > 1 else ""
    return lambda stage, share: progress(stage + which, (number + share) / count)
