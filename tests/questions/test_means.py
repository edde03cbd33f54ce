"""means(), against averages worked out by hand from the coefficients."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from bayescli.analysis.questions import means as module
from bayescli.errors import UserError


def test_each_fitted_row_is_given_each_label_and_counts_by_its_weight(study):
    fit = study("won | weights(n) ~ arm * x", "bernoulli")
    x, found = fit.column("x")[:, None], fit.ask("means(arm)")
    for draws, is_b in zip(found.draws, (0, 1), strict=True):
        linear = fit["Intercept"] + fit["x"] * x + is_b * (fit["arm[b]"] + fit["arm[b]:x"] * x)
        np.testing.assert_allclose(draws, np.average(expit(linear), axis=0, weights=fit.column("n")))
    assert found.labels["arm"].texts() == ["a", "b"]


def test_balanced_means_weight_labels_equally_and_hold_numbers_at_their_means(study):
    fit = study("k ~ vote + arm + factor(dose) + I(x^2)", "poisson")
    doses = [0, *(fit[f"factor(dose)[{n}]"] for n in range(2, 6))]
    level = fit["Intercept"] + fit["I(x^2)"] * fit.column("x").mean() ** 2
    votes, arms = [0, fit["vote[mid]"], fit["vote[right]"]], [0, fit["arm[b]"]]
    wanted = [np.mean([np.exp(level + v + a + d) for a, d in product(arms, doses)], axis=0) for v in votes]
    np.testing.assert_allclose(fit.draws('means(vote, over = "balanced")'), wanted)


def test_derived_columns_follow_those_that_are_set(study):
    fit = study("y ~ ratio + arm", dataset={"derive": {"ratio": "dose / x"}})
    level, x = fit["Intercept"], fit.column("x")
    wanted = [level + fit["ratio"] * (dose / x).mean() + fit["arm[b]"] * 2 / 3 for dose in (4, 1)]
    np.testing.assert_allclose(fit.draws("means(dose = c(4, 1))"), wanted)
    balanced = fit.draws('means(dose = 4, over = "balanced")')
    np.testing.assert_allclose(balanced[0], level + fit["ratio"] * 4 / x.mean() + fit["arm[b]"] / 2)


def test_groups_are_their_own_unless_another_kind_is_asked_for(study):
    fit = study("k ~ arm + (1 | g)", "poisson")
    typical, own = np.exp(fit["Intercept"]), [np.exp(fit[f"Intercept|g[g{n}]"]) for n in range(6)]
    np.testing.assert_allclose(fit.draws("means(arm)")[0], typical * np.mean(own, axis=0))
    np.testing.assert_allclose(fit.draws('means(arm, groups = "typical")')[0], typical)
    np.testing.assert_allclose(fit.draws('means(arm, over = "balanced")')[0], typical)
    average = typical * np.exp(fit["sd(Intercept|g)"] ** 2 / 2)
    np.testing.assert_allclose(fit.draws('means(arm, groups = "average")')[0], average, rtol=1e-4)
    new = fit.draws('means(arm, groups = "new")')
    np.testing.assert_allclose(new[1] / new[0], np.exp(fit["arm[b]"]))


@pytest.mark.parametrize(
    ("formula", "family", "choice"),
    [
        ("y | weights(n) ~ arm * x + s(z) + mo(dose) + offset(share) + (x | g)", "gaussian", ""),
        ("scale(y) ~ arm + gp(x) + (1 | mm(g, h))", "student", ""),
        ("log(y) ~ arm + x", "gaussian", ""),
        ("y | trunc(lb = 0) ~ arm + x", "gaussian", ""),
        ("k | trials(n) ~ arm + x", "binomial", ""),
        ("vote ~ arm + x", "categorical", ""),
        ("dose ~ arm + x", "cumulative", ", scores = 1:5"),
    ],
)
def test_it_is_the_mean_of_a_crossed_table(study, formula, family, choice):
    fit = study(formula, family, draws=20, newdata={"t": {"from": "data", "cross": {"arm": "all"}}})
    weights = ", weights = n" * ("weights" in formula)
    wanted = fit.draws(f"mean(expected(t{choice}), by = arm{weights})")
    np.testing.assert_allclose(fit.draws(f"means(arm{choice})"), wanted)
    assert np.isfinite(fit.draws(f'means(arm, over = "balanced"{choice})')).all()


def test_many_rows_are_averaged_in_small_blocks_to_the_same_answer(study, monkeypatch):
    fit = study("vote | weights(n) ~ arm + x + (1 | g)", "categorical", draws=20)
    wanted = fit.draws("means(arm)")
    monkeypatch.setattr(module, "_MANY_ROWS", 10)
    monkeypatch.setattr(module, "_CACHED_VALUES", 500)
    np.testing.assert_allclose(fit.draws("means(arm)"), wanted)


def test_equal_rows_are_read_once(study, monkeypatch):
    fit, sizes, ask_model = study("won ~ arm + vote", "bernoulli"), [], module.ask_model

    def noted(call, context, read):
        sizes.append(len(context.tables["data"].table))
        return ask_model(call, context, read)

    monkeypatch.setattr(module, "ask_model", noted)
    fit.ask("means(arm)")
    assert sizes == [3, 3]


def test_a_lag_stays_as_it_was(study):
    table = {"day": np.arange(30), "x": np.cos(np.arange(30)), "y": np.sin(np.arange(30) ** 2)}
    fit = study("y ~ x + last", data=table, dataset={"derive": {"last": "lag(x, 1, time = day)"}})
    np.testing.assert_allclose(fit.draws("contrast(means(x = c(0, 1)))")[0], fit["x"])
    both = fit.draws("means(x = 1, last = 1) - means(x = 0, last = 0)")[0]
    np.testing.assert_allclose(both, fit["x"] + fit["last"])


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("means(x)", "say which to set it to"),
        ("means(vote)", 'does not follow from "vote"'),
        ("means(y = 1)", 'does not follow from "y"'),
        ('means(arm = "c")', 'no label "c"'),
        ("means(arm, arm)", "cannot be set apart"),
        ("means(x = sigma)", "not a list of values"),
        ("means(x = c(1, NA))", "will not do"),
        ("means(x = 1:3000)", "above the limit"),
        ('means(arm, over = "all")', "will not do"),
        ('means(arm, groups = "new")', "no group terms"),
        ('means(arm, over = "balanced")', "cannot be balanced with z at its mean"),
    ],
)
def test_mistakes_are_refused_before_sampling(study, question, message):
    with pytest.raises(UserError, match=message):
        study("y ~ arm + x + cut(z, 3)", questions={"q": question})


def test_a_column_that_is_called_like_an_option_goes_in_backticks(study):
    fit = study("y ~ over", dataset={"derive": {"over": "dose"}})
    found = fit.draws('means(`over` = 2, over = "balanced")')[0]
    np.testing.assert_allclose(found, fit["Intercept"] + 2 * fit["over"])
