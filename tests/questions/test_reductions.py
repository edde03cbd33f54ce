"""Statistics over rows, against NumPy on the whole table of draws."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayescli.analysis.questions import quantity
from bayescli.model.prediction import simulation

PLAIN = {
    "mean(E)": lambda x: x.mean(axis=0),
    "sum(E)": lambda x: x.sum(axis=0),
    "min(E)": lambda x: x.min(axis=0),
    "max(E)": lambda x: x.max(axis=0),
    "sd(E)": lambda x: x.std(axis=0, ddof=1),
    "median(E)": lambda x: np.median(x, axis=0),
    "quantile(E, 0.39)": lambda x: np.quantile(x, 0.39, axis=0),
    "quantile(E, 1)": lambda x: x.max(axis=0),
    "mean((E - mean(E))^2)": lambda x: x.var(axis=0),
}


@pytest.mark.parametrize("value", ["expected(data)", "predicted(data)", "(expected(data) * data$n)"])
def test_plain_statistics_of_rows_that_repeat(study, value):
    fit = study("k ~ dose + arm", "poisson")
    whole = fit.draws(value)
    for text, truth in PLAIN.items():
        assert_allclose(fit.draws(text.replace("E", value))[0], truth(whole), err_msg=text)


def test_merged_rows_each_get_their_own_answer(study):
    fit = study("y ~ dose")
    truth = fit["Intercept"] + fit["dose"] * fit.column("dose")[:, None]
    answer = fit.ask("expected(data)")
    assert_allclose(answer.draws, truth)
    assert_allclose(answer.summary.quantiles[0.25], np.quantile(truth, 0.25, axis=1))


def test_poststratification(study):
    fit = study("won ~ arm + (1 | g)", "bernoulli")
    whole, n, h, arm = fit.draws("expected(data)"), *map(fit.column, ("n", "h", "arm"))
    answer = fit.ask("mean(expected(data), by = data$arm, weights = data$n)")
    assert answer.labels["arm"].texts() == ["a", "b"]
    assert_allclose(answer.draws, [np.average(whole[arm == a], 0, n[arm == a]) for a in range(2)])
    crossed = [n[cell] @ whole[cell] for a in range(2) for b in range(4) for cell in [(arm == a) & (h == b)]]
    assert_allclose(fit.draws("sum(expected(data), by = c(data$arm, data$h), weights = data$n)"), crossed)


def test_thinning_keeps_the_same_draws_for_every_row(study):
    fit = study("y ~ x", newdata={"t": {"grid": {"x": {"from": 1, "to": 2000, "points": 2000}}}})
    x = np.arange(1, 2001)[:, None]
    assert_allclose(fit.draws("expected(t)"), (fit["Intercept"] + fit["x"] * x)[:, ::4])


def test_many_strata(study):
    fit = study("y ~ x", newdata={"t": {"grid": {"z": [0, 1], "id": list(range(70)), "x": [1, 2]}}})
    means = fit.draws("mean(expected(t) + t$id + t$z, by = t$id, weights = t$x * t$z)")
    assert_allclose(means, fit["Intercept"] + fit["x"] * 5 / 3 + np.arange(70)[:, None] + 1)
    assert_allclose(fit.draws("sum(expected(t), by = t$id)")[69], 4 * fit["Intercept"] + 6 * fit["x"])


def test_the_block_size_changes_no_random_number(study, monkeypatch):
    monkeypatch.setattr(simulation, "strip", lambda across: 64)  # several tiles each way
    newdata = {
        "t": {
            "from": "data",
            "repeat": 6,
            "groups": {"g": "new", "h": "average"},
            "set": {"g": "q", "h": "q"},
        }
    }
    fit = study("y ~ x + (1 | g) + (1 | h)", newdata=newdata, draws=300)
    texts = ["predicted(t)", "median(predicted(t), by = t$arm)", "max(predicted(t))", "predicted(t)[222]"]
    large = [fit.ask(text) for text in texts]
    monkeypatch.setattr(quantity, "BLOCK_VALUES", 2**13)
    for text, before in zip(texts, large, strict=True):
        assert_allclose(fit.draws(text), before.draws, rtol=0, atol=1e-12)
    assert_allclose(large[0].draws.max(axis=0), large[2].draws[0])
    assert_allclose(large[0].draws[221], large[3].draws[0])
    assert len(np.unique(large[0].draws)) == large[0].draws.size


def test_one_table_is_one_set_of_cases_and_two_are_independent(study):
    fit = study("y ~ 1", newdata={"a": {"x": 1}, "b": {"x": 1}}, draws=20_000, fixed={"sigma": 2})
    assert not fit.draws("predicted(a) - predicted(a)").any()
    assert fit.ask("predicted(a) - predicted(b)").summary.sd[0] == pytest.approx(np.sqrt(8), rel=0.02)


def test_another_question_changes_no_answer(study):
    newdata = {"t": {"rows": {"x": [1, 2], "g": ["p", "q"]}, "groups": "new"}}
    more = {"u": {"rows": {"x": 1, "g": "o"}, "groups": "new"}}
    questions = {"one": "predicted(t)", "two": "mean(expected(t))"}
    alone = study("y ~ x + (x | g)", newdata=newdata, questions=questions).answers()
    first = {"other": "predicted(u) + predicted(t)"}
    among = study("y ~ x + (x | g)", newdata=more | newdata, questions=first | questions).answers()
    for name in questions:
        assert_array_equal(alone[name].draws, among[name].draws)


@pytest.mark.parametrize("text", ["mean(expected(t))", "expected(t)", "mean(expected(t), by = t$x)"])
def test_memory_never_holds_draws_times_rows(study, monkeypatch, text):
    monkeypatch.setattr(quantity, "BLOCK_VALUES", 2**16)
    rows, draws = 20_000, 400
    fit = study("y ~ x", newdata={"t": {"grid": {"x": {"from": 0, "to": 1, "points": rows}}}}, draws=draws)
    tracemalloc.start()
    answer = fit.ask(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows * draws * 8 / 3
    assert answer.summary.mean.mean() == pytest.approx((fit["Intercept"] + fit["x"] / 2).mean())
