"""fit --by"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bayescli import limits
from bayescli.dataset import files
from bayescli.dataset.loading import load_dataset
from bayescli.dataset.segments import split_dataset
from bayescli.errors import Located
from bayescli.fitting import sampling
from bayescli.outputs.segments.forest import within_reach
from bayescli.spec.reader import read_spec
from bayescli.workflow.prepare import prepare
from bayescli.workflow.segments.meanings import meanings_of, unlike
from projects import read_csv, read_json, write_data, write_spec

OUT = Path("outputs/line_by_g")
BY = ("fit", "line.yaml", "--by", "g", "--no-plots")


def regions(sizes, seed=5):
    """The slope is 1 in the first, 2 in the second, and so on."""
    rng, place = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), list(sizes.values()))
    x, rows = rng.normal(5, 2, len(place)).round(2), np.arange(len(place))
    y = ((1 + place) * x + rng.normal(size=len(x))).round(2)
    arm = np.array([*"ABC"])[rows % 3]
    return {"g": np.array(list(sizes))[place], "x": x, "arm": arm, "day": rows, "y": y}


def segments(folder=OUT):
    return {each["label"]: each for each in read_json(folder / "segments.json")["segments"]}


def test_each_segment_is_the_filtered_fit_and_a_failure_loses_no_other(bayescli, sampled):
    data = regions({"North": 30, "north": 30, '../"x': 1, "": 2})
    write_data(columns=data)
    keys = {
        "formula": "y ~ x",
        "newdata": {"all": {"x": 5}, "own": {"g": ["North", "elsewhere"], "x": [1, 9]}},
        "questions": {"at5": "expected(all)", "mine": "mean(expected(own))", "twice": "2 * mine"},
    }
    ran = bayescli(*BY[:1], write_spec(**keys), *BY[2:], status=2)
    assert "NOT FITTED" in ran.stdout
    assert 'rows 62, 63, where "g" is missing' in ran.stdout
    assert '../"x' in ran.stderr
    found = segments()
    assert [each["status"] for each in found.values()] == ["failed", "done", "done"]
    assert len({path.name.casefold() for path in (OUT / "segments").iterdir()}) == 2

    write_spec("one.yaml", dataset={"path": "data.csv", "filter": 'g == "north"'}, **keys)
    alone = json.loads(bayescli("fit", "one.yaml", "--no-plots", "--json").stdout)
    assert found["north"]["parameters"] == alone["parameters"]
    assert found["north"]["questions"] == {"at5": alone["questions"]["at5"]}
    own = OUT / found["north"]["folder"] / "summary.csv"
    assert own.read_bytes() == Path("outputs/one/summary.csv").read_bytes()
    assert found["North"]["questions"]["mine"][0]["mean"] == pytest.approx(1, abs=1)  # its own row alone
    rows = {(row["segment"], row["name"]): row for row in read_csv(OUT / "segments.csv")}
    assert float(rows["north", "x"]["estimate"]) == alone["parameters"]["x"]["median"]
    assert rows['../"x', ""]["remark"]

    model = OUT / found["north"]["folder"] / "draws.nc"
    assert 'only of rows with g == "north"' in bayescli("predict", model, "data.csv").stderr
    write_data("own.csv", {"g": ["north"], "x": [5]})
    assert not bayescli("predict", model, "own.csv").stderr

    # One segment changes, one goes, and the third stays as it was.
    sampled.clear()
    gone, kept = OUT / found["North"]["folder"], OUT / found["north"]["folder"]
    (gone / "mine.txt").write_text("notes")
    write_data(
        columns=data
        | {"g": np.where(data["g"] == "North", "NORTH", np.where(data["g"] == "north", "north", ""))}
    )
    assert "Reused 1 saved fit" in bayescli(*BY).stdout
    assert len(sampled) == 1
    assert [path.name for path in gone.iterdir()] == ["mine.txt"]
    assert (kept / "draws.nc").exists()


def test_one_segment_is_asked_beside_its_rows(bayescli, sampled):
    data = regions({"a": 30, "b": 30})
    write_data(columns=data)
    write_spec(formula="y ~ scale(x) + arm", questions={"by_arm": "means(arm)"})
    bayescli(*BY, "--seed", 9)
    sampled.clear()
    own, model = ("--segment", "g=b"), OUT / "segments/b/draws.nc"
    asked = json.loads(bayescli("ask", "line.yaml", "means(arm)", *own, "--json").stdout)
    recorded = [float(row["mean"]) for row in read_csv(model.with_name("questions.csv"))]
    assert [cell["mean"] for cell in asked] == pytest.approx(recorded, rel=1e-12)
    predicted = bayescli("predict", "line.yaml", "data.csv", *own).stdout
    assert predicted == bayescli("predict", model, "data.csv").stdout
    for label in "ab":
        bayescli("score", "line.yaml", "data.csv", "--segment", f"g={label}", "--no-plots")
    scored = read_csv("outputs/score/line_b_on_data/pointwise.csv")
    assert [int(row["row"]) for row in scored] == list(range(31, 61))
    assert not sampled

    def refusal(*arguments):
        return bayescli(*arguments, status=2).stderr

    assert "--segment g=LABEL" in refusal("ask", model, "means(arm)")
    assert "--segment COLUMN=LABEL" in refusal("ask", "line.yaml", "sigma")
    assert 'Choose from "a", "b"' in refusal("ask", "line.yaml", "sigma", "--segment", "g=c")
    assert "the fit's outputs" in refusal(
        "ask", "line.yaml", "sigma", *own, "--draws", model.with_name("summary.csv")
    )
    write_data(columns=data | {"y": data["y"] + (data["g"] == "b")})
    assert "out of date\nRun: bayescli fit line.yaml --by g" in refusal("ask", "line.yaml", "sigma", *own)
    bayescli("ask", "line.yaml", "sigma", "--segment", "g=a")


def test_failed_sampling_is_shown_and_gives_status_3(bayescli, monkeypatch):
    fit_model = sampling.fit_model

    def short_for_one(model, settings, **others):
        return fit_model(model, replace(settings, draws=10) if len(model.table) == 20 else settings, **others)

    monkeypatch.setattr(sampling, "fit_model", short_for_one)
    write_data(columns=regions({"a": 30, "b": 20}))
    write_spec(formula="y ~ x")
    ran = bayescli(*BY, status=3)
    assert "b (unreliable)" in ran.stdout
    assert "for g = b: do not rely" in ran.stderr
    assert {row["status"] for row in read_csv(OUT / "segments.csv") if row["segment"] == "a"} == {"done"}


def test_one_wide_interval_does_not_squeeze_a_forest():
    ends, centres = np.array([[1.0, 2, 3, 0], [3, 4, 5, 1000]]), np.array([2.0, 3, 4, 7])
    shown = within_reach(ends, centres)
    assert 7 < shown[1, 3] < 30
    assert np.array_equal(shown[:, :3], ends[:, :3])


@pytest.mark.slow
def test_the_report_on_workers(bayescli):
    write_data(columns=regions({"<b>": 30, "c": 30}))
    write_spec(formula="y ~ scale(x)", questions={"rises": "`scale(x)` > 0"})
    bayescli(*BY[:-1], "--jobs", "2")
    page = (OUT / "report.html").read_text("utf-8")
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert "scale(x) *" in page
    assert "rises *" in page
    assert {path.name for path in (OUT / "plots").iterdir()} == {"answers-1.png", "parameters-1.png"}


@pytest.mark.parametrize(
    ("keys", "by", "message"),
    [
        ({"formula": "y ~ x + (1 | g)"}, "g", "is the same in all the rows"),
        ({"newdata": {"t": {"from": "data", "set": {"g": "a"}}}}, "g", "cannot be changed"),
        ({"formula": "y ~ z"}, "g", '"z"'),
        ({}, "G", 'Did you mean "g"'),
        ({}, "day", "20 labels, and the limit is 10"),
        ({"formula": "y ~ log(-day)"}, "g", "no segment can be fitted; for g = a"),
    ],
)
def test_refusals_write_nothing(bayescli, monkeypatch, keys, by, message):
    monkeypatch.setattr(limits, "SEGMENTS", 10)
    write_data(columns=regions({"a": 10, "b": 10}))
    assert bayescli("fit", write_spec(**keys), "--by", by, status=2).stderr.count(message) == 1
    assert not Path("outputs").exists()


@pytest.fixture
def split(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def parts(data, by="g", **keys):
        write_data(columns=data)
        spec = read_spec(Path(write_spec(**keys)))
        whole = split_dataset(spec.dataset, Located(by))
        return spec, {each.label: whole.dataset_of(each) for each in whole.segments}

    return parts


@pytest.mark.parametrize(
    "labels", [("10", "9", "-0.1"), ("2024-03-01", "2023-12-31 10:30:00"), ("TRUE", "FALSE"), ("a\\'", 'b"')]
)
def test_a_segment_has_the_rows_of_its_condition(split, labels):
    dataset = {"path": "data.csv", "filter": "x > mean(x)", "derive": {"z": "scale(x)"}}
    _, parts = split(regions(dict.fromkeys(labels, 12)), dataset=dataset)
    assert list(parts) == (list(labels) if 'b"' in labels else list(labels[::-1]))
    for part in parts.values():
        filtered = load_dataset(part.spec).table
        assert part.table.source_rows.tolist() == filtered.source_rows.tolist()
        np.testing.assert_array_equal(part.table.columns["z"].numbers, filtered.columns["z"].numbers)


def test_a_derived_label_is_learned_on_all_the_rows(split):
    derive = {"middle": "median(x)", "high": "x > middle", "z": "center(x)"}
    _, parts = split(regions({"a": 20}), "high", dataset={"path": "data.csv", "derive": derive})
    for label, part in parts.items():
        assert part.table.columns["high"].texts() == [label] * 10
        assert part.table.columns["z"].numbers.mean() == pytest.approx(0)


def test_the_file_is_read_once_and_a_dot_leaves_the_column_out(split, monkeypatch):
    reads, read_cells = [], files.read_cells
    monkeypatch.setattr(files, "read_cells", lambda *given: reads.append(given) or read_cells(*given))
    with files.reading_once():
        spec, parts = split(regions({"a": 20, "b": 20}), formula="y ~ . + lag(x, 1, time = day, by = g)")
        assert [len(prepare(spec, dataset=part).model.table) for part in parts.values()] == [19, 19]
    assert len(reads) == 1


@pytest.mark.parametrize(
    ("formula", "marked"),
    [
        ("y ~ x + log(x + 9) + I((day - 3) / 2)", set()),
        ("y ~ 0 + arm + x", set()),
        ("y ~ day + x * arm", {"Intercept", "x", "arm[C]", "x:arm[C]", "slope"}),
        ("y ~ day + scale(x)", {"Intercept", "scale(x)"}),
        ("y ~ day + z", {"Intercept", "z", "at_z"}),
        ("y ~ day + poly(x, 2)", {"Intercept", "poly(x,2)[1]", "poly(x,2)[2]"}),
        ("scale(y) ~ day", {"Intercept", "day", "sigma", "at_z"}),
    ],
)
def test_names_that_differ_in_meaning_are_found(split, formula, marked):
    data = regions({"a": 30, "b": 30})
    data["arm"][(data["g"] == "b") & (data["arm"] == "A")] = "B"
    spec, parts = split(
        data,
        formula=formula,
        dataset={"path": "data.csv", "derive": {"z": "2 * scale(x)"}},
        newdata={"t": {"day": 1, "arm": "B", "z" if "z" in formula else "x": 1}},
        questions={"at_z": "expected(t)"} | ({"slope": "x"} if "x *" in formula else {}),
    )
    meanings = [meanings_of(prepare(spec, dataset=part)) for part in parts.values()]
    assert {name for variable in unlike(meanings) for name in meanings[1][variable].decides} - {"t"} == marked


@pytest.mark.parametrize(
    ("formula", "family", "comparable"),
    [
        ("y ~ day + s(x, k = 4)", "gaussian", {"day", "sigma"}),
        ("y ~ day + t2(x, y2, k = 3)", "gaussian", {"day", "sigma"}),
        ("y ~ day + (arm | site)", "gaussian", {"day", "sigma"}),
        ("y ~ x + fourier(day, period = 7, k = 1)", "gaussian", None),
        ("grade ~ day + cs(arm)", "acat", {"day"}),
        ("time ~ day", "cox", {"day"}),
    ],
)
def test_what_other_terms_and_families_learn_is_found(split, formula, family, comparable):
    data = regions({"a": 60, "b": 60})
    data["arm"][(data["g"] == "b") & (data["arm"] == "A")] = "B"
    day = data["day"]
    data |= {"site": day % 5, "grade": day % 4 + 1, "time": np.exp(data["x"] / 5), "y2": np.sin(day)}
    spec, parts = split(data, formula=formula, family=family)
    prepared = [prepare(spec, dataset=part) for part in parts.values()]
    meanings, model = list(map(meanings_of, prepared)), prepared[1].model
    names = {name for name, is_main in zip(model.names, model.is_main, strict=True) if is_main}
    marked = {name for variable in unlike(meanings) for name in meanings[1][variable].decides}
    assert names - marked == (comparable or names)
