"""The sampler's settings: quick at first, and stricter each time the diagnostics fail."""

from dataclasses import replace

from bayescli.fitting.diagnostics import Health
from bayescli.model.fitted import Attempt
from bayescli.model.model import Model
from bayescli.spec.records import Sampling

_SHORT_WARMUP = 100  # keeps the metric that it is given
_FULL_WARMUP = 1000
_ADAPT_DELTAS = (0.9, 0.97, 0.995)
# A quick run that wants deeper trees is failing, and should do so soon.
_QUICK_TREEDEPTH, _FULL_TREEDEPTH, _DEEPEST_TREEDEPTH = 7, 10, 12
_VERY_FEW_GROUPS = 6
_MANY_EFFECTS, _VERY_MANY_EFFECTS = 200, 700
_MOST_THIN = 4
_MOST_ATTEMPTS = 5
_NEARLY_MIXED_RHAT = 1.02
_HOPELESS_RHAT = 1.5
_HOPELESS_STEPS = 500


def first_attempt(sampling: Sampling, model: Model, guided: bool) -> Attempt:
    """Starts strictly where a quick run is known to fail."""
    if not guided or any(prior.shrinks for prior in model.b.priors):
        warmup, adapt_delta, depth = _FULL_WARMUP, _ADAPT_DELTAS[1], _FULL_TREEDEPTH
    else:
        warmup, adapt_delta, depth = _SHORT_WARMUP, _quick_adapt_delta(model), _QUICK_TREEDEPTH
    return Attempt(
        sampling.warmup or warmup, sampling.adapt_delta or adapt_delta, sampling.max_treedepth or depth, 1
    )


def _quick_adapt_delta(model: Model) -> float:
    """Below Stan's 0.8, so that 7 steps cross a nearly normal posterior, or 15 a very large one."""
    # A nonlinear formula bends the posterior of its effects, as very few groups do.
    if any(model.nonlinear or effects.groups <= _VERY_FEW_GROUPS for effects in model.effects):
        return _ADAPT_DELTAS[0]
    size = model.effect_count
    return 0.75 if size > _VERY_MANY_EFFECTS else 0.62 if size > _MANY_EFFECTS else 0.7


def is_strict(attempt: Attempt) -> bool:
    return (attempt.adapt_delta or 0) >= _ADAPT_DELTAS[1]


def only_lengthens(last: Attempt, following: Attempt) -> bool:
    """If so, the last run's draws are sound but too few, and every second one is worth keeping."""
    same = (last.warmup, last.adapt_delta) == (following.warmup, following.adapt_delta)
    return same and following.thin == 2 * last.thin


def next_attempt(sampling: Sampling, attempts: list[Attempt], health: Health) -> Attempt | None:
    """None if another would not help. Settings that the spec states are never changed."""
    last = replace(attempts[-1], problems=())
    assert last.adapt_delta and last.max_treedepth
    fully_warmed = last.warmup >= _FULL_WARMUP or sampling.warmup is not None
    hopeless = health.rhat > _HOPELESS_RHAT or health.steps_a_draw > _HOPELESS_STEPS
    if len(attempts) == _MOST_ATTEMPTS or (fully_warmed and hopeless):
        return None
    if not (health.divergences or health.long_enough):
        return None
    near_miss = len(attempts) <= 2 and health.rhat < _NEARLY_MIXED_RHAT and health.enough_draws
    stricter = min((delta for delta in _ADAPT_DELTAS if delta > last.adapt_delta), default=last.adapt_delta)
    longer = not health.divergences and (near_miss or fully_warmed)
    following = Attempt(
        last.warmup if near_miss or fully_warmed else _FULL_WARMUP,
        sampling.adapt_delta or (last.adapt_delta if longer else stricter),
        sampling.max_treedepth
        or (
            _DEEPEST_TREEDEPTH if last.max_treedepth >= _FULL_TREEDEPTH and fully_warmed else _FULL_TREEDEPTH
        ),
        min(2 * last.thin, _MOST_THIN) if longer else last.thin,
    )
    return None if following == last else following
