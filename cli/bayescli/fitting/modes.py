"""The tuned program, built, and its mode."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bayescli.engines.embedded import Embedded
from bayescli.errors import UserError
from bayescli.fitting.approximation import Approximator
from bayescli.fitting.stretching import slack_directions
from bayescli.fitting.tuning import folded, posterior_tuning, prior_tuning
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.model.predictor import Blocks
from bayescli.stan.fragment import Fragment
from bayescli.stan.observation_model import quick_observation_model
from bayescli.stan.program import assemble
from bayescli.stan.tuning import Tuning
from bayescli.stan.variables import point_of

Variables = dict[str, Floats]

_MOST_ROUNDS = 4
_CLIMBING_STEPS = 300
_SETTLED = 0.4
_ROUNDING = 1e-11
_SEARCHES = 16
_TRIES_FOR_A_START = 200
# In log density: a mode this far below the best is still a rival, if a valley this deep lies between.
_RIVAL_GAP = 6.0
_VALLEY = 2.0


@dataclass(frozen=True, eq=False)
class Tuned:
    """`modes` are on the unconstrained scale, the highest first. `guided` means that one shows the shape."""

    tuning: Tuning
    built: Embedded
    modes: list[Floats]
    guided: bool = True


class _NoMode(Exception):
    """The search ran off to where the density is no guide, as when effects fit every row exactly."""


def tune(model: Model, rng: np.random.Generator, by_mode: bool = True) -> Tuned:
    """Without `by_mode`, or where no mode is found, effects are non-centred."""
    observation_model = quick_observation_model(model)
    if by_mode and not (model.prior_only or model.nonlinear):
        with suppress(_NoMode):
            return _refined(model, observation_model, model.start, {}, rng)
    tuning = prior_tuning(model)
    built = Embedded(assemble(model, observation_model, tuning))
    start = built.unconstrain(built.program.start)
    if model.prior_only:
        return Tuned(tuning, built, [built.climb(start, _CLIMBING_STEPS)])
    if not model.nonlinear:
        return Tuned(tuning, built, [_possible(model, built, start, 0.0, rng)], guided=False)
    modes = _search(model, built, start, rng)
    if by_mode and len(modes) == 1:
        variables = built.constrain(modes[0])
        with suppress(_NoMode):
            return _refined(model, observation_model, point_of(model, variables), variables, rng)
    return Tuned(tuning, built, modes, guided=False)


def _refined(
    model: Model,
    observation_model: list[Fragment],
    point: Blocks,
    variables: Variables,
    rng: np.random.Generator,
) -> Tuned:
    """The scales of the effects decide their placing, and are only known once it is roughly right."""
    approximator = Approximator(model)
    for _ in range(_MOST_ROUNDS):
        tuning = _tuning_near(approximator, point)
        built, start = _built(model, observation_model, tuning, variables)
        mode = built.climb(start, _CLIMBING_STEPS)
        variables, before = built.constrain(mode), point
        point = point_of(model, variables)
        if not model.effects:
            _refuse_exact_fit(model, point)
            return Tuned(tuning, built, [mode])
        if _settled(model, before, point):
            break
    tuning = folded(model, _tuning_near(approximator, point), point)
    built, mode = _built(model, observation_model, tuning, variables)
    if 1 < len(tuning.placements) == len(model.effects) and (
        stretch := slack_directions(model, built, mode, rng)
    ):
        tuning = replace(tuning, stretch=stretch)
        built, mode = _built(model, observation_model, tuning, variables)
    return Tuned(tuning, built, [mode])


def _tuning_near(approximator: Approximator, point: Blocks) -> Tuning:
    try:
        return posterior_tuning(approximator, approximator.near(point))
    except np.linalg.LinAlgError:
        raise _NoMode from None


def _built(
    model: Model, observation_model: list[Fragment], tuning: Tuning, variables: Variables
) -> tuple[Embedded, Floats]:
    """Also a start: the tuning's centre, and the last mode for what the tuning does not move."""
    built = Embedded(assemble(model, observation_model, tuning))
    starts = built.program.start.items()
    start = built.unconstrain({k: v if k.startswith("z_") else variables.get(k, v) for k, v in starts})
    if built.density(start)[0] == -np.inf:
        raise _NoMode
    return built, start


def _settled(model: Model, before: Blocks, after: Blocks) -> bool:
    keys = [key for key, block in model.blocks.items() if block.kind in ("sd", "family")]
    levels = model.structure.family_intercepts
    steady = np.allclose(before["b"][levels], after["b"][levels], rtol=0, atol=_SETTLED)
    return steady and all(np.allclose(before[key], after[key], rtol=_SETTLED, atol=0) for key in keys)


def _refuse_exact_fit(model: Model, mode: Blocks) -> None:
    noise, observed = model.outcome.noise, model.rows.observed
    if noise is None or noise not in mode or model.priors.family[noise][0].key or "se" in observed.known:
        return
    constant = len(observed) > 1 and np.ptp(observed.modelled) == 0
    if constant or mode[noise].item() < _ROUNDING * model.start[noise].item():
        problem = f"this formula gives {model.outcome.text} exactly in every row, which leaves {noise} at 0"
        remedy = "Check that the outcome varies, and was not computed from the predictors."
        raise UserError(model.predictors[0].place, problem, remedy)


def _search(model: Model, built: Embedded, start: Floats, rng: np.random.Generator) -> list[Floats]:
    """A nonlinear formula may fit in several ways. Climbs from across the priors, and keeps the rivals."""
    starts = [_possible(model, built, start, float(search > 0), rng) for search in range(_SEARCHES)]
    peaks = [built.climb(each, _CLIMBING_STEPS) for each in starts]
    ranked = sorted(((built.density(peak)[0], peak) for peak in peaks), key=lambda pair: -pair[0])
    modes = [ranked[0][1]]
    for height, peak in ranked[1:]:
        apart = all(built.density((peak + mode) / 2)[0] < height - _VALLEY for mode in modes)
        if apart and height > ranked[0][0] - _RIVAL_GAP:
            modes.append(peak)
    return modes


def _possible(
    model: Model, built: Embedded, start: Floats, spread: float, rng: np.random.Generator
) -> Floats:
    """A point about `spread` from the start, or else further, at which the density is not zero."""
    for tries in range(_TRIES_FOR_A_START):
        point = start + (spread + 3 * tries / _TRIES_FOR_A_START) * rng.standard_normal(len(start))
        if built.density(point)[0] > -np.inf:
            return point
    place = model.nonlinear.node.place if model.nonlinear else model.predictors[0].place
    problem = "no values of the parameters were found under which these rows could occur"
    remedy = (
        "Check that the formula is defined in every row, and that the priors and their bounds allow the data."
    )
    raise UserError(place, problem, remedy)
