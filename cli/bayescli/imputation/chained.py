"""Chained equations that are compatible with the model being fitted (Bartlett and others 2015).

One chain of sweeps runs until it has settled, and the imputations are taken from it.
"""

import numpy as np

from bayescli.fitting.convergence import effective_size
from bayescli.imputation.gaps import Cells, Gaps
from bayescli.imputation.sweeps import Chain
from bayescli.language.values import Floats
from bayescli.model.fitted import Problem
from bayescli.model.model import Model
from bayescli.progress import Progress
from bayescli.slicing import evenly_spaced

_TUNINGS = (0, 1, 12)
_BURN_IN, _BURN_IN_SHARE = 20, 0.15
_LEAST_SPACING, _MOST_SPACING = 4, 60
# With fewer effective sweeps, their number cannot itself be judged.
_LEAST_EFFECTIVE = 20
_GROWTH = 1.5
_KEPT_FOR_AN_IMPUTATION = 8
_UNSETTLED_ADVICE = (
    "The data say very little about the missing values. Leave out the emptiest column, name columns that "
    "predict it under using, or tighten the priors."
)


def impute(
    gaps: Gaps,
    model: Model,
    start: Cells,
    count: int,
    rng: np.random.Generator,
    progress: Progress | None = None,
) -> tuple[list[Cells], tuple[Problem, ...]]:
    """One chain, which runs until it is worth `count` independent sweeps, and is thinned to that many."""
    chain, wanted = Chain(gaps, model, start, rng), max(count, _LEAST_EFFECTIVE)
    names = [name for name, main in zip(model.names, model.is_main, strict=True) if main]
    length, longest = _BURN_IN + _LEAST_SPACING * wanted, _MOST_SPACING * wanted
    traces: list[Floats] = []
    kept: dict[int, Cells] = {}
    stride, tunings = 1, set(_TUNINGS)
    while True:
        for sweep in range(len(traces), length):
            if progress:
                progress("Imputing", sweep / length)
            traces.append(chain.sweep(sweep in tunings))
            if sweep % stride == 0:
                kept[sweep] = chain.cells()
            if len(kept) > 2 * _KEPT_FOR_AN_IMPUTATION * count:
                stride *= 2
                kept = {number: cells for number, cells in kept.items() if number % stride == 0}
        first = max(_BURN_IN, int(_BURN_IN_SHARE * length))
        worth = _effective_sweeps(np.array(traces[first:]).T)
        if worth.min() >= wanted or length >= longest:
            break
        tunings.add(length)
        length = min(int(_GROWTH * length), longest)
    settled = [cells for number, cells in kept.items() if number >= first]
    chosen = [settled[place] for place in evenly_spaced(count, len(settled))]
    slowest = int(worth[: len(names)].argmin())
    if worth[slowest] >= wanted / 2:
        return chosen, ()
    finding = (
        f"the imputations did not settle: for {names[slowest]}, {length:,} sweeps are worth only "
        f"{worth[slowest]:.0f} independent ones"
    )
    return chosen, (Problem(finding, _UNSETTLED_ADVICE),)


@np.errstate(all="ignore")
def _effective_sweeps(traces: Floats) -> Floats:
    """The two halves count as two chains, so that a drift lowers it. A constant needs no sweeps."""
    half = traces.shape[1] // 2
    sizes = effective_size(traces[:, -2 * half :].reshape(len(traces), 2, half))
    return np.where((np.ptp(traces, axis=1) > 0) & np.isfinite(sizes), sizes, np.inf)
