"""One model's marginal likelihood.

A Stan program's density is the prior times the likelihood only up to a constant, and no component says what
it drops. None has to: the likelihood's share of the constant is the gap between Stan's and NumPy's, which is
normalised; and the prior's share is the integral of the program that has no likelihood.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import and_

import numpy as np

from bayescli import limits
from bayescli.errors import Place, UserError, listing
from bayescli.fitting.convergence import effective_size
from bayescli.fitting.marginal_likelihood.bridge import LogIntegral, log_integral
from bayescli.fitting.sampling import Sampled, sample_model
from bayescli.fitting.target import Target
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.parameters.prior import read_prior
from bayescli.randomness import stream
from bayescli.slicing import line_blocks
from bayescli.spec.records import PriorSpec, Sampling

_LARGEST_ERROR = 0.2  # two of these are a factor of 1.5
_BLOCK_VALUES = 2**20
_WANTED_ERROR, _MORE_DRAWS = 0.1, 4
_MOST_VALUES = 40_000_000  # draws times dimensions, in a second try
_POINTS_COMPARED, _AGREEMENT = 5, 1e-3
_AT_AN_END = "Some draws lie at the very end of a parameter's range. Keep its prior away from there."


class Withheld(Exception):
    """Says why no figure can be given."""


def refuse_unstated_priors(model: Model, place: Place) -> None:
    for prior in (prior for prior in model.priors if prior.name == "flat"):
        problem = f'a Bayes factor has no meaning under the flat prior of "{prior.key}"'
        raise UserError(
            prior.place, problem, "Give it a distribution, such as normal(0, 1) or uniform(0, 5)."
        )
    lines = [line for line in model.prior_lines if line.is_default and not line.prior.startswith("constant")]
    if names := list(dict.fromkeys(line.parameter for line in lines)):
        problem = (
            f"a Bayes factor needs every prior stated, and this model has defaults for {listing(names, '')}"
        )
        remedy = (
            "Defaults are wide and follow the data, so they would decide the result. "
            "State under priors what you believed before seeing the data."
        )
        raise UserError(place, problem, remedy)


@np.errstate(all="ignore")
def priors_as_stated(model: Model, stated: Sequence[PriorSpec]) -> Model:
    """The model with no likelihood, and no bound that only the rows set.

    A shift must lie below the least outcome, and a fit cuts its prior there. The mass above that is still
    part of the hypothesis: it is mass that the rows refute.
    """
    layout, written = dict(model.layout), {each.key.text: each for each in stated}
    for key, block in model.family_layout.items():
        (prior,), most = block.priors, float(model.links[key].inverse(np.array(np.inf)))
        if prior.key in written and prior.name != "constant" and prior.upper < most:
            beyond = model.start | {key: np.full((1, 1), prior.upper + 1e-9 * abs(prior.upper))}
            if np.isneginf(model.log_likelihood(model.centred, beyond)).any():
                uncut = replace(prior, upper=min(most, read_prior(written[prior.key]).upper))
                layout[key] = replace(block, priors=(uncut,))
    return replace(model, layout=layout, prior_only=True)


def log_marginal_likelihood(
    model: Model, stated: Sequence[PriorSpec], sampling: Sampling, threads: int | None
) -> LogIntegral:
    """Of the raw outcome in the model's rows. It raises `Withheld` rather than give a doubtful figure."""
    posterior, whole = _integrated(model, sampling, threads)
    dropped = _dropped_by_the_likelihood(posterior)
    # The priors' draws only give a constant, which is not worth a second compilation.
    prior, mass = _integrated(priors_as_stated(model, stated), replace(sampling, engine="embedded"), threads)
    possible = _possible_share(prior.fit)
    if not (error := math.hypot(whole.error, mass.error, possible.error)) <= _LARGEST_ERROR:
        reason = f"The Monte Carlo error of its logarithm is {error:.2g}, and the limit is {_LARGEST_ERROR}."
        raise Withheld(f"{reason} Raise sampling.draws.")
    return LogIntegral(whole.value + dropped - mass.value - possible.value, error)


def _integrated(model: Model, sampling: Sampling, threads: int | None) -> tuple[Sampled, LogIntegral]:
    """The integral of the plain program's density. More draws are taken if its error is large."""
    purpose = "the priors" if model.prior_only else "the posterior"
    seed = int(stream(sampling.seed, purpose).integers(limits.SEED)) if model.prior_only else sampling.seed
    for draws in (sampling.draws, _MORE_DRAWS * sampling.draws):
        sampled = sample_model(model, replace(sampling, seed=seed, draws=draws), None, threads, declared=True)
        for short in filter(None, () if model.prior_only else sampled.shortfalls):
            raise Withheld(f"{short.finding} {short.advice}")
        for problem in sampled.fit.problems:
            raise Withheld(f"Sampling {purpose} failed its checks. {problem.finding} {problem.advice}")
        positions = _positions(sampled, slice(None))
        found = _bridge(sampled.target, positions, stream(sampling.seed, "bridge", purpose))
        if found.error <= _WANTED_ERROR or _MORE_DRAWS * positions.size > _MOST_VALUES:
            break
    return sampled, found


def _bridge(target: Target, positions: Floats, rng: np.random.Generator) -> LogIntegral:
    """A folded scale has the same density at t and -t, and chains need not visit both. One side is taken."""
    signed = _signed_places(target)
    positions[..., signed] = np.abs(positions[..., signed])

    def log_density(position: Floats) -> float:
        return -math.inf if signed.size and position[signed].min() < 0 else target.height(position)

    standardised = np.concatenate([signed[:0], *target.standardised_places.values()])
    found = log_integral(log_density, positions, standardised, rng)
    return replace(found, value=found.value + target.tuning.log_jacobian)


def _signed_places(target: Target) -> Indices:
    built, start = target.built, target.built.program.start
    names = [f"{key}_signed" for key in target.tuning.foldings if f"{key}_signed" in start]
    moved = built.unconstrain({**start, **{name: start[name] + 1 for name in names}})
    return np.flatnonzero(moved != built.unconstrain(start))


def _positions(sampled: Sampled, draws: slice) -> Floats:
    """On the unconstrained scale, shaped (chains, draws, dimensions)."""
    built, long = sampled.target.built, sampled.target.standardised_places
    declared = {name: sampled.draws.variables[name][:, draws] for name in built.program.start}
    shape = sampled.draws.sampler["lp__"][:, draws].shape
    # Values reach the engine as text. The long vectors need no transform, so they go round it.
    zeros = {name: [0] * len(places) for name, places in long.items()}
    try:
        each = ({name: x[place] for name, x in declared.items()} | zeros for place in np.ndindex(shape))
        found = np.reshape([*map(built.unconstrain, each)], (*shape, -1))
    except ValueError:
        raise Withheld(_AT_AN_END) from None
    for name, places in long.items():
        found[..., places] = declared[name].reshape(*shape, -1, order="F")
    if not np.isfinite(found).all():
        raise Withheld(_AT_AN_END)
    return found


def _dropped_by_the_likelihood(sampled: Sampled) -> float:
    """What to add to Stan's log-likelihood. It must be the same at every point."""
    target, model = sampled.target, sampled.fit.model
    unobserved = [
        each if each.defines else replace(each, blocks={**each.blocks, "model": ""})
        for each in target.observation
    ]
    without = Target(model, unobserved, target.tuning)
    positions = _positions(sampled, slice(_POINTS_COMPARED))[0]
    in_stan = np.array([target.height(position) - without.height(position) for position in positions])
    in_numpy = model.log_likelihood(model.rows, sampled.fit.posterior.at(slice(len(positions)))).sum(axis=1)
    if not np.ptp(gaps := in_numpy - in_stan) < _AGREEMENT:
        raise Withheld("The likelihood of this kind of model cannot be normalised. Rely on cross-validation.")
    return float(gaps.mean())


def _possible_share(prior: Fitted) -> LogIntegral:
    """Under a link such as the identity, the priors are cut to the values that keep the mean in range."""
    possible = np.ones(prior.posterior.draws, dtype=bool)
    for model in (own for own in prior.model.by_outcome if own.outcome.family.link_overreaches):
        possible &= _mean_is_in_range(model, prior)
    if possible.all():
        return LogIntegral(0.0, 0.0)
    if not (share := float(possible.mean())):
        raise Withheld("Its priors almost never keep the mean within its range. Narrow them.")
    size = min(effective_size(1.0 * possible.reshape(1, prior.posterior.chains, -1))[0], len(possible))
    return LogIntegral(math.log(share), math.sqrt((1 - share) / share / size))


@np.errstate(all="ignore")
def _mean_is_in_range(model: Model, prior: Fitted) -> np.ndarray:
    rows, (lower, upper) = model.rows.distinct.rows, model.outcome.family.mu_range

    def of_block(block: slice) -> np.ndarray:
        mean = model.values_on(rows.take(block), prior.posterior.blocks)["mu"]
        return np.all((lower < mean) & (mean < upper), axis=1)

    return reduce(and_, map(of_block, line_blocks(len(rows), prior.posterior.draws, _BLOCK_VALUES)))
