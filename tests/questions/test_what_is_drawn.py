"""Drawn columns together with groups, correlated residuals, lags and `set`, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayescli.errors import UserError
from bayescli.model.prediction import simulation

Y = ', outcome = "y")'
ROW = np.arange(60)
ARMS = {f"at{x}": {"from": "data", "set": {"x": x}, "simulate": ["z"]} for x in (0, 1)}
LAG = "lag(z, 1, time = t, by = g)"


@pytest.fixture
def fitted(study):
    """Six groups of ten times, in no order. `m` is `z` with gaps."""
    rng = np.random.default_rng(2)
    data = {name: rng.normal(size=60).round(3) for name in "xzu"} | {"y": rng.lognormal(size=60).round(3)}
    data |= {"g": ROW // 10, "t": ROW % 10, "a": ROW % 3, "b": ROW % 4 + 1, "se": np.full(60, 0.5)}
    order = rng.permutation(60)
    data = {name: column[order] for name, column in data.items()}

    def build(*formulas, derive=None, **keys):
        outcomes = [each if isinstance(each, dict) else {"formula": each} for each in formulas]
        dataset = {"derive": {"m": "ifelse(t == 2, NA, z)", **(derive or {})}}
        return study(None, None, outcomes=outcomes, data=data, dataset=dataset, **keys)

    return build


def effect(fit, first="at1", second="at0"):
    return fit.draws(f"expected({first}{Y} - expected({second}{Y}")


@pytest.mark.parametrize(("term", "others"), [("me(z, 0.3)", []), ("mi(m)", ["m | mi() ~ 1"])])
def test_a_latent_predictor_leaves_shared_groups_averaged_and_correlated(fitted, term, others):
    fixed = {"y~sd(Intercept|g)": 3, "u~sd(Intercept|g)": 2, "cor(y~Intercept,u~Intercept|g)": 0.8}
    fixed |= {f"y~{term.replace(' ', '')}": 0, "y~Intercept": 0, "u~Intercept": 0}
    many = {"t": {"rows": {"z": 0}, "repeat": 200, "groups": "average"}}
    fit = fitted(f"y ~ {term} + (1 |p| g)", "u ~ (1 |p| g)", *others, newdata=many, fixed=fixed)
    assert_allclose(fit.draws(f"expected(t{Y}"), 0, atol=1e-9)
    assert fit.draws(f'predicted(t{Y} * predicted(t, outcome = "u")').mean() == pytest.approx(4.8, abs=0.15)


def test_groups_are_shared_with_a_simulated_outcome_that_is_not_read(fitted):
    fixed = {"y~sd(Intercept|g)": 3, "z~sd(Intercept|g)": 2, "cor(y~Intercept,z~Intercept|g)": 0.8}
    fixed |= {"y~Intercept": 0, "z~Intercept": 0}
    many = {"t": {"rows": {"x": 0}, "repeat": 200, "groups": "average", "simulate": ["z"]}}
    fit = fitted("y ~ (1 |p| g)", "z ~ (1 |p| g)", newdata=many, fixed=fixed)
    assert_allclose(fit.draws(f"expected(t{Y}"), 0, atol=1e-9)
    assert fit.draws(f'predicted(t{Y} * predicted(t, outcome = "z")').mean() == pytest.approx(4.8, abs=0.15)


def test_a_mean_and_a_cdf_know_the_residual_of_a_correlated_mediator(fitted):
    fit = fitted("z ~ x", "log(y) | se(se, sigma = TRUE) ~ z", rescor=True, newdata=ARMS, draws=20)
    z, r, scale = (
        fit.draws('predicted(at0, outcome = "z")'),
        fit["rescor(z,y)"],
        np.hypot(fit["y~sigma"], 0.5),
    )
    mean = fit["y~Intercept"] + fit["y~z"] * z + r * scale * (z - fit["z~Intercept"]) / fit["z~sigma"]
    sd = scale * np.sqrt(1 - r**2)
    assert_allclose(fit.draws(f"expected(at0{Y}"), np.exp(mean + sd**2 / 2))
    assert_allclose(fit.draws(f"cdf(at0, 2{Y}"), stats.norm.cdf(np.log(2), mean, sd))
    assert_allclose(fit.draws('parameter(at0, "sigma"' + Y)[0], fit["y~sigma"])


def test_a_student_cdf_given_correlated_mediators_makes_the_predictions_uniform(fitted):
    outcomes = [{"formula": text, "family": "student"} for text in ("u ~ 1", "y ~ z + u", "z ~ x")]
    fixed = {"rescor(u,y)": 0.6, "rescor(u,z)": 0.1, "rescor(y,z)": -0.6}
    table = {"t": {"from": "data", "simulate": ["u", "z"]}}
    fit = fitted(*outcomes, rescor=True, newdata=table, fixed=fixed)
    assert stats.kstest(fit.draws(f"cdf(t, predicted(t{Y}{Y}").ravel(), "uniform").pvalue > 0.001


@pytest.mark.parametrize(("term", "derive"), [(LAG, {}), ("last", {"last": f"2 * {LAG} / 2"})])
def test_a_mediator_acts_through_its_lag_within_each_copy(fitted, term, derive):
    twice = {name: table | {"repeat": 2} for name, table in ARMS.items()}
    fit = fitted("z ~ x", f"y ~ z + {term}", derive=derive, newdata=twice, draws=5)
    # The first time has no lag and is dropped, so the second's lag stays as it was observed.
    is_drawn = np.tile(fit.column("t") > 1, 2)[:, None]
    assert_allclose(effect(fit), fit["z~x"] * (fit["y~z"] + is_drawn * fit[f"y~{term.replace(' ', '')}"]))


def test_an_outcome_feeds_back_on_itself(fitted, monkeypatch):
    monkeypatch.setattr(simulation, "strip", lambda across: 4)
    fit = fitted(f"z ~ x + {LAG}", newdata=ARMS, draws=6)
    carried, steps = fit[LAG.replace(" ", "")], fit.column("t")[:, None]
    wanted = fit["x"] * (1 - carried**steps) / (1 - carried)
    assert_allclose(fit.draws("expected(at1) - expected(at0)"), wanted)
    assert_allclose(fit.draws("predicted(at1) - predicted(at0)"), wanted)


def test_two_outcomes_are_forecast_from_each_others_lags(fitted):
    ahead = {"ahead": {"rows": {"g": 0}, "cross": {"t": [10, 11]}, "repeat": 3, "simulate": ["y", "z"]}}
    fit = fitted(f"y ~ {LAG}", "z ~ lag(y, 1, time = t, by = g)", rescor=True, newdata=ahead, draws=5)
    z = fit.draws('predicted(ahead, outcome = "z")')[::2]
    wanted = fit["y~Intercept"] + fit[f"y~{LAG.replace(' ', '')}"] * z
    assert_allclose(fit.draws(f"expected(ahead{Y}")[1::2], wanted)
    assert len(np.unique(z)) == z.size


@pytest.mark.parametrize(
    ("term", "derive", "moves"),
    [("mean(z,by=g)", {}, 1), ("center(z,by=g)", {}, 0), ("top", {"top": "2 * max(z, by = g)"}, 2)],
)
def test_a_mediator_acts_through_the_statistics_of_its_groups(fitted, term, derive, moves):
    fit = fitted("z ~ x", f"y ~ z + {term}", derive=derive, newdata=ARMS, draws=5)
    assert_allclose(effect(fit), np.tile(fit["z~x"] * (fit["y~z"] + moves * fit[f"y~{term}"]), (60, 1)))


def test_each_alternative_has_its_own_group_means(fitted):
    table = {"both": {"from": "data", "cross": {"x": [0, 9]}, "simulate": ["z"]}}
    fit = fitted("z ~ x", "y ~ mean(z, by = g)", newdata=table, draws=5)
    z, group = fit.draws('predicted(both, outcome = "z")'), (fit.column("g")[:, None] + [0, 0.5]).ravel()
    means = np.array([z[group == own].mean(axis=0) for own in group])
    assert_allclose(fit.draws(f"expected(both{Y}"), fit["y~Intercept"] + fit["y~mean(z,by=g)"] * means)


@pytest.mark.parametrize(
    ("formulas", "table", "question", "message"),
    [
        (["z ~ x", "y ~ mean(z, by = g)"], {"filter": "t > 3"}, "expected(t", "only part of the g"),
        (["z ~ x", "y ~ mean(z, by = g)"], {}, "slope(t, x", "into other rows"),
        (["z ~ mean(z, by = g)", "y ~ z"], {}, "expected(t", "read by its own formula"),
        (["z ~ x", f"y ~ {LAG}"], {"set": {"g": 1}}, "expected(t", "several values of z"),
        (["z ~ x", "y ~ me(exp(u), se)"], {"set": {"u": "u + 1"}}, "expected(t", "true value of exp"),
    ],
)
def test_a_path_that_cannot_be_followed_is_refused(fitted, formulas, table, question, message):
    newdata = {"t": {"from": "data", "simulate": ["z"], **table}}
    with pytest.raises(UserError, match=message):
        fitted(*formulas, newdata=newdata, questions={"q": question + Y})


def test_set_and_slope_act_on_the_true_value_of_a_measured_row(fitted):
    newdata = {
        "up": {"from": "data", "set": {"z": "z + 0.1"}},
        "capped": {"from": "up", "filter": "t > 4", "set": {"z": "pmin(z, x)"}},
        "some": {"from": "data", "filter": "t > 4"},
        "both": {"from": "data", "cross": {"z": [0, 1]}},
    }
    fixed = {"Intercept": 0, "me(z,se)": 1, "sdme(z)": 1}
    fit = fitted({"formula": "a ~ me(z, se)", "family": "poisson"}, newdata=newdata, fixed=fixed, draws=5)
    assert_allclose(fit.draws("linear(up) - linear(data)"), 0.1)
    assert_allclose(fit.draws("slope(data, z)"), fit.draws("expected(data)"), rtol=1e-6)
    x = fit.column("x")[fit.column("t") > 4, None]
    assert_allclose(fit.draws("linear(capped)"), np.minimum(fit.draws("linear(some)") + 0.1, x))
    assert_allclose(fit.draws("linear(both)")[:, 0], [0, 1] * 60)


def test_a_file_holds_measurements(fitted):
    fixed = {"Intercept": 0, "me(z,1)": 1, "meanme(z)": 0, "sdme(z)": 1}
    fit = fitted("y ~ me(z, 1)", newdata={"again": {"file": "rows.csv"}}, fixed=fixed, draws=2000)
    assert_allclose(fit.draws("expected(again)").mean(axis=1), fit.column("z") / 2, atol=0.07)


def test_a_gap_moves_or_stays_as_the_observed_values_do(fitted):
    newdata = {f"at{x}": {"from": "data", "set": {"x": x}} for x in (0, 1)}
    newdata |= {f"through{x}": {"from": f"at{x}", "simulate": ["m"]} for x in (0, 1)}
    newdata["up"] = {"from": "data", "set": {"m": "m + 1"}}
    fit = fitted("m | mi() ~ x", "y ~ mi(m) + x", newdata=newdata, draws=5)
    direct, slope = (np.tile(fit[name], (60, 1)) for name in ("y~x", "y~mi(m)"))
    assert_allclose(effect(fit, "up", "data"), slope)
    assert_allclose(effect(fit), direct)
    assert_allclose(fit.draws(f"slope(data, x{Y}"), direct, atol=1e-7)
    assert_allclose(effect(fit, "through1", "through0"), direct + slope * fit["m~x"])


@pytest.mark.parametrize("formulas", [("z ~ y", "y ~ twice"), ("twice ~ y", "y ~ z")])
def test_a_circle_through_a_derived_column_is_refused(fitted, formulas):
    with pytest.raises(UserError, match="in a circle"):
        fitted(*formulas, derive={"twice": "2 * z"})


def test_a_change_may_be_predicted_by_an_outcome_that_reads_its_baseline(fitted):
    fit = fitted("change ~ y", "y ~ z", derive={"change": "u - z"}, draws=1)
    assert len(fit.prepared.model.outcomes) == 2


def test_the_mean_direction_over_groups_is_that_of_all_their_angles(fitted):
    outcome = {"formula": ["angle ~ (1 | g)", "kappa ~ (1 | g)"], "family": "von_mises"}
    table = {"t": {"rows": {"x": 0}, "groups": "average"}}
    fit = fitted(outcome, derive={"angle": "z / 2"}, newdata=table, fixed={"Intercept": 1.5}, draws=3)
    z = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)[:, None]
    wanted = np.angle(np.exp(2j * np.arctan(1.5 + fit["sd(Intercept|g)"] * z)).mean(axis=0))
    assert_allclose(fit.draws("expected(t)")[0], wanted, atol=1e-3)


def test_an_unrelated_whole_does_not_tie_two_tables_predictions(fitted):
    whole = {"formula": "cbind(a, b) ~ 1", "family": "multinomial"}
    fit = fitted("z ~ x", "y ~ z", whole, newdata=ARMS, fixed={"y~sigma": 1, "z~x": 0})
    assert fit.draws(f"predicted(at1{Y} - predicted(at0{Y}").std() == pytest.approx(2**0.5, rel=0.03)
