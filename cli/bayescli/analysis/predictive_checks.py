"""The data as they were observed, and what the model simulates for the same rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bayescli.analysis.effect_curves import effect_curves
from bayescli.analysis.observed import observed_data, share_above
from bayescli.analysis.overlays import overlay_of
from bayescli.analysis.plot_records import PlotData, Replicates
from bayescli.dataset.loading import Dataset
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.outcome.observed import Observed
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks
from bayescli.randomness import stream
from bayescli.slicing import evenly_spaced
from bayescli.spec.records import Spec

_SIMULATIONS, _FEW, _DRAWS = 200, 50, 100
MOST_ROWS = 10_000


def plot_data(spec: Spec, dataset: Dataset, fits: Sequence[Fitted]) -> list[PlotData]:
    margins = list(zip(*(fit.by_outcome for fit in fits), strict=True))
    return [_of_outcome(spec, dataset, own, len(margins)) for own in margins]


def _of_outcome(spec: Spec, dataset: Dataset, fits: Sequence[Fitted], outcomes: int) -> PlotData:
    data, model = observed_data(dataset, fits), fits[0].model
    rows, simulated = replicates(fits, spec.sampling.seed, _SIMULATIONS)
    sampled, known = len(rows) if len(rows) < len(data.y) else None, np.isfinite(data.y[rows])
    rows, simulated = rows[known], simulated[:, known]
    observed, few = model.rows.observed.take(rows), simulated[:: _SIMULATIONS // _FEW]
    is_cut_short = data.censored.any() or model.outcome.is_open_ended
    survival = _survival_curves(model, observed, few) if is_cut_short else None
    check = Replicates(rows, observed, simulated, few, sampled, survival)
    probabilities = category_probabilities(fits[0], rows) if model.outcome.categories else None
    overlay = partial(overlay_of, spec, dataset, data)
    return PlotData(data, effect_curves(spec, dataset, fits, outcomes), check, probabilities, overlay)


def category_probabilities(fit: Fitted, rows: Indices) -> Floats:
    """Shaped (categories, rows): the mean over evenly spaced draws."""
    model, own = fit.model, fit.model.rows.take(rows)
    blocks = fit.posterior.copied_at(slice(0, None, max(1, fit.posterior.draws // _DRAWS)))
    count = blocks["b"].shape[1]
    values = (model.values_on(own, {key: x[:, [n]] for key, x in blocks.items()}) for n in range(count))
    return np.asarray(sum(model.outcome.mean(own.observed, each)[0] for each in values)) / count


def replicates(fits: Sequence[Fitted], seed: int, count: int) -> tuple[Indices, Floats]:
    """A sample of the rows, in order, and `count` outcomes for each, shaped (count, rows). Never censored.

    The draws are spread evenly over the chains and imputations. A category is its position among the labels.
    """
    total, draws = len(fits[0].model.rows), fits[0].posterior.draws
    rows = np.arange(total)
    if total > MOST_ROWS:
        rows = np.sort(stream(seed, "replicated rows").choice(total, MOST_ROWS, replace=False))
    which, draw = np.divmod(evenly_spaced(count, len(fits) * draws), draws)
    simulated = np.empty((count, len(rows)))
    for number in np.unique(which).tolist():
        fit, own = fits[number], which == number
        blocks = fit.posterior.copied_at(draw[own])
        rng = stream(seed, "replicates", number)
        simulated[own] = simulate(fit.model, fit.model.rows.take(rows), blocks, rng)
    return rows, simulated


def simulate(model: Model, rows: Rows, blocks: Blocks, rng: np.random.Generator) -> Floats:
    """A lone outcome, in each draw and row."""
    shape = (next(iter(blocks.values())).shape[1], len(rows))
    return model.joint.draw(0, rows.observed, model.values_on(rows, blocks), rng, shape)


def _survival_curves(model: Model, observed: Observed, simulated: Floats) -> Floats:
    y, ends = observed.y, np.append(observed.y, observed.known.get("y2", []))
    at = np.linspace(0 if 0 <= y.min() < y.max() / 2 else y.min(), ends[np.isfinite(ends)].max(), 300)
    samples = [observed, *(model.outcome.with_outcome(observed, each) for each in simulated)]
    return np.array([at, *(share_above(sample, at) for sample in samples)])
