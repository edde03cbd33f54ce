from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from projects import contents, line_data, read_csv, write_data, write_spec

KNOWN_SIGMA = {"Intercept": "flat", "sigma": "constant(1)"}


def compare(bayescli, *options):
    ran = bayescli("compare", "a.yaml", "b.yaml", "--no-plots", *options)
    return ran.stdout, {row["model"]: row for row in read_csv("outputs/compare/a_vs_b/loo_compare.csv")}


def pointwise(column):
    return np.array([float(row[column] or "nan") for row in read_csv("outputs/compare/a_vs_b/pointwise.csv")])


def test_the_better_model_comes_first_with_a_verdict(bayescli):
    write_spec("a.yaml", formula="y ~ x")
    write_spec("b.yaml")
    text, table = compare(bayescli)
    assert list(table) == ["b", "a"]
    assert list(table["a"])[:8] == ["model", "elpd_diff", "se_diff", "elpd", "se", "p_loo", "looic", "weight"]
    gain = pointwise("elpd[a]") - pointwise("elpd[b]")
    assert float(table["a"]["elpd_diff"]) == pytest.approx(gain.sum())
    assert float(table["a"]["se_diff"]) == pytest.approx(np.sqrt(60) * gain.std(ddof=1))
    assert float(table["b"]["looic"]) == -2 * float(table["b"]["elpd"])
    assert float(table["b"]["p_loo"]) == pytest.approx(4, abs=1)
    assert float(table["b"]["weight"]) > 0.9
    assert "b predicts better than a" in text


def test_saved_fits_are_reused(bayescli, sampled):
    write_spec("a.yaml", formula="y ~ x")
    write_spec("b.yaml")
    bayescli("fit", "a.yaml", "--no-plots")
    compare(bayescli)
    assert len(sampled) == 2


def test_nothing_that_it_fitted_is_sampled_again(bayescli, sampled, monkeypatch):
    write_spec("a.yaml", formula="y ~ x")
    write_spec("b.yaml", formula="y ~ 1")
    first = compare(bayescli, "--cv", "group:arm")
    sampled.clear()
    monkeypatch.setattr("bayescli.workflow.compare.fits.fit_model", None)
    assert compare(bayescli, "--cv", "group:arm") == first
    bayescli("ask", "b.yaml", "sigma")
    bayescli("fit", "a.yaml", "--no-plots")
    assert not sampled


def test_a_changed_model_is_refitted_and_its_record_is_left_alone(bayescli):
    write_spec("a.yaml", formula="y ~ 1")
    write_spec("b.yaml", formula="y ~ 1", family="student")
    bayescli("fit", "a.yaml", "--no-plots")
    recorded, (_, before) = contents("outputs/a"), compare(bayescli, "--cv", "group:arm")
    write_spec("a.yaml", formula="y ~ x")
    _, after = compare(bayescli, "--cv", "group:arm")
    assert float(after["a"]["rmse"]) < float(before["a"]["rmse"]) - 1
    assert contents("outputs/a") == recorded


def test_a_log_outcome_takes_its_jacobian(bayescli):
    write_spec("a.yaml", formula="log(y) ~ x + arm")
    write_spec("b.yaml", family="lognormal")
    text, table = compare(bayescli)
    assert float(table["a"]["elpd"]) == pytest.approx(float(table["b"]["elpd"]), abs=0.5)
    assert "No clear difference" in text
    assert "on the scale of y itself" in text


def test_models_are_refitted_to_the_rows_that_all_share(bayescli):
    data = line_data()
    data["x"][:10] = np.nan
    write_data(columns=data)
    write_spec("a.yaml", formula="y ~ 1", priors=KNOWN_SIGMA | {"sigma": "constant(5)"})
    write_spec("b.yaml")
    text, _ = compare(bayescli)
    y = data["y"][10:]
    assert pointwise("row").tolist() == list(range(11, 61))
    exact = stats.norm.logpdf(y, (y.sum() - y) / 49, 5 * np.sqrt(50 / 49))
    assert pointwise("elpd[a]") == pytest.approx(exact, abs=0.03)
    assert "a uses 60 rows by itself. It was refitted to the 50" in text


def test_a_row_with_a_high_k_is_refitted_exactly(bayescli):
    rng = np.random.default_rng(0)
    x, y = np.r_[rng.normal(size=30), 30], np.r_[rng.normal(size=30), 6]
    write_data(columns={"x": x, "y": y})
    write_spec("a.yaml", formula="y ~ x", priors=KNOWN_SIGMA | {"slopes": "flat"})
    write_spec("b.yaml", formula="y ~ 1")
    text, table = compare(bayescli)
    design, last = np.column_stack([np.ones(30), x[:30]]), np.array([1, 30])
    spread = np.sqrt(1 + last @ np.linalg.inv(design.T @ design) @ last)
    exact = stats.norm.logpdf(6, last @ np.linalg.pinv(design) @ y[:30], spread)
    assert pointwise("elpd[a]")[-1] == pytest.approx(exact, abs=0.2)
    assert np.isnan(pointwise("pareto_k[a]")).tolist() == [False] * 30 + [True]
    assert table["a"]["refitted_rows"] == "1"
    assert "exact refit" in text


def test_many_rows_with_a_high_k_turn_every_model_to_k_fold(bayescli):
    write_data(columns={"id": [f"p{n}" for n in range(30)], "y": np.random.default_rng(0).normal(0, 3, 30)})
    write_spec("a.yaml", formula="y ~ (1 | id)", priors={"sigma": "constant(1)"})
    write_spec("b.yaml", formula="y ~ 1")
    text, table = compare(bayescli)
    assert table["a"]["cv"] == table["b"]["cv"] == "kfold"
    assert "10-fold cross-validation instead" in text
    # With one row in each group, the two are one model.
    assert float(table["a"]["elpd"]) == pytest.approx(float(table["b"]["elpd"]), abs=1)


def test_k_fold_holds_out_single_copies_of_equal_rows(bayescli):
    y = np.array([0, 1, 1, 1, 2, 2, 0, 1, 1, 2.0])
    write_data(columns={"y": y})
    write_spec("a.yaml", formula="y ~ 1", priors=KNOWN_SIGMA)
    write_spec("b.yaml", formula="y ~ 1", priors=KNOWN_SIGMA | {"sigma": "constant(2)"})
    _, table = compare(bayescli, "--cv", "kfold")
    others = (y.sum() - y) / 9
    assert pointwise("elpd[a]") == pytest.approx(stats.norm.logpdf(y, others, np.sqrt(10 / 9)), abs=0.04)
    assert float(table["a"]["rmse"]) == pytest.approx(np.sqrt(np.mean((y - others) ** 2)), abs=0.02)


def test_held_out_groups_are_new_groups(bayescli):
    rng, group = np.random.default_rng(0), np.repeat(np.arange(5), 6)
    y = rng.normal(0, 10, 5)[group] + rng.normal(size=30)
    write_data(columns={"g": group, "y": y})
    write_spec("a.yaml", formula="y ~ (1 | g)", priors=KNOWN_SIGMA | {"sd": "constant(10)"})
    write_spec("b.yaml", formula="y ~ factor(g)")
    text, table = compare(bayescli, "--cv", "group:g")
    others = np.array([y[group != own].mean() for own in group])
    exact = stats.norm.logpdf(y, others, np.sqrt(101 + (100 + 1 / 6) / 4))
    assert pointwise("elpd[a]") == pytest.approx(exact, abs=0.2)
    by_group = np.bincount(group, pointwise("elpd[a]"))
    assert float(table["a"]["se"]) == pytest.approx(np.sqrt(5) * by_group.std(ddof=1))
    assert "b has a coefficient for each g" in text


def test_only_rows_with_no_imputed_value_are_scored(bayescli):
    data = line_data()
    data["proxy"] = data["y"] + np.random.default_rng(0).normal(size=60)
    data["y"][:5], data["x"][5:9] = np.nan, np.nan
    write_data(columns=data)
    dataset = {"path": "data.csv", "missing": {"impute": 2, "using": ["proxy"]}}
    write_spec("a.yaml", dataset=dataset, formula="y ~ x")
    write_spec("b.yaml", dataset=dataset)
    text, _ = compare(bayescli, "--cv", "group:arm")
    assert pointwise("row").tolist() == list(range(10, 61))
    assert np.isfinite(pointwise("elpd[a]")).all()
    assert "imputed in 9 rows" in text


def test_processes_give_the_same_tables(bayescli):
    write_spec("a.yaml", formula="y ~ x")
    write_spec("b.yaml")
    compare(bayescli, "--cv", "kfold")
    bayescli("compare", "a.yaml", "b.yaml", "--cv", "kfold", "--no-plots", "--jobs", 2, "--out", "other")
    assert contents("outputs") == contents("other")


def test_the_report_holds_the_verdict_and_pictures_and_names_stay_text(bayescli):
    write_spec("a&b.yaml", formula="y ~ x", title="<script>alert(1)</script>")
    write_spec("=c.yaml")
    bayescli("compare", "a&b.yaml", "=c.yaml")
    folder = Path("outputs/compare/a&b_vs_=c")
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "=c predicts better than a&amp;b" in page
    assert "<script>" not in page
    assert page.count("<img") == len(list(folder.glob("plots/*.png"))) == 3
    assert read_csv(folder / "loo_compare.csv")[0]["model"] == "'=c"


@pytest.mark.parametrize(
    ("one", "two", "difference", "se"),
    [("start", "liberal", -77.7, 12.0), ("treatment", "parallel", -7.0, 3.8)],
)
def test_the_textbook_comparisons(bayescli, monkeypatch, one, two, difference, se):
    shared = Path(__file__).parents[3] / "shared"
    if not shared.is_dir():
        pytest.skip("needs the reference cases in ../shared")
    monkeypatch.setenv("BAYESCLI_DATA", str(shared / "data"))
    bayescli(
        "compare", *(shared / f"cases/textbook/attitude_{name}.yaml" for name in (one, two)), "--no-plots"
    )
    worse = read_csv(f"outputs/compare/attitude_{one}_vs_attitude_{two}/loo_compare.csv")[1]
    assert (float(worse["elpd_diff"]), float(worse["se_diff"])) == pytest.approx((difference, se), abs=0.5)
