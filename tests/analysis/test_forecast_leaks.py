"""Every column that carries an outcome is kept from a forecast, and no other is."""

import numpy as np
import pytest

from bayescli.analysis.comparison.forecasting import deal_origins, refuse_leaks
from bayescli.errors import UserError
from modelling import prepared_of

RNG = np.random.default_rng(0)
COLUMNS = {name: RNG.integers(1, 9, 40) for name in ("y", "lost", "price")} | {
    "day": np.arange(40),
    "week": np.arange(40) // 7,
    "n": RNG.integers(10, 20, 40),
    "c": np.arange(40) % 3,
    "upper": RNG.integers(10, 20, 40),
}


def notes_of(formula, family, derive):
    prepared = prepared_of(COLUMNS, formula, family, derive=derive)
    times = prepared.model.table.columns["day"]
    origins = deal_origins(times, "day", ~times.missing, 3, 3)[0]
    return refuse_leaks(prepared.model, prepared.dataset, "day", origins, "model")


@pytest.mark.parametrize(
    ("formula", "family", "derive"),
    [
        ("ly ~ m", "gaussian", {"ly": "log(y)", "m": "mean(y, by = week)"}),
        ("price ~ m", "gaussian", {"price": "y / n", "m": "mean(y, by = week)"}),
        ("cbind(y, lost) ~ m", "binomial", {"m": "mean(lost, by = week)"}),
        ("cbind(y, lost) ~ lag(lost, time = day)", "binomial", {}),
        ("y | trials(games) ~ lag(lost, time = day)", "binomial", {"games": "y + lost"}),
        ("y | trials(games) ~ 1", "binomial", {"games": "10 + lag(y, time = day)"}),
        ("y | cens(c, upper) ~ lag(c, time = day)", "gaussian", {}),
        ("y | cens(c, upper) ~ lag(upper, time = day)", "gaussian", {}),
        ("mvbind(y, lp) ~ lag(price, time = day)", "gaussian", {"lp": "log(price)"}),
    ],
)
def test_a_column_that_carries_the_outcome_is_refused(formula, family, derive):
    with pytest.raises(UserError, match="would show a forecast"):
        notes_of(formula, family, derive)


@pytest.mark.parametrize(
    ("formula", "family", "derive", "notes"),
    [
        ("cbind(y, n - y) ~ lag(n, time = day)", "binomial", {}, 0),
        ("cbind(y, lost) ~ lag(lost, 3, time = day)", "binomial", {}, 0),
        ("z ~ lag(z, 3, time = day)", "gaussian", {"z": "scale(y)"}, 1),
        ("d ~ m", "gaussian", {"d": "y - mean(y, by = c)", "m": "mean(price, by = c)"}, 2),
    ],
)
def test_what_is_known_beforehand_is_allowed(formula, family, derive, notes):
    assert len(notes_of(formula, family, derive)) == notes
