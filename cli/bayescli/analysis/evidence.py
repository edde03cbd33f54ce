"""The data as they were observed, to be drawn beside what a model says of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayescli.analysis.results import Results
from bayescli.dataset.table import Table
from bayescli.language.values import Floats, Indices, Value
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model

_DRAWS = 100


@dataclass(frozen=True, eq=False)
class Evidence:
    """The fitted rows. What was imputed is missing again, in `table` and in the outcome `y`."""

    model: Model
    table: Table
    y: Floats

    @property
    def censored(self) -> np.ndarray:
        return self.model.rows.observed.censored

    @property
    def is_binary(self) -> bool:
        family, trials = self.model.outcome.family, self.model.rows.observed.trials
        return family.counts_successes and (trials is None or bool((trials == 1).all()))

    @property
    def outcome_label(self) -> str:
        return self.model.outcome.subject

    def y_like(self, columns: Mapping[str, Value], rows: int) -> Floats:
        """The outcome; if the cases in `columns` all have one number of trials, then out of that many."""
        if (trials := self.model.rows.observed.trials) is None:
            return self.y
        asked = self.model.outcome.conditions(self.model.scope(Table("", columns, np.arange(rows)))).trials
        if asked is not None and np.ptp(asked):
            return self.y
        return self.y / np.where(trials > 0, trials, np.nan) * (1 if asked is None else asked[0])


def evidence_of(results: Results) -> Evidence:
    model, dataset = results.fits[0].model, results.dataset
    table, y = model.table, model.rows.observed.y
    original = dataset.original or dataset.table
    original = original.take(np.isin(original.source_rows, table.source_rows))
    if len(results.fits) > 1 and len(original) == len(table):
        table = replace(table, columns=original.columns)
        y = np.where(table.columns[model.outcome.name].missing, np.nan, y)
    return Evidence(model, table, y)


def category_probabilities(fit: Fitted, rows: Indices) -> Floats:
    """Shaped (categories, rows): the mean over evenly spaced draws."""
    model, own = fit.model, fit.model.rows.take(rows)
    spaced = range(0, fit.posterior.draws, max(1, fit.posterior.draws // _DRAWS))
    values = (model.values_on(own, fit.posterior.at(slice(draw, draw + 1))) for draw in spaced)
    return np.asarray(sum(model.outcome.mean(own.observed, each)[0] for each in values)) / len(spaced)
