"""Each fault fails its own check alone, and the line that is offered mends it."""

import numpy as np
import pytest
import yaml
from scipy import signal
from scipy.special import expit

from checks.studies import at_point, checks_of, days, failures
from modelling import prepared_of

ROWS = 300
_RNG = np.random.default_rng(1)
X, NOISE, OTHER = _RNG.normal(size=(3, ROWS))
STEP, ARM = np.arange(ROWS), np.array(["a", "b", "c"])[np.arange(ROWS) % 3]
SERIES = signal.lfilter([1], [1, -0.6], NOISE)
COLUMNS = {"x": X, "near": X + OTHER / 2, "arm": ARM, "day": days(STEP), "t": STEP}
PANEL = {"day": days(STEP % 30), "store": STEP // 30}

FAULTS = {
    "curve": ({"y": X**2 + NOISE}, "y ~ near + x", "gaussian", "shape x", "formula: y ~ near + s(x)"),
    "steep curve": ({"y": np.exp(X) + NOISE / 20}, "y ~ x", "gaussian", "shape x", "formula: y ~ s(x)"),
    "curve in counts": ({"y": _RNG.poisson(8 * np.exp(-(X**2) / 2))}, "y ~ x", "poisson", "shape x", None),
    "curve in events": ({"y": _RNG.binomial(1, expit(X**2 - 1))}, "y ~ x", "bernoulli", "shape x", None),
    "curve in a middle category": (
        {"y": np.where(_RNG.random(ROWS) < expit(2 * X**2 - 2), "b", _RNG.choice(["a", "c"], ROWS))},
        *("y ~ x", "categorical", "shape x", None),
    ),
    "weekends": (
        {"y": 2 * (STEP % 7 > 4) + NOISE},
        *("y ~ day", "gaussian", "shape day", "formula: y ~ day + weekday(day)"),
    ),
    "spread": ({"y": np.exp(X / 2) * NOISE}, "y ~ x", "gaussian", "spread x", "formula: [y ~ x, sigma ~ x]"),
    "spread by label": ({"y": (1 + 2 * (ARM == "b")) * NOISE}, "y ~ arm", "gaussian", "spread arm", None),
    "overdispersion": (
        {"y": _RNG.poisson(_RNG.exponential(np.exp(1.5 + X / 2)))},
        *("y ~ x", "poisson", "distribution y", "family: negbinomial"),
    ),
    "zeros": (
        {"y": _RNG.poisson(np.exp(1.5 + X / 4)) * (OTHER < 0.5)},
        *("y ~ x", "poisson", "distribution y", "family: zero_inflated_poisson"),
    ),
    "tails": ({"y": _RNG.standard_t(2.5, ROWS)}, "y ~ x", "gaussian", "distribution y", "family: student"),
    "skew": ({"y": np.exp(0.8 * NOISE)}, "y ~ x", "gaussian", "distribution y", "family: lognormal"),
    "understated errors": (
        {"y": NOISE, "e": np.full(ROWS, 0.5)},
        *("y | se(e) ~ x", "gaussian", "distribution y", "formula: y | se(e, sigma = TRUE) ~ x"),
    ),
    "series": ({"y": SERIES}, "y ~ day", "gaussian", "autocorrelation day", "formula: y ~ day + ar(day)"),
    "panel": (
        PANEL | {"y": SERIES},
        *("y ~ day", "gaussian", "autocorrelation day", "formula: y ~ day + ar(day, gr = store)"),
    ),
    "shocks by date": (
        PANEL | {"y": NOISE + OTHER[STEP % 30]},
        *("y ~ day", "gaussian", "autocorrelation day", "formula: y ~ day + (1 | day)"),
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_fails_one_check_and_its_line_mends_it(name):
    columns, formula, family, wanted, line = FAULTS[name]
    found = failures(COLUMNS | columns, formula, family)
    assert list(found) == [tuple(wanted.split())]
    [check] = found.values()
    assert check.line == line if line else check.line
    mended = {"formula": formula, "family": family} | yaml.safe_load(check.line)
    assert tuple(wanted.split()) not in failures(COLUMNS | columns, **mended)


def test_a_stated_time_is_checked_though_the_model_does_not_read_it():
    columns = COLUMNS | {"y": SERIES}
    assert not failures(columns, "y ~ x")
    [check] = failures(columns, "y ~ x", checks={"time": "t"}).values()
    assert (check.name, check.about, check.line) == ("autocorrelation", "t", "formula: y ~ x + ar(t)")


def test_a_clear_but_slight_fault_passes():
    x, noise = np.random.default_rng(2).normal(size=(2, 10_000))
    prepared = prepared_of({"x": x, "y": 0.05 * (x**2 - 1) + np.exp(0.07 * x) * noise}, "y ~ x")
    checks = checks_of(prepared, at_point(prepared.model, b=[0, 0], sigma=1))
    assert [check.figures["p"] < 1e-4 for check in checks[:2]] == [True, True]
    assert all(check.passed for check in checks)


def failed_at_start(columns, formula, **keys):
    prepared = prepared_of(columns, formula, **keys)
    return next(check for check in checks_of(prepared, at_point(prepared.model)) if not check.passed)


@pytest.mark.parametrize(
    ("formula", "keys", "line"),
    [
        ("y ~ `my x: 1` + arm", {}, "formula: 'y ~ s(`my x: 1`) + arm'"),
        ("y ~ x + I(x^3) + (1 | arm)", {}, "formula: y ~ s(x) + (1 | arm)"),
        ("y ~ s(x, k = 4)", {}, "formula: y ~ s(x, k = 8)"),
        ("y ~ x", {"priors": {"x": "normal(0, 1)"}}, "formula: y ~ x + s(x)"),
        ("y ~ x", {"keys": {"questions": {"slope": "2 * x"}}}, "formula: y ~ x + s(x)"),
        (["y ~ a + b * x", "a + b ~ 1"], {"priors": dict.fromkeys("ab", "normal(0, 1)")}, None),
    ],
)
def test_a_line_keeps_the_rest_of_the_spec_valid(formula, keys, line):
    columns = COLUMNS | {"my x: 1": X, "y": X**2 + NOISE}
    check = failed_at_start(columns, formula, **keys)
    assert check.line == line if line else check.line
    assert prepared_of(columns, **yaml.safe_load(check.line), **keys)


WAVES = {"day": days(np.arange(900)), "t": np.arange(900), "month": np.arange(900) % 12}
_ANGLE, _JITTER = 2 * np.pi * WAVES["t"], np.random.default_rng(3).normal(size=900)
YEARLY, WEEKLY = np.sin(2 * _ANGLE / 365.25), np.sin(2 * _ANGLE / 7)
MONTHLY, SLOW = np.sin(4 * _ANGLE / 12), np.cos(_ANGLE / 900)


@pytest.mark.parametrize(
    ("missed", "term", "offered"),
    [
        (YEARLY, "fourier(day, period = 365.25)", "fourier(day, period = 365.25, k = 2)"),
        (YEARLY, 's(day, bs = "cc", period = 365, k = 3)', 's(day, bs = "cc", period = 365, k = 6)'),
        (YEARLY, "s(month(day), k = 4)", "s(month(day), k = 8)"),
        (YEARLY, "fourier(day, 7)", "fourier(day, 7) + fourier(day, period = 365.25, k = 3)"),
        (WEEKLY, "fourier(day, 7, 1)", "fourier(day, 7, k = 2)"),
        (MONTHLY, "fourier(month, 12, k = 3)", "fourier(month, 12, k = 5)"),
        (SLOW, 's(t, bs = "cc", period = 30)', 's(t, bs = "cc", period = 30) + s(t)'),
    ],
)
def test_a_larger_k_is_offered_to_the_curve_that_could_follow_the_pattern(missed, term, offered):
    check = failed_at_start(WAVES | {"y": missed + _JITTER}, f"y ~ {term}")
    assert check.line == f"formula: y ~ {offered}"


def test_the_correlation_that_is_quoted_is_the_residuals_own():
    y = SERIES + 2 * np.cos(2 * np.pi * STEP / ROWS)
    prepared = prepared_of(COLUMNS | {"y": y}, "y ~ day")
    check = checks_of(prepared, at_point(prepared.model, b=[0, 0], sigma=2))[-1]
    assert check.figures["plain"] == pytest.approx(np.corrcoef(y[1:], y[:-1])[0, 1], abs=0.01)
    assert f"of {check.figures['plain']:.2g}, or {check.figures['lag_1']:.2g} with" in check.finding


HOLIDAY = np.where(STEP % 30 == 7, 1 + STEP // 30 % 2, 0)


@pytest.mark.parametrize("formula", ["y ~ day", "y ~ day + ar(day)"])
def test_student_is_not_offered_for_single_rows_of_a_series(formula):
    found = failures(COLUMNS | {"y": SERIES + 6 * np.array([0, 1, -1])[HOLIDAY]}, formula)
    assert found["distribution", "y"].line is None
    assert "excuses no single row" in found["distribution", "y"].finding


def test_an_unused_column_that_marks_the_far_rows_is_offered_and_mends_the_fault():
    columns = COLUMNS | {"holiday": HOLIDAY, "y": NOISE + 7 * np.array([0, 1, -1])[HOLIDAY]}
    [check] = failures(columns, "y ~ x").values()
    assert check.line == "formula: y ~ x + factor(holiday)"
    assert not failures(columns, **yaml.safe_load(check.line))


def test_no_column_is_blamed_by_chance_or_for_being_made_of_the_outcome():
    rng = np.random.default_rng(4)
    idle = {f"v{n}": rng.geometric(0.6, ROWS) for n in range(200)}
    y = NOISE + 12 * np.isin(STEP, [5, 50, 100, 150]) * np.sign(NOISE)
    prepared = prepared_of({"x": X, "y": y} | idle, "y ~ x", derive={"wild": "(y > 6) - (y < -6)"})
    check = checks_of(prepared, at_point(prepared.model, b=[0, 0], sigma=2))[-1]
    assert check.line == "family: student"


def test_a_line_says_so_if_a_prior_must_go():
    check = failed_at_start({"x": X, "y": np.exp(X / 2) * NOISE}, "y ~ x", priors={"sigma": "exponential(1)"})
    assert check.line == "formula: [y ~ x, sigma ~ x]"
    assert "change any prior" in check.finding


def test_one_of_several_outcomes_is_named_and_mended():
    outcomes = [{"formula": "v ~ x"}, {"formula": "y ~ x", "family": "student"}]
    columns = {"x": X, "v": OTHER, "y": X**2 + NOISE}
    check = failed_at_start(columns, None, family=None, keys={"outcomes": outcomes})
    assert (check.name, check.about, check.outcome) == ("shape", "x", "y")
    assert yaml.safe_load(check.line) == {"outcomes": [outcomes[0], outcomes[1] | {"formula": "y ~ s(x)"}]}
