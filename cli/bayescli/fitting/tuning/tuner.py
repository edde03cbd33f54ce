"""The tuned program, built, and the modes that its chains start from."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.engines.embedded import Embedded
from bayescli.fitting.modes.pilot_chains import pilot_draws, short_run, suits_pilot_chains
from bayescli.fitting.modes.search import Mode, Search
from bayescli.fitting.modes.starts import with_fitted_family
from bayescli.fitting.refusals import has_far_rows, refuse_exact_fit, refuse_lost_tails
from bayescli.fitting.target import NoStart, Target
from bayescli.fitting.tuning.approximation import Approximator
from bayescli.fitting.tuning.coordinates import folded, posterior_tuning, prior_tuning
from bayescli.fitting.tuning.discrimination import discrimination_keys
from bayescli.fitting.tuning.metric import metric_of, metric_root, preconditioning, scattered
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.model.program import observation_model
from bayescli.parameters.blocks import Blocks
from bayescli.stan.fragment import Fragment
from bayescli.stan.tuning import Tuning

_MOST_ROUNDS = 4
_MOST_SEARCHES = 3
_SETTLED = 0.4
_NEAR, _FAR_OFF = 2.0, 20.0  # in a coefficient's sds
_PILOTS, _PILOT_WARMUP = 2, 20


@immutable(eq=False)
class Tuned:
    """`found` holds the heaviest mode first. `guided` means that this one shows the posterior's shape."""

    target: Target
    found: list[Mode]
    guided: bool = True

    @property
    def built(self) -> Embedded:
        return self.target.built

    @cached_property
    def metric_roots(self) -> list[Floats]:
        """At each mode. Retries share them."""
        return [metric_root(self.target, mode.position) for mode in self.found]

    @property
    def point(self) -> Blocks:
        return self.target.point(self.found[0].position)


class _NoMode(Exception):
    """The search ran off to where the density is no guide, as when effects fit every row exactly."""


def tune(model: Model, rng: np.random.Generator, threads: int | None = 1) -> Tuned:
    """The quick forms of some functions overflow far out, so a model with a row there gets the safe ones."""
    quick = observation_model(model)
    if model.prior_only:
        target = Target(model, quick, prior_tuning(model))
        return Tuned(target, [Mode(target.climb(target.position(model.start)))])
    with suppress(_NoMode, NoStart):
        tuned, point = _tuned(model, quick, model.start, rng, threads)
        if not any(has_far_rows(own, point) for own in model.by_outcome):
            return tuned
    safe = observation_model(model, safe=True)
    start: Blocks = model.start
    for own in model.by_outcome:
        start = with_fitted_family(own, start) if has_far_rows(own, start) else start
        refuse_lost_tails(own, start)
    try:
        tuned, point = _tuned(model, safe, start, rng, threads)
    except _NoMode:
        return _unguided(model, safe, start, rng)
    for own in model.by_outcome:
        refuse_lost_tails(own, point)
    return tuned


def non_centred(tuned: Tuned, rng: np.random.Generator) -> Tuned:
    """For when the mode misled the partial non-centring. The chains still start from it."""
    return _unguided(tuned.target.model, tuned.target.observation, tuned.point, rng)


def _unguided(model: Model, observation: list[Fragment], start: Blocks, rng: np.random.Generator) -> Tuned:
    """Tuned by the priors alone, which also suits a search across them."""
    target = Target(model, observation, prior_tuning(model))
    position = target.possible(target.position(start), rng)
    if not model.nonlinear:
        return Tuned(target, [Mode(position)], guided=False)
    return Tuned(
        target, Search(target, target.climb(position), rng).across_the_priors().modes(), guided=False
    )


def _tuned(
    model: Model, observation: list[Fragment], start: Blocks, rng: np.random.Generator, threads: int | None
) -> tuple[Tuned, Blocks]:
    """Also its first mode, as a point."""
    if not model.nonlinear:
        return _around_the_heaviest_mode(model, observation, start, rng)
    if suits_pilot_chains(model):
        with suppress(_NoMode, np.linalg.LinAlgError):
            if points := pilot_draws(model, observation, start, rng, threads):
                return _around_draws(model, observation, points, rng, threads)
    rough = _unguided(model, observation, start, rng)
    if len(rough.found) == 1:
        with suppress(_NoMode):
            return _around_the_heaviest_mode(model, observation, rough.point, rng)
    return rough, rough.point


def _around_the_heaviest_mode(
    model: Model, observation: list[Fragment], point: Blocks, rng: np.random.Generator
) -> tuple[Tuned, Blocks]:
    approximator = Approximator(model)
    for _ in range(_MOST_SEARCHES):
        target, position, point = _settled(approximator, observation, point)
        for own in (own for own in model.by_outcome if not own.effects):
            refuse_exact_fit(own, point)
        modes = Search(target, position, rng).from_other_starts().modes()
        if modes[0].position is position:
            break
        point = target.point(modes[0].position)
    if len(modes) > 1 or not model.effects:
        return Tuned(target, modes, guided=len(modes) == 1), point
    return _finished(model, observation, *_tuning_near(approximator, point), point, rng), point


def _around_draws(
    model: Model,
    observation: list[Fragment],
    points: Sequence[Blocks],
    rng: np.random.Generator,
    threads: int | None,
) -> tuple[Tuned, Blocks]:
    """Each tuning gives better draws, and those a better tuning."""
    approximator = Approximator(model)
    approximation = approximator.over(points)
    for _ in range(_MOST_ROUNDS):
        tuning = posterior_tuning(approximator, before := approximation)
        target, start = _target(model, observation, tuning, before.point)
        root = metric_root(target, start)
        starts = np.array([scattered(target.built, start, root, rng) for _ in range(_PILOTS)])
        points = short_run(target, starts, metric_of(root), _PILOT_WARMUP, rng, threads).points
        approximation = approximator.over(points)
        moved = (approximation.point["b"] - before.point["b"])[:, 0]
        if (np.abs(moved) * np.sqrt(tuning.info) < _NEAR).all():
            tuning, point = posterior_tuning(approximator, approximation), approximation.point
            return _finished(model, observation, tuning, point, point, rng), point
    raise _NoMode


def _finished(
    model: Model,
    observation: list[Fragment],
    tuning: Tuning,
    centre: Blocks,
    mode: Blocks,
    rng: np.random.Generator,
) -> Tuned:
    """For a model with effects and one mode."""
    target, start = _target(model, observation, tuning := folded(model, tuning, mode), centre)
    if 1 < len(tuning.partial) == len(model.effects) and (found := preconditioning(target, start, rng)):
        target, start = _target(model, observation, replace(tuning, preconditioning=found), centre)
    return Tuned(target, [Mode(start)])


def _settled(
    approximator: Approximator, observation: list[Fragment], point: Blocks
) -> tuple[Target, Floats, Blocks]:
    """The scales of the effects decide their non-centring, and are only known once it is roughly right."""
    model = approximator.model
    keys = [key for key, block in model.layout.items() if block.is_scale]
    scaling = (place for key in discrimination_keys(model) for place in model.coefficients.places[key])
    levels = [*approximator.family_intercepts, *scaling]
    for _ in range(_MOST_ROUNDS):
        tuning, centre = _tuning_near(approximator, point)
        target, start = _target(model, observation, tuning, centre)
        before, point = point, target.point(position := target.climb(start))
        steady = np.allclose(before["b"][levels], point["b"][levels], rtol=0, atol=_SETTLED)
        steady = steady and all(np.allclose(before[key], point[key], _SETTLED, 0) for key in keys)
        # Newton's method stalls where one far row holds all the curvature.
        stalled = (np.abs(point["b"] - centre["b"])[:, 0] * np.sqrt(tuning.info) > _FAR_OFF).any()
        if (steady or not model.effects) and not stalled:
            break
    return target, position, point


def _tuning_near(approximator: Approximator, point: Blocks) -> tuple[Tuning, Blocks]:
    """Also the point that it is centred on."""
    try:
        approximation = approximator.near(point)
        return posterior_tuning(approximator, approximation), approximation.point
    except np.linalg.LinAlgError:
        raise _NoMode from None


def _target(
    model: Model, observation: list[Fragment], tuning: Tuning, centre: Blocks
) -> tuple[Target, Floats]:
    target = Target(model, observation, tuning)
    with suppress(RuntimeError, np.linalg.LinAlgError):
        if target.height(start := target.position(centre)) > -np.inf:
            return target, start
    raise _NoMode
