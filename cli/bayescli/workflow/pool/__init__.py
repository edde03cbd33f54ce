"""Where fits run: in this process, on local processes, or on a Dask cluster. The results are the same."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from bayescli.errors import NOWHERE, UserError
from bayescli.immutable import immutable
from bayescli.progress import report

if TYPE_CHECKING:  # a cluster's child process must set its threads before NumPy loads
    from bayescli.model.fitted import Fitted
    from bayescli.model.model import Model
    from bayescli.spec.records import Sampling

Result = TypeVar("Result")


@immutable
class Pool:
    """`threads` is how many chains one fit should run at once; None leaves that to the engine.

    A task is a module's function and its arguments, which must hold all that it needs: workers share no disk.
    `submit` gives a function that waits, and may be given a Progress to tell meanwhile.
    """

    submit: Callable[[Callable[[], Any]], Callable[..., Any]] | None = None
    threads: int | None = None

    def start(self, task: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
        """Gives a function, to call once, that waits for the result or raises that task's own error.

        Without workers the task runs when it is waited for: on the main thread, where Ctrl-C reaches it.
        """
        call = partial(task, *arguments)
        return self.submit(call) if self.submit else call

    def start_fits(self, jobs: "Sequence[tuple[Model, Sampling]]") -> "Callable[[], list[Fitted]]":
        """Gives a function that waits for all these fits, and meanwhile reports how far they are."""
        from bayescli.fitting.sampling import fit_model

        calls = [partial(fit_model, *job, progress=report, threads=self.threads) for job in jobs]
        remote = [self.submit(call) for call in calls if self.submit]

        def wait_for(number: int) -> "Fitted":
            def tell(stage: str, share: float) -> None:
                which = f" ({number + 1} of {len(jobs)})" if len(jobs) > 1 else ""
                report(stage + which, (number + share) / len(jobs))

            tell("Fitting", 0)
            return remote[number](tell) if remote else calls[number](progress=tell)

        return lambda: [wait_for(number) for number in range(len(jobs))]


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
