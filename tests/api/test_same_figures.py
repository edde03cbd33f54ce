"""The API and the commands, on the same table."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayescli as api
from projects import read_json, write_spec


def read(path):
    return pd.read_csv(path, engine="pyarrow")  # which reads every digit


def assert_same(ours, theirs, least):
    numbers = ours.select_dtypes("number").columns
    assert len(numbers) >= least
    np.testing.assert_array_equal(ours[numbers].to_numpy(float), theirs[numbers].to_numpy(float))


def test_fit_ask_predict_and_score(bayescli, line, frame):
    questions = {"steep": "x > 2", "at": "predicted(some)"}
    write_spec(newdata={"some": {"x": [1, 2], "arm": "a"}}, questions=questions, sampling={"seed": 3})
    bayescli("fit", "line.yaml", "--no-plots")
    assert_same(line.summary(), read("outputs/line/summary.csv"), 10)
    assert list(line.summary().index) == ["Intercept", "x", "arm[b]", "sigma"]
    assert_same(line.fitted(), read("outputs/line/fitted.csv"), 5)
    assert line.fitted().index.equals(frame.index)
    answers = pd.concat([each.summary() for each in line.answers.values()])
    assert_same(answers, read("outputs/line/questions.csv"), 7)
    recorded = read_json("outputs/line/results.json")
    for part in ("parameters", "questions", "loo", "checks", "diagnostics", "sensitivity", "notes"):
        assert line.results[part] == recorded[part]
    assert line.loo()["elpd"] == pytest.approx(recorded["loo"]["elpd"], abs=0.005)
    assert list(line.checks()["name"]) == [each["name"] for each in recorded["checks"]]

    rows = frame.iloc[[5, 2, 2, 9]].assign(x=lambda own: own.x + 0.5)
    rows.to_csv("new.csv", index=False)
    predicted = line.predict(rows, interval=0.8)
    assert_same(
        predicted,
        read(io.BytesIO(bayescli("predict", "line.yaml", "new.csv", "--interval", 0.8).stdout.encode())),
        6,
    )
    bayescli("score", "line.yaml", "new.csv", "--no-plots")
    pointwise, scores = line.score(rows, pointwise=True), read_json("outputs/score/line_on_new/scores.json")
    assert_same(pointwise, read("outputs/score/line_on_new/pointwise.csv"), 5)
    assert predicted.index.equals(rows.index) and pointwise.index.equals(rows.index)
    assert line.score(rows).loc["y", ["elpd", "rmse"]].tolist() == [
        scores["elpd"],
        scores["outcomes"]["y"]["rmse"],
    ]

    bayescli("export", "line.yaml", "stan")
    assert line.to_stan() == (
        Path("stan/model.stan").read_text(encoding="utf-8"),
        read_json("stan/data.json"),
    )

    line.save("mine.nc")
    for path in ("mine.nc", Path("outputs/line/draws.nc")):
        loaded = api.load(path)
        pd.testing.assert_frame_equal(loaded.summary(), line.summary(), check_exact=True)
        pd.testing.assert_frame_equal(loaded.predict(rows, interval=0.8), predicted, check_exact=True)
        pd.testing.assert_frame_equal(loaded.score(rows, pointwise=True), pointwise, check_exact=True)
        assert np.array_equal(loaded.answers["at"].draws, line.answers["at"].draws)
    for needs_rows in (
        loaded.loo,
        loaded.checks,
        loaded.fitted,
        loaded.report,
        loaded.to_stan,
        loaded.to_arviz,
    ):
        with pytest.raises(api.UserError, match="rows"):
            needs_rows()
    assert "sigma" in loaded._repr_html_()


@pytest.mark.parametrize("how", [{}, {"cv": "group:arm"}, {"test": "data.csv"}], ids=str)
def test_compare(bayescli, frame, how):
    """One model lacks a row, so the other is refitted."""
    frame = frame.assign(z=np.where(np.arange(60) == 7, np.nan, np.sin(frame.x)))
    frame.to_csv("data.csv", index=False)
    formulas = {"line": "y ~ x", "wave": "y ~ x + z"}
    with pytest.warns(api.DataWarning, match="drops 1 of 60"):
        fits = {name: api.fit({"formula": formula}, frame) for name, formula in formulas.items()}
    table, pointwise = api.compare(fits, **how), api.compare(fits, pointwise=True, **how)
    assert [path.name for path in Path().iterdir()] == ["data.csv"]
    specs = [write_spec(f"{name}.yaml", formula=formula) for name, formula in formulas.items()]
    bayescli("compare", *specs, "--no-plots", *(x for key, own in how.items() for x in (f"--{key}", own)))
    written = read("outputs/compare/line_vs_wave/loo_compare.csv")
    assert_same(table, written, 10)
    assert list(table.index) == list(written["model"])
    assert_same(pointwise, read("outputs/compare/line_vs_wave/pointwise.csv"), 5)
    assert "test" in how or pointwise.index.equals(frame.index.delete(7))
    assert any("59" in note for note in table.attrs["notes"])


def test_an_answer_has_every_draw_and_the_callers_index(line):
    rows = pd.DataFrame({"x": [4.0, 1.0, 4.0], "arm": ["b", "a", "b"]}, pd.Index([9, 9, 2], name="visit"))
    answer, draws = line.ask("expected(new)", new=rows), line.draws()
    by_hand = draws[["Intercept", "x", "arm[b]"]].to_numpy() @ [[1, 1, 1], [4, 1, 4], [1, 0, 1]]
    np.testing.assert_allclose(answer.draws, by_hand)
    assert answer.summary().index.equals(rows.index)
    assert line.ask("expected(data)").summary().index.equals(line.fitted().index)
    assert list(line.ask("means(arm)", new=rows[:2]).summary().index) == ["a", "b"]
    assert line.ask("mean(expected(new))", new={"x": [1, 2], "arm": "a"}).draws.shape == (4000, 1)


def test_categories_are_a_level_of_the_index(frame):
    grades = pd.cut(frame.y + 3 * np.sin(np.arange(60)), 3, labels=["low", "mid", "high"])
    fit = api.fit({"formula": "grade ~ x", "family": "cumulative"}, frame.assign(grade=grades))
    answer = fit.ask("expected(new)", new=frame[:2])
    assert answer.categories == ("low", "mid", "high")
    np.testing.assert_allclose(answer.draws.sum(axis=2), np.ones((4000, 2)))
    assert answer.summary().loc[(frame.index[1], "mid"), "mean"] == pytest.approx(
        answer.draws[:, 1, 1].mean()
    )


def test_only_the_fits_own_table_goes_through_its_steps(frame):
    fit = api.fit({"formula": "y ~ x", "dataset": {"derive": {"x": "x / 10"}, "filter": "y > 8"}}, frame)
    fitted = fit.fitted()["fitted"]
    np.testing.assert_allclose(fit.predict(frame)["expected"][fitted.index], fitted)
    final = fit.predict(frame.assign(x=frame.x / 10))
    np.testing.assert_allclose(final["expected"][fitted.index], fitted)
    with pytest.raises(api.UserError, match='changes "x", and the table seems to hold it as it was before'):
        fit.predict(frame[1:])
    np.testing.assert_allclose(fit.predict(frame[1:], holds="raw"), final[1:])
    with pytest.raises(api.UserError, match="could hold it as it was before or after"):
        fit.ask("expected(new)", new={"x": [1e6]})
    asked = (fit.ask("expected(new)", new={"x": [x]}, holds=h) for x, h in ((1e6, "raw"), (1e5, "final")))
    np.testing.assert_allclose(*(each.draws for each in asked))


def test_stacked_columns_are_a_level_of_the_index(frame):
    longer = {"columns": ["x", "y"], "names": "which", "values": "value"}
    fit = api.fit({"formula": "value ~ which", "dataset": {"longer": longer}}, frame)
    assert fit.fitted().loc[(frame.index[3], "y"), "outcome"] == frame.y.iloc[3]
    assert fit.score(frame[5:9], pointwise=True).loc[(frame.index[6], "x"), "outcome"] == frame.x.iloc[6]
    assert fit.predict(frame).index.equals(fit.fitted().index)


def test_what_cannot_be_compared(line, frame):
    prior = api.fit({"formula": "y ~ x"}, frame, prior_only=True)
    reordered = api.fit({"formula": "y ~ x"}, frame[::-1])
    for other, words in [(prior, "priors alone"), (reordered, "another index"), ("y ~ x", "not a fit")]:
        with pytest.raises(api.UserError, match=f"^other: .*{words}"):
            api.compare({"line": line, "other": other})
    with pytest.raises(api.UserError, match="two or more"):
        api.compare([line, line])
