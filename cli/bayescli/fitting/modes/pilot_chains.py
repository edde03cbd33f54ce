"""Short chains from across the priors, in place of climbs, for a nonlinear formula with many effects.

Where a coefficient multiplies effects, the density is highest with it huge and them tiny, so that they fit
the rows for free. That peak holds next to no probability. Climbs end all along the ridge that leads to it,
and look like many modes. Chains do not go there.
"""

import numpy as np

from bayescli.engine_records import Run
from bayescli.fitting.modes.group_scan import has_other_peaks
from bayescli.fitting.modes.profile_scan import across_priors
from bayescli.fitting.modes.search import are_joined
from bayescli.fitting.target import Target
from bayescli.fitting.tuning.coordinates import prior_tuning
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.limits import SEED
from bayescli.model.model import Model
from bayescli.model.program import point_of
from bayescli.parameters.blocks import Blocks
from bayescli.slicing import evenly_spaced
from bayescli.stan.fragment import Fragment

_FEWEST_EFFECTS = 40
_CHAINS, _WARMUP, _DRAWS = 6, 45, 15
_MOST_LEGS, _FAR_DOWN = 4, 50.0
_ADAPT_DELTA, _DEPTH = 0.7, 4
_ROWS_TRIED, _VALUES_TRIED = 200, 41
_MOST_RETREATS, _LOWEST_START = 8, 3.0  # in log density, for each row
_FIRST_EFFECTS = 0.5  # their sd, in their prior's


@immutable(eq=False)
class ShortRun:
    """`positions` are shaped (chains, draws, size), and `points` has one chain's after another's."""

    positions: Floats
    points: list[Blocks]


def short_run(
    target: Target, starts: Floats, metric: Floats, warmup: int, rng: np.random.Generator, threads: int | None
) -> ShortRun:
    built, seed = target.built, int(rng.integers(SEED))
    run = Run(seed, len(starts), _DRAWS, warmup, _ADAPT_DELTA, _DEPTH, 1, metric, starts, threads)
    variables = built.sample(run, list(built.constrain(starts[0])), None).variables
    each = [{name: own[at] for name, own in variables.items()} for at in np.ndindex(len(starts), _DRAWS)]
    positions = np.array(
        [built.unconstrain({name: own[name] for name in built.program.start}) for own in each]
    )
    return ShortRun(positions.reshape(len(starts), _DRAWS, -1), [point_of(target.model, own) for own in each])


def suits_pilot_chains(model: Model) -> bool:
    """A formula that turns back, as with a period or a bump, has too many peaks for so few starts."""
    is_plain = all(each.family.tails != "power" and not each.family.multimodal for each in model.outcomes)
    is_grouped = 0 < sum(groups.separable for groups in model.groups) == len(model.effects)
    is_large = model.effect_count >= _FEWEST_EFFECTS
    return bool(model.nonlinear) and is_plain and is_grouped and is_large and _is_monotone(model)


def pilot_draws(
    model: Model, observation: list[Fragment], start: Blocks, rng: np.random.Generator, threads: int | None
) -> list[Blocks]:
    """Rough draws of the posterior; or none, unless all chains reach one mode and no group has another."""
    target, points = Target(model, observation, prior_tuning(model)), dict[int, list[Blocks]]()
    positions = np.array([_start(target, start, b, rng) for b in across_priors(model, _CHAINS, rng).T])
    if not all(target.height(position) > -np.inf for position in positions):
        return []
    late = list(range(_CHAINS))
    for _ in range(_MOST_LEGS):
        run = short_run(target, positions[late], np.ones(positions.shape[1]), _WARMUP, rng, threads)
        positions[late] = run.positions.mean(axis=1)
        points |= {n: run.points[k * _DRAWS : (k + 1) * _DRAWS : _DRAWS // 3] for k, n in enumerate(late)}
        best = max(means := [(target.height(x), x) for x in positions], key=lambda pair: pair[0])
        if not (late := [n for n, mean in enumerate(means) if not are_joined(target, best, mean)]):
            break
    # One may be stranded so far down that no volume could make up for it.
    if len(late) > 1 or any(means[n][0] > best[0] - _FAR_DOWN - model.effect_count / 2 for n in late):
        return []
    point = target.point(best[1])
    scans = (
        has_other_peaks(model, g, column, point) for g in model.groups for column in range(g.effects.width)
    )
    return [] if any(scans) else [each for n, own in points.items() if n not in late for each in own]


def _start(target: Target, usual: Blocks, b: Floats, rng: np.random.Generator) -> Floats:
    """Drawn in towards the usual one while the rows are all but impossible, where a chain could not move."""
    centre, position = target.position(usual), target.position({**usual, "b": b[:, None]})
    places = np.concatenate([target.effect_places(effects) for effects in target.model.effects])
    position[places] = _FIRST_EFFECTS * rng.standard_normal(len(places))
    floor = target.height(centre) - _LOWEST_START * len(target.model.rows)
    for _ in range(_MOST_RETREATS):
        if target.height(position) > floor:
            break
        position = centre + 0.7 * (position - centre)
    return position


@np.errstate(all="ignore")
def _is_monotone(model: Model) -> bool:
    """In each row and each coefficient, from one end of its prior to the other."""
    rows = model.centred.take(evenly_spaced(min(_ROWS_TRIED, len(model.rows)), len(model.rows)))
    priors, shares = model.b.priors, (np.arange(_VALUES_TRIED) + 0.5) / _VALUES_TRIED
    for place, prior in enumerate(priors):
        blocks = {key: np.repeat(block, _VALUES_TRIED, axis=1) for key, block in model.start.items()}
        # Off the priors' centres, which are often 0 and would hide what they multiply.
        blocks["b"][:] = [each.across(np.array([0.6])) for each in priors]
        blocks["b"][place] = prior.across(shares)
        inputs = model.inputs_on(rows, blocks)
        for steps in (np.diff(inputs[key], axis=0) for key in model.nonlinear):
            if not ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)).all():
                return False
    return True
