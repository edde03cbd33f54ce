"""The automatic effect pictures' numbers, against the same averages written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from bayescli.analysis.effect_curves import effect_curves

DAYS = np.arange("2021-01-01", "2023-01-01", dtype="datetime64[D]")


def curves_of(fit):
    return {curve.question.name.text: curve for curve in effect_curves(*fit.arguments)}


def grid_of(curve, name):
    return curve.labels[name].numbers[:, None]


def test_other_columns_are_averaged_over_and_squares_move_along(study):
    formula = "k | trials(n) ~ x + x2 + arm + offset(z) + (x | g)"
    fit = study(formula, "binomial", dataset={"derive": {"x2": "x^2"}})
    curves, x, z = curves_of(fit), fit.column("x")[:, None], fit.column("z")[:, None]
    assert list(curves) == ["x", "arm"]
    rest = fit["Intercept"] + fit["x"] * x + fit["x2"] * x**2 + z
    truth = [np.average(expit(rest + b * fit["arm[b]"]), 0, fit.column("n")) for b in (0, 1)]
    assert_allclose(curves["arm"].draws, truth)
    rest = fit["Intercept"] + fit["arm[b]"] * fit.column("arm")[:, None] + z
    own = [fit["x"] * at + fit["x2"] * at**2 for at in grid_of(curves["x"], "x")]
    truth = [np.average(expit(rest + each), 0, fit.column("n")) for each in own]
    assert_allclose(curves["x"].draws, truth, atol=0.002)
    assert (
        curves["x"].question.subtitle
        == "Averaged over the data's arm and z, for a typical group, in one trial"
    )


def test_a_sample_of_rows_keeps_the_mean_of_a_skewed_outcome(study):
    rng = np.random.default_rng(3)
    x, z, w = rng.normal(size=(3, 3000)).round(3)
    data = {"k": rng.poisson(2, 3000), "x": x, "z": z, "w": w}
    fit = study("k ~ x + z + w", "poisson", data=data, fixed={"z": 1.2, "w": -0.8})
    curve = curves_of(fit)["x"]
    truth = np.exp(fit["Intercept"] + fit["x"] * grid_of(curve, "x")) * np.exp(1.2 * z - 0.8 * w).mean()
    assert_allclose(curve.draws, truth, rtol=0.01)


def test_a_treatment_that_works_in_one_phase_shows_in_it(study):
    fit = study("y ~ arm * won + x", fixed={"arm[b]": 0, "arm[b]:won[yes]": 3})
    curve = curves_of(fit)["arm"]
    assert curve.question.plot.color.text == "won"
    assert curve.labels["won"].texts() == ["no", "yes", "no", "yes"]
    assert_allclose(curve.summary.mean[2:] - curve.summary.mean[:2], [0, 3], atol=1e-9)


def test_a_number_that_interacts_is_shown_at_three_values_that_occur(study):
    fit = study("y ~ x * z")
    values = set(curves_of(fit)["x"].labels["z"].numbers)
    assert len(values) == 3 and values <= set(fit.column("z"))


def test_the_parts_of_a_date_are_apart_from_its_trend(study):
    holiday = np.where([str(day).endswith("12-25") for day in DAYS], "Christmas", "none")
    data = {"day": DAYS, "holiday": holiday, "y": np.random.default_rng(0).normal(size=len(DAYS)).round(3)}
    formula = "y ~ day + factor(m) + weekday(day) + holiday"
    fit = study(formula, data=data, dataset={"derive": {"m": "month(day)"}}, fixed={"day": 0.01})
    curves = curves_of(fit)
    assert {name: each.question.plot.kind for name, each in curves.items()} == {
        "day": "curve", "m": "interval", "weekday": "interval", "holiday": "interval"
    }  # fmt: skip
    trend = curves["day"]
    assert_allclose(np.diff(trend.summary.mean), 0.01 * np.diff(trend.labels["day"].numbers))
    assert_allclose(curves["m"].draws[11] - curves["m"].draws[0], fit["factor(m)[12]"])


def test_a_change_at_one_date_moves_with_the_date(study):
    data = {"day": DAYS, "y": np.random.default_rng(0).normal(size=len(DAYS)).round(3)}
    derive = {"after": 'as.numeric(day >= "2022-01-01")'}
    fit = study("y ~ day + after", data=data, dataset={"derive": derive}, fixed={"day": 0, "after": 5})
    [curve] = curves_of(fit).values()
    assert_allclose(curve.draws[-1] - curve.draws[0], 5)


def test_data_are_drawn_only_where_they_can_be_compared(study):
    alone = curves_of(study("y ~ x"))["x"]
    assert alone.data is not None and not alone.is_adjusted
    assert curves_of(study("k ~ x + z", "poisson"))["x"].data is None
    fit = study("y ~ x + z", fixed={"Intercept": 1, "x": 2, "z": 3})
    curve, z = curves_of(fit)["x"], fit.column("z")
    assert curve.is_adjusted
    assert_allclose(curve.data.y, fit.column("y") - 3 * (z - z.mean()), atol=0.02)


def test_a_surface_is_blank_far_from_the_data(study):
    x, off = np.linspace(0, 1, 200), np.random.default_rng(0).uniform(-0.05, 0.05, 200)
    [surface] = curves_of(study("y ~ s(x, z)", data={"y": off * 9, "x": x, "z": x + off})).values()
    assert surface.question.plot.kind == "heatmap"
    assert 0.05 < np.abs(grid_of(surface, "x") - grid_of(surface, "z")).max() < 0.2


def test_a_censored_time_gets_average_survival_curves(study):
    fit = study("y | cens(k > 2) ~ arm + z", "exponential")
    curve = curves_of(fit)["arm"]
    at, arm = grid_of(curve, "y")[:, None], grid_of(curve, "arm")[:, None]
    means = np.exp(fit["Intercept"] + fit["arm[b]"] * arm + fit["z"] * fit.column("z")[:, None])
    assert_allclose(curve.draws, np.exp(-at / means).mean(axis=1), atol=0.003)
    assert curve.overlay is None


@pytest.mark.parametrize("family", ["cox", "weibull"])
def test_kaplan_meier_is_drawn_when_nothing_else_acts(study, family):
    baseline = {f"sbhaz[{n}]": 0.1 for n in range(1, 20)}
    assert len(curves_of(study("y | cens(k > 2) ~ arm", family, fixed=baseline))["arm"].overlay.steps) == 2


def test_an_effect_through_a_lag_is_said_to_be_left_out(study):
    data = {"t": np.arange(50), **dict(zip("xy", np.random.default_rng(0).normal(size=(2, 50)), strict=True))}
    subtitle = curves_of(study("y ~ x + lag(x, time = t)", data=data))["x"].question.subtitle
    assert "Any effect through x 1 step earlier is left out" in subtitle


@pytest.mark.parametrize("rows", [1000, 8000])
def test_a_column_that_does_nothing_in_the_middle_cell_is_averaged_rightly_in_the_others(study, rows):
    x, z, v, y = np.random.default_rng(3).normal(size=(4, rows)).round(3)
    data = {
        "y": y,
        "x": x,
        "z": z,
        "v": v,
        "arm": np.resize([*"ab"], rows),
        "sex": np.resize([*"ffmm"], rows),
    }
    fit = study("y ~ x * (arm + sex + z) + v", data=data, fixed={"z": 0, "x:z": 2, "v": 3})
    curve = curves_of(fit)["x"]
    at, arm, sex = (grid_of(curve, name) for name in ("x", "arm", "sex"))
    level = fit["Intercept"] + fit["arm[b]"] * arm + fit["sex[m]"] * sex + 3 * v.mean()
    slope = fit["x"] + fit["x:arm[b]"] * arm + fit["x:sex[m]"] * sex + 2 * z.mean()
    assert_allclose(curve.draws, level + slope * at, atol=1e-6)


def test_the_noise_of_a_lognormal_is_not_added_to_its_curve(study):
    assert curves_of(study("y ~ x + z", "lognormal"))["x"].data is None
