"""New rows for a spec that changes a column in place: raw values are never passed off as final ones."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from bayescli.commands.app import app
from bayescli.dataset.held_out import read_held_out
from bayescli.dataset.loading import load_dataset
from bayescli.dataset.newdata import build_cases, cases_from_file
from bayescli.errors import NOWHERE, UserError
from bayescli.spec.reader import read_spec
from bayescli.spec.tables import Source
from bayescli.workflow import predict, predict_file
from bayescli.workflow.stored.standalone import StoredDataset
from projects import write_data, write_spec

RNG = np.random.default_rng(3)
DATA = pd.DataFrame(
    {
        "x": RNG.uniform(20, 90, 60).round(2),
        "item": np.tile([1, 2, 3, 4, 5], 12),
        "size": RNG.uniform(1, 2, 60).round(2),
        "shop": np.tile(["n", "s"], 30),
        "y": RNG.uniform(100, 200, 60).round(2),
    }
)
ITEM_REVERSED = {"item": {1: 5, 2: 4, 4: 2, 5: 1}}


def spec_with(folder, steps, **keys):
    DATA.to_csv(folder / "data.csv", index=False)
    return write_spec(
        folder / "m.yaml", dataset={"path": "data.csv", **steps}, **{"formula": "y ~ x", **keys}
    )


@pytest.mark.parametrize(
    ("steps", "name", "raw", "final"),
    [
        ({"derive": {"x": "log(x)"}}, "x", [50], [3.9, 5.5]),
        ({"derive": {"x": "scale(x)"}}, "x", [30, 50], [-3, 0, 3]),
        ({"derive": {"x": "x - 50"}}, "x", [25, 45, 50, 55, 58], [-20, 45]),
        ({"derive": {"x": "x / size"}}, "x", [100, 105, 110, 115], [20, 30]),
        ({"derive": {"x": "pmin(x, 80)"}}, "x", [30] * 20 + [81], [30, 80]),
        ({"derive": {"x": "ifelse(x > 80, NA, x)"}}, "x", [30] * 20 + [85], [30, 70]),
        ({"recode": {"item": {3: 2}}}, "item", [1, 3], [1, 2, 4]),
        ({"derive": {"item": "factor(item - 1)"}}, "item", [1, 5], [0, 4]),
    ],
)
def test_plainly_raw_values_are_refused_and_final_ones_stay(tmp_path, steps, name, raw, final):
    dataset = load_dataset(read_spec(spec_with(tmp_path, steps)).dataset)

    def read(values, holds=None):
        write_data(tmp_path / "new.csv", {name: values, "size": [1.5] * len(values)})
        cases = cases_from_file(Source(NOWHERE, tmp_path / "new.csv"), dataset, holds=holds)
        return [float(text) for text in cases.table.column(name, NOWHERE).texts()]

    with pytest.raises(UserError, match="--holds raw"):
        read(raw)
    assert (read(final), read(raw, "final")) == (final, raw)


@pytest.mark.parametrize("is_alone", [False, True])
def test_many_rows_show_by_their_spread_what_their_range_cannot(tmp_path, is_alone):
    rng = np.random.default_rng(0)
    spec = spec_with(tmp_path, {"derive": {"x": "x * 2.54"}})
    DATA.assign(x=rng.exponential(size=60)).to_csv(tmp_path / "data.csv", index=False)
    dataset, raw = load_dataset(read_spec(spec).dataset), rng.exponential(size=300)
    dataset = StoredDataset.of(dataset, ["x"], []).dataset() if is_alone else dataset
    for values, faults in ((raw, {"x"}), (raw * 2.54, set())):
        write_data(tmp_path / "new.csv", {"x": values})
        table = cases_from_file(Source(NOWHERE, tmp_path / "new.csv"), dataset).table
        assert (set(table.faults), table.notes) == (faults, ())


def test_held_out_rows_need_not_have_a_label_that_the_filter_names(tmp_path):
    dataset = load_dataset(read_spec(spec_with(tmp_path, {"filter": "shop != 's'"})).dataset)
    dataset = StoredDataset.of(dataset, ["x"], []).dataset()
    DATA[::2].to_csv(tmp_path / "test.csv", index=False)
    assert len(read_held_out(Source(NOWHERE, tmp_path / "test.csv"), dataset, filtered=True)[0]) == 30


def test_a_written_table_is_refused_only_if_all_of_it_looks_raw(tmp_path):
    tables = {
        "raw": {"x": [40, 60]},
        "wide": {"grid": {"x": [4, 40]}},
        "meant": {"rows": {"x": [40, 60]}, "holds": "final"},
        "file": {"file": "new.csv", "holds": "raw"},
    }
    write_data(tmp_path / "new.csv", {"x": [40, 60]})
    spec = read_spec(spec_with(tmp_path, {"derive": {"x": "log(x)"}}, newdata=tables))
    cases = build_cases(spec.newdata, dataset := load_dataset(spec.dataset), dataset.table)
    with pytest.raises(UserError, match="runs from 40 to 60, and the final values from 3"):
        cases["raw"].table.column("x", NOWHERE)
    found = [cases[name].table.column("x", NOWHERE).numbers for name in ("wide", "meant", "file")]
    np.testing.assert_allclose(found, [[4, 40], [40, 60], np.log([40, 60])])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    write_data(folder / "shops.csv", {"shop": ["n"], "area": [3]})
    steps = {
        "join": {"path": "shops.csv", "by": "shop"},
        "recode": {**ITEM_REVERSED, "area": {"NA": 0}},
        "derive": {"x": "log(x / size)", "y": "y / 100"},
    }
    spec = spec_with(folder, steps, formula="y ~ x + item + area", sampling={"chains": 2, "draws": 400})
    assert CliRunner().invoke(app, ["fit", str(spec), "--no-plots", "--out", str(folder)]).exit_code == 0
    return folder / "m/draws.nc"


RAW = DATA[:20].assign(area=3)
FINAL = RAW.assign(x=np.log(RAW.x / RAW["size"]), item=6 - RAW.item, y=RAW.y / 100)


@pytest.mark.parametrize("in_batches", [False, True])
def test_raw_rows_get_the_predictions_of_their_final_values(bayescli, model, monkeypatch, in_batches):
    RAW.to_csv("raw.csv", index=False)
    FINAL.to_csv("final.csv", index=False)
    if in_batches:
        for module in (predict, predict_file):
            monkeypatch.setattr(module, "ROWS_AT_ONCE", 8)
        monkeypatch.setattr(predict_file, "_LONG_FILE_BYTES", 0)
    refused = bayescli("predict", model, "raw.csv", status=2)
    assert 'changes "x", and raw.csv seems to hold it as it was before' in refused.stderr
    if in_batches:
        monkeypatch.setattr(predict_file, "_whole", None)
    runs = bayescli("predict", model, "raw.csv", "--holds", "raw"), bayescli("predict", model, "final.csv")
    found, wanted = (pd.read_csv(io.StringIO(run.stdout)) for run in runs)
    np.testing.assert_allclose(found.iloc[:, -6:], wanted.iloc[:, -6:])
    assert (list(found.x), runs[1].stderr) == (list(RAW.x), "")


def test_values_that_could_be_either_get_a_note(bayescli, model):
    FINAL[["x", "item", "area"]].to_csv("new.csv", index=False)
    assert 'The spec changes "item"' in bayescli("predict", model, "new.csv").stderr
    assert not bayescli("predict", model, "new.csv", "--holds", "final").stderr


@pytest.mark.parametrize(
    ("absent", "problem"), [("size", 'cannot derive "x"'), ("area", '"area" is joined from shops.csv')]
)
def test_a_step_that_cannot_be_taken_is_not_skipped_in_a_score(bayescli, model, absent, problem):
    RAW.drop(columns=absent).to_csv("test.csv", index=False)
    assert problem in bayescli("score", model, Path("test.csv"), "--no-plots", status=2).stderr
