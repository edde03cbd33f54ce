"""Which exact sampler takes a job, if any, and its run."""

from functools import partial

from bayescli.catalogs import registered
from bayescli.engine_records import Program
from bayescli.fitting.convergence import convergence_of
from bayescli.fitting.diagnostics import Diagnosis
from bayescli.fitting.exact import catalog
from bayescli.fitting.exact.base import Chains, ExactSampler, InDoubt
from bayescli.model.fitted import Attempt, Fitted
from bayescli.model.model import Model
from bayescli.model.program import plain_program
from bayescli.progress import Progress
from bayescli.randomness import stream
from bayescli.spec.records import Sampling

# With fewer rows times parameters than this, NUTS is done before another sampler has loaded.
_SMALL_JOB = 5_000


def sampler_for(model: Model, sampling: Sampling) -> ExactSampler | None:
    if sampling.asks_for_nuts or model.prior_only:
        return None
    cost = max(each.row_cost(seen) for each, seen in zip(model.outcomes, model.rows.outcomes, strict=True))
    if len(model.rows) * len(model.names) * cost < _SMALL_JOB:
        return None
    suited = (kind.of(model) for kind in registered(catalog.__name__, "SAMPLER"))
    return next((sampler for sampler in suited if sampler and sampler.pays), None)


def exact_fit(
    sampler: ExactSampler,
    sampling: Sampling,
    progress: Progress | None = None,
    threads: int | None = None,
) -> Fitted:
    """Raises `InDoubt` unless every check passes. Its program only defines the posterior, so has no data."""
    model, report = sampler.model, partial(progress, "Sampling") if progress else lambda _: None
    rng = stream(sampling.seed, sampler.method)
    drawn = sampler.sample(Chains(sampling.chains, sampling.draws, rng, threads, report))
    convergence = convergence_of(posterior := drawn.posterior, threads)
    diagnosis = Diagnosis(model, posterior, convergence)
    problems = tuple(diagnosis.problems())
    if problems and diagnosis.health.long_enough:
        raise InDoubt(problems[0].finding)
    attempt = Attempt(sampler.warmup, None, None, drawn.thin, problems, sampler.method)
    return Fitted(model, posterior, convergence, Program(plain_program(model).code, {}, {}), (attempt,))
