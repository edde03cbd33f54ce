"""One quantity's recorded figures against its new draws: how many Monte Carlo errors apart each is.

Means and variances are divided by both runs' own errors, so that a wild draw widens the allowance as much as
it moves the figure. Every other figure says that some range holds some share of the draws, and that share is
counted in the new ones. Neither needs a normal shape, a density, or even a finite mean.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bayescli.analysis.monte_carlo import Batching, least_quantile_errors, monte_carlo_errors
from bayescli.analysis.precision import LAST_DIGIT
from bayescli.analysis.results import FIGURES
from bayescli.analysis.summaries import MAD_TO_SD
from bayescli.analysis.verification.records import Gap
from bayescli.immutable import immutable
from bayescli.language.values import Floats

Cell = Mapping[str, Any]

_ROUNDING = 1e-9
# A bound rests on the few outermost draws, so its logarithm varies about this much from run to run.
_BOUND_ERROR = 0.4
_FIELDS = (*FIGURES, "mcse_mean", "mcse_sd")
_MOMENTS = ("mean", "sd", "mcse_mean", "mcse_sd")


@immutable(eq=False)
class RecordedAndNew:
    """`recorded` and `now` are cells of results.json. `interval` and `is_hdi` describe the recorded one."""

    recorded: Cell
    now: Cell
    draws: Floats
    recorded_draws: int
    interval: float
    is_hdi: bool


def gaps(pair: RecordedAndNew, batching: Batching) -> list[Gap]:
    recorded, now = _figures(pair.recorded, pair.now, pair.draws, batching)
    if batching.fits > 1 and not batching.redrawn:
        fewer = max(1.0, len(pair.draws) / pair.recorded_draws)
        within = monte_carlo_errors(pair.draws[None], batching)
        recorded, now = _sampler_only(recorded, within, fewer), _sampler_only(now, within, 1)
    rounding = _ROUNDING * max(abs(np.nan_to_num(side["median"])) for side in (recorded, now))
    if now["median"] == now["sd"] == 0:
        rounding = _ROUNDING  # format 1 kept what arithmetic left of a constant 0
    return [*_moments(recorded, now, rounding), *_shares(pair, recorded, now, rounding, batching)]


def _sampler_only(cell: Cell, within: Floats, fewer: float) -> Cell:
    """Both runs have the same imputations, so what varies between those is left only in the rounding."""
    return dict(cell) | {
        name: min(cell[name], math.hypot(error.item() * fewer**0.5, cell[name] * LAST_DIGIT / 2))
        for name, error in zip(("mcse_mean", "mcse_sd"), within, strict=True)
    }


def moment_gaps(recorded: Cell, now: Cell, draws: Floats, batching: Batching) -> list[Gap]:
    """For cells that hold only a mean, an sd and their errors."""
    return list(_moments(*_figures(recorded, now, draws, batching, _MOMENTS), rounding=0))


def bayes_factor_gap(recorded: Cell, now: Cell) -> Gap:
    """On the log scale. A bound is contradicted only by a value below it; two bounds only if far apart."""
    old, new = (_number(cell["value"]) for cell in (recorded, now))
    errors = [
        _BOUND_ERROR if x["bound"] else _number(x["mcse"]) / _number(x["value"]) for x in (recorded, now)
    ]
    apart = math.log(new / old) if old > 0 and new > 0 else math.inf
    if bool(recorded["bound"]) != bool(now["bound"]):
        apart = max(0.0, apart if now["bound"] else -apart)
    return Gap("Bayes factor", old, new, abs(apart) / (math.hypot(*np.nan_to_num(errors)) or _ROUNDING))


def _figures(
    recorded: Cell, now: Cell, draws: Floats, batching: Batching, names: Sequence[str] = _FIELDS
) -> tuple[Cell, Cell]:
    before, after = ({name: _number(cell[name]) for name in names} for cell in (recorded, now))
    if batching.redrawn:
        of_mean, of_sd = monte_carlo_errors(draws[None], batching)[:, 0].tolist()
        for side in (before, after):
            side["mcse_mean"] = max(side["mcse_mean"], of_mean)
            side["mcse_sd"] = max(side["mcse_sd"], of_sd)
    return before, after


def _number(value: float | None) -> float:
    return float(value) if value is not None and math.isfinite(value) else math.nan


def _moments(recorded: Cell, now: Cell, rounding: float) -> Iterator[Gap]:
    def gap(figure: str, error: float) -> Gap:
        # One infinite draw leaves no mean. The quantiles are still held.
        distance = abs(recorded[figure] - now[figure]) - rounding
        errors = (distance / error if error else math.inf) if distance > 0 and not math.isnan(error) else 0.0
        return Gap(figure, recorded[figure], now[figure], errors)

    yield gap("mean", math.hypot(recorded["mcse_mean"], now["mcse_mean"]))
    total = recorded["sd"] + now["sd"]
    yield gap(
        "sd", math.hypot(*(2 * side["mcse_sd"] * (side["sd"] / (total or 1)) for side in (recorded, now)))
    )


def _claims(pair: RecordedAndNew, recorded: Cell) -> Iterator[tuple[str, float, float, float, float]]:
    """Each figure's name and value, and the range that by it holds a share of the draws."""
    levels = {"median": 0.5} | ({} if pair.is_hdi else _ends(pair.interval))
    for figure, level in levels.items():
        yield figure, recorded[figure], -math.inf, recorded[figure], level
    for text, value in pair.recorded["quantiles"].items():
        if not any(math.isclose(float(text), level) and value == recorded[f] for f, level in levels.items()):
            yield f"quantile {text}", _number(value), -math.inf, _number(value), float(text)
    if pair.is_hdi:
        yield "lower", recorded["lower"], recorded["lower"], recorded["upper"], pair.interval
    reach = recorded["mad_sd"] / MAD_TO_SD
    yield "mad_sd", recorded["mad_sd"], recorded["median"] - reach, recorded["median"] + reach, 0.5


def _ends(interval: float) -> dict[str, float]:
    return {"lower": (1 - interval) / 2, "upper": (1 + interval) / 2}


def _shares(
    pair: RecordedAndNew, recorded: Cell, now: Cell, rounding: float, batching: Batching
) -> Iterator[Gap]:
    claims = [claim for claim in _claims(pair, recorded) if not np.isnan(claim[1:4]).any()]
    if not claims:
        return
    low, high, share = np.array([claim[2:] for claim in claims]).T
    ordered, count = np.sort(pair.draws), len(pair.draws)
    slack = rounding + _lost_in_rounding(pair, recorded, [claim[:2] for claim in claims])
    # With ties, as in counts, a share is right if it lies between those of the open and the closed range.
    least = np.searchsorted(ordered, high - slack, "left") - np.searchsorted(ordered, low + slack, "right")
    most = np.searchsorted(ordered, high + slack, "right") - np.searchsorted(ordered, low - slack, "left")
    found = np.clip(share, np.maximum(least, 0) / count, most / count)
    # After the arcsine, a share's error is 1 / sqrt(4 n) however rare it is.
    apart = np.abs(np.arcsin(np.sqrt(found)) - np.arcsin(np.sqrt(share)))
    own = _effective_draws(pair.draws, ordered, share, np.isfinite(low), batching)
    theirs = np.minimum(own * _efficiency_ratio(recorded, now), pair.recorded_draws)
    errors = apart / np.sqrt(1 / (4 * own) + 1 / (4 * theirs))
    for (figure, value, _, _, level), distance in zip(claims, errors.tolist(), strict=True):
        is_quantile = figure != "mad_sd" and not (figure == "lower" and pair.is_hdi)
        yield Gap(figure, value, _quantile(ordered, level) if is_quantile else now[figure], distance)


def _lost_in_rounding(pair: RecordedAndNew, recorded: Cell, figures: Sequence[tuple[str, float]]) -> Floats:
    """How far each recorded figure may lie from its draws' own. Without this, it could miss a tie."""
    known = {name: (level, recorded[name]) for name, level in {"median": 0.5, **_ends(pair.interval)}.items()}
    known |= {f"quantile {p}": (float(p), _number(value)) for p, value in pair.recorded["quantiles"].items()}
    levels, values = np.array(list(known.values())).T
    errors = np.nan_to_num(least_quantile_errors(values[:, None], levels, pair.recorded_draws)[:, 0])
    lost = dict(zip(known, LAST_DIGIT * errors, strict=True))
    lost["mad_sd"] = lost["median"]
    if pair.is_hdi:
        lost["lower"] = max(lost["lower"], lost["upper"])
    # Even a figure with no error is cut to 12 digits.
    return np.array([lost[figure] + 1e-11 * abs(value) for figure, value in figures])


def _quantile(ordered: Floats, level: float) -> float:
    return float(ordered[round(level * (len(ordered) - 1))])


def _effective_draws(
    draws: Floats, ordered: Floats, share: Floats, central: np.ndarray, batching: Batching
) -> Floats:
    """For each share, from the new draws' own range with that share."""
    start = np.where(central, (1 - share) / 2, 0)
    low, high = (ordered[np.rint(end * (len(draws) - 1)).astype(int), None] for end in (start, start + share))
    inside = ((draws >= low) & (draws <= high)).astype(float)
    squared = batching.error_of_mean(inside) ** 2
    return np.divide(
        inside.var(axis=1), squared, out=np.full(len(share), float(len(draws))), where=squared > 0
    )


def _efficiency_ratio(recorded: Cell, now: Cell) -> float:
    """Below 1 if the recorded run had fewer effective draws."""
    theirs, own = recorded["sd"] * now["mcse_mean"], now["sd"] * recorded["mcse_mean"]
    return min(1.0, (theirs / own) ** 2) if theirs > 0 and own > 0 else 1.0
