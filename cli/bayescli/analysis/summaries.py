"""Means, medians, intervals and quantiles of draws, all from one sort."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np

from bayescli.analysis.heavy_tails import NO_LIMIT, has_heavy_tails, limit_for
from bayescli.analysis.precision import rounded
from bayescli.analysis.results import FIGURES, Summary
from bayescli.language.values import Floats
from bayescli.model.fitted import Fitted, Posterior
from bayescli.model.large_blocks import release
from bayescli.slicing import line_blocks, on_threads
from bayescli.spec.records import Report

MAD_TO_SD = 1.482602218505602
_BLOCK_VALUES = 2**17
_MOST_NOISE = 1e-6
_MOST_IN_FULL = 2_000  # single effects of one term that keep every digit

IntervalKind = Literal["central", "hdi"]


def summarise(
    draws: Floats,
    interval: float,
    kind: IntervalKind = "central",
    quantiles: Sequence[float] = (),
    tail_limits: Floats | float = NO_LIMIT,
    threads: int | None = 1,
) -> Summary:
    """`draws` is shaped (quantities, draws). One whose tails pass its limit has NaN for its mean and sd."""
    figures, limits = np.empty((6 + len(quantiles), len(draws))), np.broadcast_to(tail_limits, len(draws))

    @np.errstate(invalid="ignore", over="ignore")
    def fill(some: slice) -> None:
        ordered = np.array(draws[some], dtype=np.float32 if draws.dtype == np.float32 else float, order="C")
        release(draws)
        ordered.sort(axis=1)
        _remove_rounding_noise(ordered := ordered.astype(float, copy=False))
        figures[:, some] = _figures(ordered, interval, kind, quantiles, limits[some])

    parts = line_blocks(len(draws), draws.shape[1], _BLOCK_VALUES)
    list(on_threads(fill, parts, threads))
    mean, sd, median, mad_sd, lower, upper, *rest = figures
    return Summary(interval, mean, sd, median, mad_sd, lower, upper, dict(zip(quantiles, rest, strict=True)))


def summarise_parameters(fits: Sequence[Fitted], report: Report) -> tuple[tuple[str, ...], Summary]:
    """The imputations' draws are pooled."""
    layout = fits[0].posterior.layout
    names = tuple(name for block in layout.values() for name in block.names)
    summary = partial(summarise, interval=report.interval, kind=report.kind, quantiles=report.quantiles)
    parts = []
    for key, block in layout.items():
        draws = pooled([fit.posterior.blocks[key] for fit in fits])
        part = summary(draws, tail_limits=limit_for(fits[0].model), threads=None)
        parts.append(part if block.main or len(draws) <= _MOST_IN_FULL else _shortened(part))
    return names, joined(parts)


def _shortened(summary: Summary) -> Summary:
    """To a thousandth of each one's spread, far within its Monte Carlo error. That halves the tables."""
    short = partial(rounded, errors=summary.mad_sd / 1000)
    quantiles = {level: short(values) for level, values in summary.quantiles.items()}
    return Summary(
        summary.interval, quantiles=quantiles, **{name: short(getattr(summary, name)) for name in FIGURES}
    )


def main_names(posterior: Posterior) -> list[str]:
    """All the parameters but the effects of single groups and the penalised coefficients of smooths."""
    blocks = [block for block in posterior.layout.values() if block.main]
    return [name for block in blocks for name in block.names]


def main_draws(fits: Sequence[Fitted]) -> Iterator[tuple[str, Floats]]:
    """Each of `main_names` with its pooled draws."""
    for key, block in fits[0].posterior.layout.items():
        if block.main:
            yield from zip(block.names, pooled([fit.posterior.blocks[key] for fit in fits]), strict=True)


def pooled(draws: Sequence[Floats]) -> Floats:
    """Each imputation's draws after the last one's."""
    return draws[0] if len(draws) == 1 else np.concatenate(draws, axis=-1)


def joined(summaries: Sequence[Summary]) -> Summary:
    """One summary of all the quantities in several."""
    figures = {name: np.concatenate([getattr(part, name) for part in summaries]) for name in FIGURES}
    quantiles = {p: np.concatenate([part.quantiles[p] for part in summaries]) for p in summaries[0].quantiles}
    return Summary(summaries[0].interval, quantiles=quantiles, **figures)


def _remove_rounding_noise(ordered: Floats) -> None:
    """Makes a constant of each quantity whose draws differ only by the rounding of arithmetic."""
    count = ordered.shape[1]
    middle, width = ordered[:, count // 2], ordered[:, -1] - ordered[:, 0]
    for row in np.flatnonzero((width > 0) & (width < np.maximum(_MOST_NOISE, 1e-8 * np.abs(middle)))):
        draws, size = ordered[row], abs(middle[row])
        # What is left of a subtraction lies on a coarse grid: it has few binary digits, or takes few values.
        is_small, steps = width[row] < _MOST_NOISE, np.count_nonzero(np.diff(draws))
        if is_small and size < _MOST_NOISE and not (np.frexp(draws)[0] * 2**24 % 1).any():
            draws[:] = 0
        elif width[row] < 1e-8 * size and (
            draws[-1 - count // 20] - draws[count // 20] < 1e-13 * size or (is_small and steps < count / 20)
        ):
            draws[:] = rounded(middle[row, None], 30 * width[row])


def _figures(
    ordered: Floats, interval: float, kind: IntervalKind, quantiles: Sequence[float], tail_limits: Floats
) -> list[Floats]:
    median = _quantile(ordered, 0.5)
    if kind == "hdi":
        bounds = _narrowest(ordered, interval)
    else:
        bounds = [_quantile(ordered, (1 - interval) / 2), _quantile(ordered, (1 + interval) / 2)]
    count = ordered.shape[1]
    # Measured from the median, a constant has exactly its own mean and an sd of zero.
    origin = np.where(np.isfinite(median), median, 0.0)
    deviations = ordered - origin[:, None]
    mad = (_nearest(deviations, (count + 1) // 2) + _nearest(deviations, count // 2 + 1)) / 2
    shift = deviations.mean(axis=1)
    if (tail_limits < NO_LIMIT).any():
        shift[has_heavy_tails(deviations, tail_limits)] = np.nan
    deviations -= shift[:, None]
    sd = np.sqrt(np.vecdot(deviations, deviations) / (count - 1))
    levels = (_quantile(ordered, p) for p in quantiles)
    return [origin + shift, sd, median, MAD_TO_SD * mad, *bounds, *levels]


def _quantile(ordered: Floats, probability: float) -> Floats:
    """Interpolated as R and NumPy do by default."""
    below, share = divmod(probability * (ordered.shape[1] - 1), 1)
    low, high = ordered[:, int(below)], ordered[:, int(below) + (share > 0)]
    return np.where(low == high, low, low * (1 - share) + high * share)


def _narrowest(ordered: Floats, interval: float) -> list[Floats]:
    count = ordered.shape[1]
    span = min(int(interval * count), count - 1)
    first = np.argmin(ordered[:, span:] - ordered[:, : count - span], axis=1)
    rows = np.arange(len(ordered))
    return [ordered[rows, first], ordered[rows, first + span]]


def _nearest(deviations: Floats, count: int) -> Floats:
    """The distance from zero that takes in `count` of the sorted deviations, which are then neighbours."""
    starts = deviations.shape[1] - count + 1
    return np.maximum(-deviations[:, :starts], deviations[:, count - 1 :]).min(axis=1)
