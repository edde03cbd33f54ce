from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.comparison.forecasting import deal_origins
from bayescli.analysis.comparison.records import Method
from bayescli.analysis.comparison.standings import standings
from bayescli.errors import UserError
from bayescli.fitting import sampling
from bayescli.language.values import numbers
from bayescli.model.fitted import Problem
from bayescli.workflow.compare.forecasts import plan_forecasts
from bayescli.workflow.compare.rows import on_shared_rows
from bayescli.workflow.specs import load_spec
from projects import read_csv, write_data, write_spec

FOLDER = Path("outputs/compare/a_vs_b")
KNOWN_SIGMA = {"Intercept": "flat", "sigma": "constant(1)"}


def series(days=80):
    """A level with noise that lingers."""
    rng, noise = np.random.default_rng(0), [0.0]
    for _ in range(days - 1):
        noise.append(0.8 * noise[-1] + rng.normal())
    return {"day": np.datetime64("2024-01-01") + np.arange(days), "y": 20 + np.round(noise, 2)}


def plan(formula, horizon=5, columns=None, **dataset):
    write_data(columns=columns or series())
    paths = (
        write_spec("a.yaml", formula=formula, dataset={"path": "data.csv", **dataset}),
        write_spec("b.yaml", formula="y ~ 1"),
    )
    return plan_forecasts(
        on_shared_rows([load_spec(Path(x)) for x in paths]), Method("time", "day", 3, horizon)
    )


def test_forecasts_overturn_a_verdict_that_rests_on_filling_gaps(bayescli):
    write_data(columns=series())
    specs = write_spec("a.yaml", formula="y ~ poly(day, 5)"), write_spec("b.yaml", formula="y ~ 1")
    text = bayescli("compare", *specs, "--no-plots").stdout
    verdict = text.partition("Verdict")[2].partition("\n\n")[0]
    assert "a fills in gaps better than b" in verdict
    assert "--cv time:day --horizon" in verdict
    bayescli("compare", *specs, "--cv", "time:day", "--horizon", 10)
    level, curve = read_csv(FOLDER / "loo_compare.csv")
    assert (level["model"], curve["verdict"]) == ("b", "worse")
    assert float(curve["rmse"]) > 2 * float(level["rmse"])
    assert (FOLDER / "plots/forecasts.png").exists()
    assert "--cv time:day --horizon 10 --origins 4" in (FOLDER / "report.html").read_text(encoding="utf-8")


def test_a_panel_is_forecast_from_its_past_alone_with_errors_over_origins(bayescli):
    t, y = np.tile(np.arange(12), 3), np.random.default_rng(2).normal(size=36).round(2)
    write_data(columns={"t": t, "y": y, "x": np.arange(36) % 5})
    write_spec("a.yaml", formula="y ~ 1", priors=KNOWN_SIGMA)
    write_spec("b.yaml", formula="y ~ x", priors=KNOWN_SIGMA)
    text = bayescli("compare", "a.yaml", "b.yaml", "--cv", "time:t", "--horizon", 2, "--no-plots").stdout
    rows, sums = read_csv(FOLDER / "pointwise.csv"), []
    for last in (5, 7, 9):
        past, held = y[t <= last], y[(t > last) & (t <= last + 2)]
        expected = stats.norm(past.mean(), np.sqrt(1 + 1 / len(past))).logpdf(held)
        found = [float(row["elpd[a]"]) for row in rows if row["origin"] == str(last)]
        assert found == pytest.approx(expected, abs=0.04)
        sums.append(sum(found))
    table = {row["model"]: row for row in read_csv(FOLDER / "loo_compare.csv")}
    assert float(table["a"]["se"]) == pytest.approx(3**0.5 * np.std(sums, ddof=1))
    assert "Prefer a, as it is simpler" in text


@pytest.mark.parametrize(
    ("gap", "preferred"), [(3, [None, "p_loo"]), (8, [None, "p_loo"]), (15, ["lead", None])]
)
def test_a_tie_goes_to_the_simpler_unless_it_trails_by_a_standard_error(gap, preferred):
    scores = {9: np.zeros(100), 2: np.resize([1, -1], 100) - gap / 100}  # a standard error of 10
    candidates = [SimpleNamespace(elpd=x, p_loo=p, parameters=p, problems=()) for p, x in scores.items()]
    found = standings(candidates, np.arange(100), np.ones(100), None)
    assert found[1].verdict == "no clear difference"
    assert [each.preferred_for for each in found] == preferred


def test_no_model_wins_after_a_refit_failed(bayescli, monkeypatch):
    fit_model = sampling.fit_model

    def failing(model, *arguments, **options):
        fit = fit_model(model, *arguments, **options)
        problems = (Problem("It diverged.", ""),) * (len(model.table) == 50 and len(model.names) == 3)
        return replace(fit, attempts=(replace(fit.attempts[-1], problems=problems),))

    monkeypatch.setattr(sampling, "fit_model", failing)
    write_data(columns={"t": np.arange(60), "y": np.arange(60) + np.arange(60) % 3})
    specs = write_spec("a.yaml", formula="y ~ t"), write_spec("b.yaml", formula="y ~ 1")
    ran = bayescli(
        "compare", *specs, "--cv", "time:t", "--horizon", 10, "--origins", 3, "--no-plots", status=3
    )
    assert "sampling failed its checks in a" in ran.stdout
    assert "better" not in ran.stdout
    assert "In the refit up to 49: It diverged." in ran.stderr
    assert {row["verdict"] for row in read_csv(FOLDER / "loo_compare.csv")} == {"unreliable"}


@pytest.mark.usefixtures("bayescli")
def test_a_refit_learns_nothing_from_later_rows():
    columns = series() | {"x": np.where(np.arange(80) % 9 == 4, np.nan, np.arange(80) % 7)}
    later = np.arange(80) >= 55
    changed = columns | {"y": columns["y"] * (1 + 9 * later), "x": columns["x"] + 50 * later}
    one, other = (
        plan("y ~ s(x, k = 4) + scale(day)", 5, own, missing={"impute": 2}).refits[0][0].prepared
        for own in (columns, changed)
    )
    assert len(one.model.table) <= 55
    assert one.model.prior_lines == other.model.prior_lines
    assert np.array_equal(one.models[1].rows.arrays(), other.models[1].rows.arrays())


@pytest.mark.usefixtures("bayescli")
@pytest.mark.parametrize(
    ("formula", "derive", "longest"),
    [
        ("y ~ lag(y, 3, time = day)", {}, 3),
        ("y ~ lag(lag(y, 1, time = day), 1, time = day)", {}, 2),
        ("y ~ z", {"d": "y - lag(y, 1, time = day)", "z": "lag(d, 4, time = day)"}, 4),
    ],
)
def test_a_lag_of_the_outcome_limits_the_horizon(formula, derive, longest):
    assert plan(formula, longest, derive=derive).scored.sum() == 3 * longest
    with pytest.raises(UserError, match=r"lag\(.*after its origin"):
        plan(formula, longest + 1, derive=derive)


@pytest.mark.usefixtures("bayescli")
def test_a_derived_mean_of_the_outcome_is_refused_but_a_lag_of_a_predictor_is_not():
    with pytest.raises(UserError, match="its own outcomes"):
        plan("y ~ usual", derive={"usual": "mean(y, by = weekday(day))"})
    assert plan("y ~ lag(x, 1, time = day)", columns=series() | {"x": np.arange(80) % 7}).scored.sum() == 15


@pytest.mark.usefixtures("bayescli")
def test_a_label_that_the_past_lacks_is_scored_for_no_model():
    labels = np.where(np.arange(80) == 78, "feast", np.array(["work", "rest"])[np.arange(80) % 2])
    found = plan("y ~ kind", columns=series() | {"kind": labels})
    assert found.scored[75:].tolist() == [True, True, True, False, True]
    assert '"feast"' in found.notes[0]


@pytest.mark.parametrize(
    ("times", "step"),
    [(np.delete(np.arange(200), np.s_[150:170]), "1"), (np.arange(200) + np.sin(np.arange(200)) / 3, "")],
)
def test_origins_lie_before_their_rows_and_share_none(times, step):
    origins, words = deal_origins(numbers(1.0 * times), "t", times > -1, 7, None)
    rows = np.concatenate([each.rows for each in origins])
    assert (words, len(origins), rows.max()) == (step, 10, len(times) - 1)
    assert len(set(rows)) == len(rows)
    assert all(each.last < times[each.rows].min() and np.ptp(times[each.rows]) < 7 for each in origins)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cv", "time:day"], "need a horizon"),
        (["--horizon", 3], "Give --cv time:COLUMN"),
        (["--cv", "time:day", "--horizon", 30], "a shorter --horizon"),
        (["--test", "data.csv", "--cv", "kfold"], "does not go with --cv"),
        (["--groups", "new"], "Give --test FILE"),
        (["--test", "data.csv"], "which b is not given"),
    ],
)
def test_wrong_usage(bayescli, arguments, message):
    write_data(columns=series())
    specs = (
        write_spec("a.yaml", formula="y ~ lag(y, 1, time = day)"),
        write_spec("b.yaml", formula="y ~ ar(day)"),
    )
    assert message in bayescli("compare", *specs, *arguments, status=2).stderr
