"""The check of proportional hazards."""

import re

import numpy as np
import pytest
from scipy import optimize, stats

from bayescli.analysis.checks.hazards import FollowUp
from bayescli.analysis.checks.trends import axes_of
from bayescli.language.values import Value
from checks.studies import QUICK, at_point, checks_of, failures
from modelling import prepared_of

ROWS = 400
_RNG = np.random.default_rng(5)
X, OTHER = _RNG.normal(size=(2, ROWS))
_EARLY, _LIMIT = _RNG.exponential(np.exp(-1.2 * X)), _RNG.exponential(4, ROWS)
_TIME = np.where(_EARLY < 0.5, _EARLY, 0.5 + _RNG.exponential(size=ROWS))
FADING = {"x": X, "near": X + OTHER / 2, "y": np.minimum(_TIME, _LIMIT), "c": 1 * (_TIME > _LIMIT)}


def test_it_is_the_score_test_of_the_partial_likelihood_with_late_entry_and_ties():
    x, ended = 1.0 * (X > 0), FADING["c"] == 0
    exits = np.ceil(FADING["y"] * 50)
    entries = np.floor(exits * np.random.default_rng(6).random(ROWS)) * (OTHER > 0)
    clock = stats.rankdata(exits[ended])[:, None] / ended.sum()
    at_risk = (entries < exits[ended, None]) & (exits >= exits[ended, None])

    def height(level, slope):
        effect = level + slope * clock
        return effect[:, 0] @ x[ended] - np.log((at_risk * np.exp(effect * x)).sum(axis=1)).sum()

    def profile(slope):
        return -optimize.minimize_scalar(lambda level: -height(level, slope), (0, 1)).fun

    below, middle, above = map(profile, (-0.01, 0, 0.01))
    score, information = (above - below) / 0.02, (2 * middle - above - below) / 0.01**2
    [axis] = axes_of("x", Value(x, "number"))
    drift = FollowUp.of(entries, exits, ended, np.zeros(ROWS), x[:, None]).drift(axis)
    assert drift.change[1] - drift.change[0] == pytest.approx(score / information / 2, rel=0.01)
    assert drift.size == pytest.approx(x.std() * (score**2 - information) ** 0.5 / information / 2, rel=0.01)


def test_a_fading_effect_fails_for_its_own_column_and_the_advice_mends_it():
    found = failures(FADING, "y | cens(c) ~ near + x", "cox")
    assert list(found) == [("hazards", "x")]
    finding = found["hazards", "x"].finding
    assert "of x falls" in finding
    [cut] = re.findall(r"trunc\(lb = (.*)\)", finding)
    periods = {
        "t | cens(d) ~ x": {"derive": {"t": f"pmin(y, {cut})", "d": f"c == 1 | y > {cut}"}},
        f"y | cens(c) + trunc(lb = {cut}) ~ x": {"filter": f"y > {cut}"},
    }
    for formula, steps in periods.items():
        checks = checks_of(prepared_of(FADING, formula, "cox", keys=QUICK, **steps))
        assert [check.passed for check in checks if check.name == "hazards"] == [True]


def hazard_checks(columns, formula, family, **blocks):
    prepared = prepared_of(columns, formula, family)
    return [c for c in checks_of(prepared, at_point(prepared.model, **blocks)) if c.name == "hazards"]


@pytest.mark.parametrize(("family", "count"), [("exponential", 1), ("lognormal", 0)])
def test_only_a_family_with_proportional_hazards_is_checked(family, count):
    assert len(hazard_checks(FADING, "y | cens(c) ~ x", family, b=[0, -0.6])) == count


def test_events_that_are_known_only_roughly_raise_no_alarm():
    rng = np.random.default_rng(7)
    x = rng.normal(size=5000)
    upper = 8 ** np.ceil(np.log2(rng.exponential(np.exp(1.5 * x))) / 3)
    columns = {"x": x, "y": upper / 8, "upper": upper, "c": np.full(len(x), "interval")}
    [check] = hazard_checks(columns, "y | cens(c, upper) ~ x", "exponential", b=[0, 1.5])
    assert check.figures["p"] > 0.01


def test_rows_count_by_their_weights():
    steady = np.random.default_rng(8).exponential(np.exp(-0.6 * X))
    columns = {"x": np.tile(X, 2), "y": np.append(_TIME, steady)}
    for weights, passes in (([1, 0.001], False), ([0.001, 1], True)):
        own = columns | {"w": np.repeat(weights, ROWS)}
        [check] = hazard_checks(own, "y | weights(w) ~ x", "exponential", b=[0, -0.6])
        assert check.passed == passes


def test_heavy_ties_fail_no_check_of_a_right_model():
    days = np.ceil(np.random.default_rng(9).exponential(np.exp(X)))
    assert not failures({"x": X, "y": days}, "y ~ x", "cox")
