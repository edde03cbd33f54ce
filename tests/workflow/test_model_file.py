"""A saved fit on its own: what it answers, what it holds, and what is said of a file that is no good."""

import json
import shutil
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

from bayescli.commands.app import app
from bayescli.errors import UserError
from bayescli.outputs import draws_file
from bayescli.workflow.stored import model_file, record_names
from bayescli.workflow.stored.records import Unpacker
from projects import read_csv, read_json, write_data, write_spec

STORED = Path(__file__).with_name("stored")
DAYS = np.datetime64("2024-01-01") + np.arange(80) // 4
RNG = np.random.default_rng(5)
DATA = {
    "who": [f"Person {number}" for number in range(80)],
    "day": DAYS.astype(str),
    "shop": np.tile(["n", "e", "s", "w"], 20),
    "arm": RNG.choice(["A", "B", "ctl"], 80),
    "x": RNG.uniform(1, 9, 80).round(5),
    "price": RNG.uniform(1, 9, 80).round(5),
    "y": RNG.normal(50, 3, 80).round(5),
}
SPEC = {
    "dataset": {
        "path": "data.csv",
        "join": {"path": "shops.csv", "by": "shop"},
        "recode": {"arm": {"ctl": "control"}},
        "derive": {"price": "log(price)", "z": "scale(x)", "before": "lag(y, 1, time = day, by = shop)"},
        "levels": {"arm": ["control", "A", "B"]},
    },
    "formula": "y ~ z + price + arm + before + area + weekday(day) + (1 | shop)",
    "newdata": {
        "made": {
            "grid": {
                "arm": "all",
                "x": [2],
                "price": [1],
                "before": [50],
                "area": [3],
                "day": ["2024-02-01"],
            },
            "groups": "average",
        },
        "cheap": {"from": "data", "set": {"price": 0}},
        "listed": {"file": "new.csv"},
    },
    "questions": {"first": "expected(made)", "all": "mean(expected(cheap))"},
    "sampling": {"chains": 2, "draws": 300},
}
NEW = {"shop": ["n", "e"], "day": ["2024-03-01"] * 2, "arm": ["ctl", "A"], "x": [2, 3], "price": [1, 2]}
COMPLETE = NEW | {"before": [49, 51], "area": [1.5, 2.5]}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secret_folder")
    write_data(folder / "data.csv", DATA)
    write_data(
        folder / "shops.csv", {"shop": [*"nesw"], "area": [1.5, 2.5, 3.71717, 4.5], "owner": ["Ms Quill"] * 4}
    )
    write_data(folder / "new.csv", COMPLETE)
    arguments = [
        "fit",
        str(write_spec(folder / "m.yaml", **SPEC)),
        "--no-plots",
        "--out",
        str(folder / "outputs"),
    ]
    assert (result := CliRunner().invoke(app, arguments)).exit_code in (0, 3), result.output
    return folder


@pytest.fixture
def both(bayescli, project):
    """Runs a command on a copy of the file alone, and beside the spec."""
    shutil.copy(project / "outputs/m/draws.nc", "m.nc")

    def run(command, *arguments):
        beside = [project / "m.yaml", *arguments, "--out", project / "outputs"]
        return bayescli(command, "m.nc", *arguments, status=None), bayescli(command, *beside, status=None)

    return run


@pytest.mark.parametrize(
    "question", ["first", "contrast(predicted(made), arm)", "slope(made, x)", "`sd(Intercept|shop)` > 1"]
)
def test_questions_of_made_up_cases_get_the_same_answers(both, question):
    alone, beside = (json.loads(ran.stdout) for ran in both("ask", question, "--json"))
    for key in ("labels", "mean", "lower"):
        for found, wanted in zip(alone, beside, strict=True):
            assert found[key] == pytest.approx(wanted[key], abs=1e-7)


@pytest.mark.parametrize(
    "question", ["all", "means(arm)", "icc()", "mean(data$x)", "expected(data)", "expected(listed)"]
)
def test_a_question_that_needs_the_rows_says_so_and_is_answered_beside_them(both, question):
    alone, beside = both("ask", question)
    assert alone.status == 2 and "a saved fit does not hold" in alone.stderr and beside.status != 2


def test_new_rows_go_through_the_same_steps(both):
    write_data("new.csv", COMPLETE | {"y": [50, 52]})
    alone, beside = both("predict", "new.csv")
    assert alone.status != 2 and alone.stdout == beside.stdout and len(alone.stdout.splitlines()) == 3
    write_data("final.csv", COMPLETE | {"y": [50, 52], "arm": ["control", "A"]})
    assert both("predict", "final.csv")[0].stdout == alone.stdout.replace("ctl", "control")
    write_data("code.csv", COMPLETE | {"x": [2, -999]})
    assert all("code for a missing value" in ran.stderr for ran in both("predict", "code.csv"))


def test_a_joined_table_or_the_past_of_a_lag_is_missed_only_where_it_is_needed(both):
    write_data("new.csv", NEW | {"before": [49, 51]})
    alone, beside = both("predict", "new.csv")
    assert '"area" is joined from shops.csv' in alone.stderr and (alone.status, beside.status != 2) == (
        2,
        True,
    )
    days = {"shop": ["n", "n"], "day": ["2024-01-21", "2024-01-22"], "area": [1.5] * 2, "y": [50, 52]}
    write_data("next.csv", NEW | days)
    alone, beside = both("predict", "next.csv")
    assert alone.status == 2 and "the earlier time of row 1 in next.csv needs the rows" in alone.stderr
    first, second = both("predict", "next.csv", "--missing", "keep")[0].stdout.splitlines()[1:]
    assert first.endswith(",,,,,,")
    np.testing.assert_allclose(
        *(np.array(x.split(",")[-6:], float) for x in (second, beside.stdout.split()[2]))
    )


def test_held_out_rows_get_the_same_score(both):
    write_data(
        "test.csv",
        NEW | {"area": [1.5, 2.5], "day": ["2024-03-01", "2024-03-02"], "shop": ["n"] * 2, "y": [50, 52]},
    )
    alone, beside = (json.loads(ran.stdout) for ran in both("score", "test.csv", "--json", "--no-plots"))
    assert alone["elpd"] == beside["elpd"] and alone["rows"]["scored"] == 1


def test_the_file_holds_no_cell_and_no_path(project):
    content = (project / "outputs/m/draws.nc").read_bytes()
    for text in ("Person", "Quill", "secret_folder", "2024-01-07"):
        assert text.encode() not in content
    for column in (DATA["x"], DATA["price"], np.log(DATA["price"]), DATA["y"]):
        inner = np.sort(column)[1:-1]
        assert not any(x.tobytes() in content or f'"{x}"'.encode() in content for x in inner)


def test_rows_written_in_the_spec_stay_out_and_its_own_file_is_known_again(bayescli):
    columns = {name: DATA[name][:30].tolist() for name in ("x", "y")}
    keys = {"formula": "y ~ x", "sampling": {"chains": 1, "draws": 20}}
    bayescli("fit", write_spec(dataset={"rows": columns}, **keys), "--no-plots", status=None)
    assert not any(str(x).encode() in Path("outputs/line/draws.nc").read_bytes() for x in columns["y"])
    write_data(columns=columns)
    write_spec(dataset={"path": "data.csv", "derive": {"x": "log(x)"}}, **keys)
    bayescli("fit", "line.yaml", "--no-plots", status=None)
    alone, beside = (
        bayescli("predict", x, "data.csv", status=3) for x in ("outputs/line/draws.nc", "line.yaml")
    )
    assert alone.stdout == beside.stdout


def test_a_series_is_forecast_only_beside_its_rows_but_a_new_one_anywhere(bayescli):
    write_data(columns=DATA)
    write_spec(formula="y ~ x + ar(day, gr = shop)", sampling={"chains": 1, "draws": 20})
    bayescli("fit", "line.yaml", "--no-plots", status=3)
    write_data("old.csv", NEW)
    assert "needs the rows" in bayescli("predict", "outputs/line/draws.nc", "old.csv", status=2).stderr
    write_data("new.csv", NEW | {"shop": ["far"] * 2, "day": ["2024-03-01", "2024-03-02"], "y": [55, np.nan]})
    alone, beside = (
        bayescli("predict", x, "new.csv", status=3) for x in ("outputs/line/draws.nc", "line.yaml")
    )
    assert alone.stdout == beside.stdout


def test_an_opened_fit_saves_again_whatever_the_size_of_the_pieces(project, tmp_path, monkeypatch):
    first = model_file.open_fit(project / "outputs/m/draws.nc")
    blocks = first.fits[0].posterior.blocks
    blocks["r_1"] = blocks["r_1"].astype(np.float32)
    monkeypatch.setattr(draws_file, "_VALUES_AT_ONCE", 3 * 600)
    model_file.save_fit(first, tmp_path / "again.nc")
    again = model_file.open_fit(tmp_path / "again.nc").fits[0]
    np.testing.assert_equal(dict(again.posterior.blocks), blocks)
    assert again.posterior.blocks["r_1"].dtype == np.float32 and again.attempts == first.fits[0].attempts


def test_a_file_that_is_no_good_gets_one_error(bayescli, project, monkeypatch):
    def error():
        return bayescli("ask", "m.nc", "sigma", status=2).stderr

    content = (project / "outputs/m/draws.nc").read_bytes()
    assert "cannot read" in error()
    for start in (b"", b"formula: y ~ x", b"CDF\x01"):
        Path("m.nc").write_bytes(start)
        assert "not a fit that bayescli saved" in error()
    with h5py.File("m.nc", "w") as file:
        file["posterior/sigma"] = np.ones((2, 10))
    assert "not a fit that bayescli saved" in error()
    for size in (9, 2000, len(content) - 1):
        Path("m.nc").write_bytes(content[:size])
        assert "damaged or cut short" in error()
    for name in ("posterior/sigma", "posterior/Intercept|shop", "saved_fit/numbers", "saved_fit/index"):
        with h5py.File(project / "outputs/m/draws.nc") as file:
            place = file[name].id.get_offset() + 100
        Path("m.nc").write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        assert "damaged or cut short" in error()
    shutil.copy(STORED / "format_1/curve/draws.nc", "m.nc")
    assert "opens only beside its spec and data" in error()
    Path("m.nc").write_bytes(content.replace(b'{"format": 2', b'{"format": 3'))
    assert "has format 3" in error()


@pytest.mark.parametrize(
    "entries",
    [
        [["pathlib.Path", {}]],
        [["family __init__", {}]],
        [["Located", {"text": "a", "stranger": 1}]],
        [["family gaussian", {"draw": 1}]],
        [["Located", {"text": {"at": 0}}]],
        [["Located", {"text": json.loads("[" * 30 + "]" * 30)}]],
        [["Located", {"text": ""}], *(["Located", {"text": {"at": n}}] for n in range(600))],
        [["Located", {"text": ""}], *(["Located", {"text": [{"at": n}] * 2}] for n in range(40))],
        [["array", [0, [10**12], "float64", "C"]]],
        [["array", [0, [1], "object", "C"]]],
    ],
)
def test_only_our_own_records_of_a_bounded_size_are_built(entries):
    with pytest.raises((LookupError, ValueError)):
        Unpacker(entries, np.zeros(3))


def test_every_record_that_a_release_stored_can_still_be_built():
    """Add new records to records.json, and never change one: see record_names.py."""
    stored = read_json(STORED / "format_2/records.json")
    assert stored.keys() == record_names.CLASSES.keys()
    for name, then in stored.items():
        if is_dataclass(kind := record_names.class_named(name)):
            now = {record_names.RENAMED_FIELDS.get(name, {}).get(key, key) for key in then.split()}
            needed = {f.name for f in fields(kind) if f.default is MISSING and f.default_factory is MISSING}
            assert needed <= now <= {field.name for field in fields(kind)}, name


def test_a_stored_file_gives_its_recorded_answer_alone(bayescli):
    shutil.copy(STORED / "format_2/imputed/draws.nc", "m.nc")
    [recorded] = read_json(STORED / "format_2/imputed/results.json")["questions"]["answer"]
    bayescli("ask", "m.nc", "answer", "--draws", "draws.csv", status=3)
    lines = read_csv("draws.csv")
    assert [(x["chain"], x["draw"], x["sex"]) for x in lines[49:51]] == [("1", "50", "f"), ("2", "1", "f")]
    assert len(lines) == 200
    mean = np.mean([float(line["value"]) for line in lines])
    assert mean == pytest.approx(recorded["mean"], abs=recorded["mcse_mean"] / 3)
    with pytest.raises(UserError, match="needs the rows"):
        model_file.open_fit(Path("m.nc")).require_rows("this")


def test_draws_come_with_their_labels(both):
    import pyarrow.parquet as pq

    answer = json.loads(both("ask", "first", "--json", "--draws", "draws.parquet")[0].stdout)
    table = pq.read_table("draws.parquet").to_pandas()
    means = table.groupby("arm", sort=False)["value"].mean()
    assert means.to_dict() == pytest.approx({row["labels"]["arm"]: row["mean"] for row in answer})
    assert len(table) == 3 * 600 and table["day"].dt.month.eq(2).all()


def test_answers_too_long_to_write_are_refused_before_sampling(bayescli, sampled):
    grid = {"grid": {"x": {"from": 0, "to": 1, "points": 1000}, "arm": "all"}, "repeat": 101}
    write_spec(newdata={"many": grid}, questions={"q": "expected(many)"})
    assert "202,000 values, above the limit" in bayescli("fit", "line.yaml", status=2).stderr and not sampled


def test_a_surface_leaves_its_points_out_of_the_file_and_predicts_beside_them(bayescli):
    write_data("data.csv", DATA)
    formula, cases = "y ~ s(x, price, k = 5)", {"new": {"x": 2, "price": 3}}
    write_spec("m.yaml", formula=formula, newdata=cases, sampling={"chains": 2, "draws": 100})
    assert bayescli("fit", "m.yaml", "--no-plots", status=None).status in (0, 3)
    with draws_file.opened(path := Path("outputs/m/draws.nc")) as file:
        numbers = file.numbers()
    spread = max(DATA["x"].std(), DATA["price"].std())
    assert np.isclose((DATA["x"] - DATA["x"].mean())[:, None] / spread, numbers, rtol=1e-9).sum() == 0
    assert "a surface s(x, z) needs the rows" in bayescli("ask", path, "expected(new)", status=2).stderr
    for asked in ((path, "sigma"), ("m.yaml", "expected(new)")):
        assert "median" in bayescli("ask", *asked, "--json", status=None).stdout
