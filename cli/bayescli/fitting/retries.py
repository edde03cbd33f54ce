"""The sampler's settings: quick at first, and stricter each time the diagnostics fail."""

from dataclasses import replace

from bayescli.model.fitted import Attempt
from bayescli.spec.records import Sampling

# Under 150, Stan keeps the metric that it is given and tunes only the step size.
_SHORT_WARMUP = 100
_FULL_WARMUP = 1000
_ADAPT_DELTAS = (0.8, 0.95, 0.99, 0.999)
_TREEDEPTHS = (10, 12)
_MOST_THIN = 4
_MOST_ATTEMPTS = 4
# With fewer draws than this in a chain, even independent ones would often fail R-hat.
_DRAWS_FOR_RHAT = 200
_HOPELESS_RHAT = 1.5


def first_attempt(sampling: Sampling, irregular: bool) -> Attempt:
    """An irregular posterior is one whose mode is no guide to its shape."""
    return Attempt(
        sampling.warmup or (_FULL_WARMUP if irregular else _SHORT_WARMUP),
        sampling.adapt_delta or _ADAPT_DELTAS[irregular],
        sampling.max_treedepth or _TREEDEPTHS[0],
        1,
    )


def next_attempt(sampling: Sampling, attempts: list[Attempt], diverged: bool, rhat: float) -> Attempt | None:
    """None if another would not help. Settings that the spec states are never changed."""
    last = replace(attempts[-1], problems=())
    fully_warmed = last.warmup >= _FULL_WARMUP or sampling.warmup is not None
    if len(attempts) == _MOST_ATTEMPTS or (fully_warmed and rhat > _HOPELESS_RHAT):
        return None
    if not diverged and sampling.draws < _DRAWS_FOR_RHAT:
        return None
    stricter = min((delta for delta in _ADAPT_DELTAS if delta > last.adapt_delta), default=last.adapt_delta)
    following = Attempt(
        sampling.warmup or _FULL_WARMUP,
        sampling.adapt_delta or (stricter if diverged else last.adapt_delta),
        sampling.max_treedepth or _TREEDEPTHS[fully_warmed],
        last.thin if diverged else min(2 * last.thin, _MOST_THIN),
    )
    return None if following == last else following
