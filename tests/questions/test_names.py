"""What a user types from the printed equation, and the functions that formulas have too."""

import numpy as np
import pytest

from bayescli.errors import UserError

CURVE = ["y ~ top * exp(-rtv * x)", "top ~ 1 + (1 | g)", "rtv ~ 1", "sigma ~ 1"]
PRIORS = {"top": "normal(0, 5)", "rtv": "normal(0, 1)"}


def test_what_has_only_an_intercept_goes_by_its_own_name(study):
    fit = study(CURVE, priors=PRIORS, questions={"rtv": "rtv", "half_life": "log(2) / abs(rtv)"})
    np.testing.assert_allclose(fit.answers()["rtv"].draws[0], fit["rtv~Intercept"])
    np.testing.assert_allclose(fit.draws("sigma")[0], np.exp(fit["sigma~Intercept"]))


@pytest.mark.parametrize(
    ("formula", "question", "advice"),
    [
        (CURVE, "top", r'parameter\(t, "top"\).*`top~Intercept`'),
        (CURVE, "rtv~Intercept > 0", "backticks"),
        (CURVE, "rtw", 'Did you mean "rtv"'),
        ("y ~ x", "b2", "is `x`"),
        ("y ~ x", "mu", r"expected\(t\)"),
        ("y ~ s(x)", "s(x)", r"means\(\)"),
        ("mvbind(y, z) ~ x", "sigma", "`y~sigma`, `z~sigma`"),
        ("y ~ x", "emmeans(x)", "hazard, rmst.*contrast, best, loss, icc, bayes_factor.*cut.*weekday"),
    ],
)
def test_any_other_name_is_answered_with_what_to_write(study, formula, question, advice):
    fit = study(formula, priors=PRIORS if formula is CURVE else {})
    with pytest.raises(UserError, match=advice):
        fit.ask(question)


def test_cut_bands_a_column_or_a_value_that_varies(study):
    fit = study("y ~ x")
    x, expected = fit.column("x"), fit.draws("expected(data)")
    for breaks, middle in (("c(0, 3, Inf)", 3), ("c(0, median(x), 9)", np.median(x))):
        found = fit.draws(f"mean(expected(data), by = cut(x, {breaks}))")
        np.testing.assert_allclose(found, [expected[x <= middle].mean(0), expected[x > middle].mean(0)])
    signs = fit.ask('cut(x, c(-Inf, 0, Inf), labels = c("down", "up"))')
    assert signs.categories == ("down", "up")
    np.testing.assert_allclose(signs.summary.mean, [(fit["x"] <= 0).mean(), (fit["x"] > 0).mean()])


def test_dates_are_as_in_formulas(study):
    days = np.datetime64("2024-01-20") + np.arange(30)
    fit = study("y ~ x", data={"y": np.sin(np.arange(30)), "x": np.arange(30) % 7, "day": days})
    assert fit.ask("mean(expected(data), by = month(day + 25))").labels["month(day+25)"].texts() == ["2", "3"]
    assert fit.ask('expected(data)[weekday(day) == "Sunday"]').rows == 5
    assert fit.draws('max(data$day - "2024-01-20")')[0, 0] == 29
    assert fit.draws("month(max(data$day))")[0, 0] == 2
