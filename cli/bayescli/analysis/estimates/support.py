"""Where the data are thin: rows on which results lean, and groups that have no rows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from bayescli.analysis.estimates.records import DataSupport, Leaning
from bayescli.analysis.estimates.table import groups_with_rows
from bayescli.analysis.loo.row_pass import likelihood_and_mean
from bayescli.analysis.results import Answer, FitMetrics
from bayescli.analysis.summaries import main_draws, pooled
from bayescli.dataset.loading import Dataset
from bayescli.dataset.newdata import build_cases
from bayescli.errors import UserError
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.conditioning import conditioned, given_others
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.slicing import line_blocks
from bayescli.spec.records import Spec

_MOST_ROWS = 200
_MUCH = 0.5  # of a quantity's sd, or of its variance
_MOST_LEVERAGE = 0.9
_ERRORS_ALLOWED = 3
_TAIL = 0.005
_BLOCK_VALUES = 2**19


def data_support(
    spec: Spec,
    dataset: Dataset,
    fits: Sequence[Fitted],
    metrics: FitMetrics | None,
    answers: Sequence[Answer],
) -> DataSupport:
    rows, leans = np.empty(0, dtype=np.intp), {}
    if metrics:
        k = metrics.scores.pareto_k
        high = np.flatnonzero(k > metrics.scores.k_limit)
        rows = high[np.argsort(-k[high], kind="stable")][:_MOST_ROWS]
    if len(rows) and np.isfinite(densities := pooled([_log_densities(fit, rows) for fit in fits])).all():
        leans = leanings(_quantities(fits, answers), densities)
    return DataSupport(rows, leans, _without_data(spec, dataset, fits[0].model))


def leanings(named: Iterable[tuple[str, Floats]], densities: Floats) -> dict[str, Leaning]:
    """What leaving out one row would do to each name's quantities, from the rows' centred log densities.

    A posterior mean changes by minus its covariance with the log density, over 1 less the row's leverage.
    """
    # In a normal model this is the leverage of a row with no residual, and errs on the high side for others.
    squared = densities**2
    leverage = np.clip(-np.vecdot(squared, densities) / (2 * squared.sum(axis=1)), 0, _MOST_LEVERAGE)

    def changed(moments: Floats) -> Mask:
        change, error = np.abs(moments @ densities.T), np.sqrt(moments**2 @ squared.T)
        return np.any((change - _ERRORS_ALLOWED * error) / moments.shape[1] > _MUCH * (1 - leverage), axis=1)

    lines, found = [(name, line) for name, draws in named for line in draws], dict[str, Leaning]()
    for some in line_blocks(len(lines), densities.shape[1], _BLOCK_VALUES):
        z = _standardised(np.array([line for _, line in lines[some]], dtype=float))
        squares = z**2
        moved, informed = changed(z), changed(squares - squares.mean(axis=1)[:, None])
        for (name, _), is_moved, is_informed in zip(lines[some], moved, informed, strict=True):
            found[name] = "moved" if is_moved else found.get(name) or ("informed" if is_informed else "")
    return found


def _standardised(draws: Floats) -> Floats:
    ends = np.quantile(draws, [_TAIL, 1 - _TAIL], axis=1, keepdims=True)
    z = np.clip(draws, *ends)
    z -= z.mean(axis=1, keepdims=True)
    z /= np.where(ends[0] < ends[1], z.std(axis=1, keepdims=True), np.inf)
    return z


@np.errstate(all="ignore")
def _log_densities(fit: Fitted, chosen: Indices) -> Floats:
    """Shaped (rows, draws), each about its mean. A row that stands for several is left out once."""
    model, blocks = fit.model, fit.posterior.blocks
    rows = model.rows.take(chosen)
    values = model.each_values(model.inputs_on(rows, blocks), blocks)
    if not model.independent:
        values = conditioned(given_others(model, chosen, blocks)[0], values)
    densities = likelihood_and_mean(model, rows, values)[0] * np.minimum(rows.row_weights, 1)[:, None]
    return densities - densities.mean(axis=1, keepdims=True)


def _quantities(fits: Sequence[Fitted], answers: Sequence[Answer]) -> Iterator[tuple[str, Floats]]:
    yield from ((name, draws[None]) for name, draws in main_draws(fits))
    for answer in answers:
        if answer.draws.size and answer.draws.shape[1] == sum(fit.posterior.draws for fit in fits):
            yield answer.question.name.text, answer.draws


def _without_data(spec: Spec, dataset: Dataset, model: Model) -> dict[str, tuple[str, ...]]:
    """Groups that a matrix names, that newdata asks about, or whose rows were dropped; and empty cells."""
    cases = build_cases(spec.newdata, dataset, model.population or model.table) if model.groups else {}
    tables = [dataset.table, *(each.table for each in cases.values())]
    seen, found = groups_with_rows(model), dict[str, list[str]]()
    for term in model.groups:
        named = list(term.grouping.labels)
        for table in tables:
            with suppress(UserError):  # a table that no question uses need not suit the model
                unknown = term.design(next(iter(term.predictors)), model.scope(table)).unknown
                named += [":".join(map(str, group)) for group in unknown if None not in group]
        name = term.grouping.name
        found.setdefault(name, []).extend(label for label in named if label not in seen[name])
    for effect in model.coefficients.all_effects:
        found.setdefault(effect.name, []).extend(effect.empty_cells)
    return {name: tuple(dict.fromkeys(labels)) for name, labels in found.items() if labels}
