"""Mistakes that users of other regression tools have reported, each tried through the command line."""

import json
from pathlib import Path

import numpy as np
import pytest

from projects import line_data, read_csv, read_json, write_data, write_spec

RNG_SEED = 5


@pytest.fixture
def fit(bayescli):
    def results(columns=None, **keys):
        write_data(columns=columns)
        bayescli("fit", write_spec(**keys), "--no-plots")
        return read_json("outputs/line/results.json")

    return results


@pytest.fixture
def explain(bayescli):
    def output(columns=None, status=0, **keys):
        write_data(columns=columns)
        ran = bayescli("explain", write_spec(**keys), status=status)
        return " ".join((ran.stdout + ran.stderr).split())

    return output


def means(results, question):
    return [row["mean"] for row in results["questions"][question]]


@pytest.mark.parametrize("term", ["scale(x)", "poly(x, 2)", "bs(x, df = 4)", "ns(x, df = 3)"])
def test_a_term_is_not_learned_again_on_newdata(fit, term):
    results = fit(
        formula=f"y ~ {term}",
        newdata={"two": {"x": line_data()["x"][:2].tolist()}},
        questions={"alone": "expected(two)", "among_all": "expected(data)"},
    )
    assert means(results, "alone") == pytest.approx(means(results, "among_all")[:2])


def test_an_offset_is_required_in_newdata_and_counts(fit, explain):
    columns = {"days": np.arange(1, 41), "y": np.random.default_rng(RNG_SEED).poisson(np.arange(1, 41))}
    model = {"formula": "y ~ offset(log(days))", "family": "poisson", "questions": {"q": "expected(t)"}}
    assert '"days"' in explain(columns, status=2, newdata={"t": {"y": 1}}, **model)
    one, ten = means(fit(columns, newdata={"t": {"days": [1, 10]}}, **model), "q")
    assert ten == pytest.approx(10 * one)


def test_new_groups_have_an_effect_each(fit):
    rng, groups = np.random.default_rng(RNG_SEED), np.arange(120) % 12
    results = fit(
        {"g": [f"g{n}" for n in groups], "y": rng.normal(0, 3, 12)[groups] + rng.normal(size=120)},
        formula="y ~ (1 | g)",
        newdata={"t": {"rows": {"g": ["p", "q", "p"]}, "groups": "new"}},
        questions={"two": "expected(t)[1] - expected(t)[2]", "one": "expected(t)[1] - expected(t)[3]"},
    )
    scale = results["parameters"]["sd(Intercept|g)"]
    apart = np.sqrt(2 * (scale["mean"] ** 2 + scale["sd"] ** 2))
    assert results["questions"]["two"][0]["sd"] == pytest.approx(apart, rel=0.1)
    assert results["questions"]["one"][0]["sd"] == 0


def test_the_mean_of_a_truncated_count_includes_its_bounds(fit):
    results = fit(
        {"x": np.arange(40), "y": 2 + np.arange(40) % 4},
        formula="y | trunc(lb = 2, ub = 5) ~ 1",
        family="poisson",
        questions={
            "mean": "expected(data)[1]",
            "rate": 'parameter(data, "mu")[1]',
            "total": "rate^2/2 + rate^3/6 + rate^4/24 + rate^5/120",
            "summed": "(2*rate^2/2 + 3*rate^3/6 + 4*rate^4/24 + 5*rate^5/120) / total",
        },
    )
    assert means(results, "mean") == pytest.approx(means(results, "summed"))


def test_a_logged_outcome_is_scored_on_the_raw_scale(fit):
    columns = line_data() | {"logged": np.log(line_data()["y"])}
    raw, logged = (fit(columns, formula=f"{left} ~ x")["loo"]["elpd"] for left in ("log(y)", "logged"))
    assert raw == pytest.approx(logged - columns["logged"].sum(), abs=0.5)


def test_imputations_that_disagree_are_each_checked_and_all_scored(fit):
    data = line_data()
    sets = [{"x": data["x"], "y": data["y"]}, {"x": np.r_[data["x"][:6], data["x"][:5:-1]], "y": data["y"]}]
    totals = []
    for each in sets:
        fit(each, formula="y ~ x")
        totals.append(sum(float(row["elpd"]) for row in read_csv(next(Path().rglob("fitted.csv")))[:6]))
    stacked = {name: np.concatenate([each[name] for each in sets]) for name in ("x", "y")}
    dataset = {"path": "data.csv", "imputations": "set"}
    results = fit(stacked | {"set": np.repeat([1, 2], 60)}, dataset=dataset, formula="y ~ x")
    assert results["parameters"]["x"]["sd"] > 0.5
    assert results["parameters"]["x"]["rhat"] < 1.01
    assert totals[0] - totals[1] > 3 and results["loo"]["rows"] == 6
    assert results["loo"]["elpd"] == pytest.approx(np.mean(totals), abs=0.2)


def test_a_misspelt_prior_is_an_error(explain):
    assert 'Did you mean "sigma"' in explain(status=2, priors={"sigam": "exponential(1)"})


def test_separation_leaves_a_finite_slope(fit):
    x = np.linspace(-1, 1, 30)
    results = fit({"x": x, "y": 1 * (x > 0)}, formula="y ~ x", family="bernoulli")
    assert 0 < results["parameters"]["x"]["lower"] < results["parameters"]["x"]["upper"] < 30


def test_a_declared_ordinal_level_without_rows_stays(fit):
    results = fit(
        {"x": np.arange(60) % 5, "y": ["low", "mid", "high"] * 20},
        dataset={"path": "data.csv", "levels": {"y": ["low", "mid", "high", "top"]}},
        formula="y ~ x",
        family="cumulative",
        questions={"q": "expected(data)[1]"},
    )
    assert [row["category"] for row in results["questions"]["q"]] == ["low", "mid", "high", "top"]


def test_an_outcome_of_all_ones_is_not_recoded(fit):
    results = fit({"x": np.arange(30), "y": [1] * 30}, formula="y ~ 1", family="bernoulli")
    assert results["parameters"]["Intercept"]["lower"] > 1


def test_a_power_in_a_formula_is_not_dropped(explain):
    assert "I(x^2)" in explain(status=2, formula="y ~ x^2")


def test_another_question_changes_no_answer(fit):
    newdata = {"t": {"x": 1, "arm": "a"}, "u": {"x": 2, "arm": "b"}}
    alone = fit(newdata=newdata, questions={"q": "predicted(t)"})
    second = fit(newdata=newdata, questions={"first": "predicted(u)", "q": "predicted(t)"})
    assert second["questions"]["q"] == alone["questions"]["q"]


def test_yaml_scalars_mean_what_their_column_needs_and_keys_are_not_repeated(bayescli):
    write_data(columns=line_data() | {"arm": ["No", "Yes"] * 30})
    spec = "dataset: data.csv\nformula: y ~ x + arm\nnewdata: {t: {arm: No, x: 1e5}}\n"
    Path("a.yaml").write_text(spec + "questions: {q: expected(t) - Intercept - 100000 * x}\n")
    results = json.loads(bayescli("fit", "a.yaml", "--no-plots", "--json").stdout)
    assert means(results, "q") == pytest.approx([0], abs=1e-6)
    Path("a.yaml").write_text(spec + "formula: y ~ x\n")
    assert "a.yaml:4" in bayescli("fit", "a.yaml", status=2).stderr


def test_none_is_a_label_and_na_is_missing(explain):
    shown = explain(line_data() | {"arm": ["Mild", "None", "NA"] * 20})
    assert "40 of 60 rows" in shown and "arm[None]" in shown


def test_integer_codes_fitted_as_one_slope_get_a_note(explain):
    assert "factor(clade_id)" in explain(
        line_data() | {"clade_id": [1, 2, 3] * 20}, formula="y ~ 0 + clade_id"
    )
