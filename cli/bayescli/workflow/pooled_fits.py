"""Fits whose draws are to be pooled, as imputations' are. They must end with the same parameters."""

from collections.abc import Callable, Sequence

from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.resolution import at_resolutions, finest, resolutions_of
from bayescli.spec.records import Sampling
from bayescli.workflow.pool import Pool


def start_pooled_fits(jobs: Sequence[tuple[Model, Sampling]], pool: Pool) -> Callable[[], list[Fitted]]:
    """Gives a function that waits for them. If one makes a term finer, the others are fitted again."""
    if len(jobs) > 1:
        from bayescli.fitting.refinement import sized

        shared = finest(resolutions_of(sized(model)) for model, _ in jobs)
        jobs = [(at_resolutions(model, shared), sampling) for model, sampling in jobs]
    started = pool.start_fits(jobs)

    def wait() -> list[Fitted]:
        fits = started()
        while True:
            shared = finest(resolutions_of(fit.model) for fit in fits)
            if not (behind := [n for n, fit in enumerate(fits) if resolutions_of(fit.model) != shared]):
                return fits
            again = pool.start_fits([(at_resolutions(fits[n].model, shared), jobs[n][1]) for n in behind])
            for number, fit in zip(behind, again(), strict=True):
                fits[number] = fit

    return wait
