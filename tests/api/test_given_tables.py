"""DataFrames with odd columns, and specs that are written in Python."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dateutil import tz

import bayescli as api
from bayescli.api.specs import stated
from bayescli.dataset.loading import load_dataset
from bayescli.errors import NOWHERE
from bayescli.spec.reader import read_spec
from bayescli.workflow.prepare import prepare

NOON = pd.Series(pd.to_datetime(["2024-01-01 12:00", None, "2024-07-01 12:00"]))
NOONS = ["2024-01-01 12:00:00", None, "2024-07-01 12:00:00"]
TENTHS, TRUTHS = ["0.1", None, "2.5"], ["TRUE", None, "FALSE"]


def objects(*cells):
    return pd.Series(cells, dtype=object)


COLUMNS = {
    "nullable integer": (pd.array([1, None, 3], "Int8"), "number", ["1", None, "3"]),
    "nullable float": (pd.array([0.1, None, 2.5], "Float32"), "number", TENTHS),
    "half precision": (np.array([0.5, np.nan, 2], np.float16), "number", ["0.5", None, "2"]),
    "big endian": (np.array([1, 2, 3], ">i4"), "number", ["1", "2", "3"]),
    "sparse": (pd.arrays.SparseArray([0.1, np.nan, 2.5]), "number", TENTHS),
    "arrow": (pd.array([0.1, None, 2.5], "double[pyarrow]"), "number", TENTHS),
    "decimal": (objects(Decimal("0.1"), Decimal("NaN"), Decimal("2.50")), "number", TENTHS),
    "mixed numbers": (objects(np.float32(0.1), pd.NA, Decimal("2.5")), "number", TENTHS),
    "numbers and their text": (objects("0.1", pd.NaT, 2.5), "number", TENTHS),
    "nullable boolean": (pd.array([True, None, False], "boolean"), "logical", TRUTHS),
    "booleans with a gap": (objects(np.True_, np.nan, False), "logical", TRUTHS),
    "string": (pd.array(["b", None, "NA"], "string"), "label", ["b", None, "NA"]),
    "numpy text": (objects(np.str_("b"), np.nan, "a"), "label", ["b", None, "a"]),
    "categories of numbers": (pd.Categorical([2.0, None, 1.0]), "label", ["2", None, "1"]),
    "categories of truths": (pd.Categorical([True, None, False]), "label", TRUTHS),
    "bins": (pd.cut([1, np.nan, 7], [0, 5, 10]), "label", ["(0, 5]", None, "(5, 10]"]),
    "naive": (NOON, "date", NOONS),
    "zoned": (NOON.dt.tz_localize("Europe/Berlin"), "date", NOONS),
    "local zone": (NOON.dt.tz_localize(tz.tzlocal()), "date", NOONS),
    "two zones": (
        objects(NOON[0].tz_localize("Asia/Tokyo"), None, NOON[2].tz_localize("UTC")),
        "date",
        NOONS,
    ),
    "dates": (
        objects(dt.date(2024, 1, 1), None, dt.date(1, 2, 3)),
        "date",
        ["2024-01-01", None, "0001-02-03"],
    ),
    "periods": (NOON.dt.to_period("Q"), "date", ["2024-01-01", None, "2024-07-01"]),
    "durations": (pd.to_timedelta([0.1, None, 2.5], unit="s"), "number", TENTHS),
    "long codes": (np.array([2**60, 2**60 + 1, 1], np.uint64), "label", [str(2**60), str(2**60 + 1), "1"]),
}


def table_of(data):
    return load_dataset(stated({"formula": "y ~ 1"}, data).spec.dataset).table


@pytest.mark.parametrize(("cells", "kind", "texts"), COLUMNS.values(), ids=COLUMNS)
def test_a_column_means_what_it_shows(cells, kind, texts):
    value = table_of(pd.DataFrame({"y": [1, 5, 2], "odd": cells})).column("odd", NOWHERE)
    assert (value.kind, value.texts()) == (kind, texts)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([1.0, np.inf, 2.0], "infinite|finite"),
        (objects(Decimal(1), Decimal("Infinity"), Decimal(2)), "infinite|finite"),
        (objects([1], [2], [3]), "not plain values"),
        ([1j, 2j, 3j], "not plain values"),
        (objects(1, "oops", 2.5), "oops"),
    ],
)
def test_a_bad_column_is_an_error_only_if_it_is_used(cells, words):
    table = table_of(pd.DataFrame({"y": [1, 5, 2], "odd": cells}))
    assert table.column("y", NOWHERE).numbers.tolist() == [1, 5, 2]
    with pytest.raises(api.UserError, match=words):
        table.column("odd", NOWHERE)


def test_categories_keep_their_order_and_lose_those_that_are_unused():
    size = pd.Categorical(["L", "S", "M"], ["XS", "S", "M", "L"], ordered=True)
    assert table_of({"y": [1, 5, 2], "size": size}).columns["size"].levels == ("S", "M", "L")


def test_names_and_indexes():
    numbers = [[1, 5, 3], [9, 2, 7]]
    repeated = table_of(pd.DataFrame(numbers, columns=[2020, "x", "x"]))
    assert list(repeated.columns) == ["2020", "x_2", "x_3"]
    with pytest.raises(api.UserError, match='2 columns named "x"'):
        repeated.column("x", NOWHERE)
    columns = pd.MultiIndex.from_tuples([("y", ""), ("x", "mean"), ("x", "sd")])
    index = pd.MultiIndex.from_tuples([("a", 1), ("a", 1)], names=["site", None])
    assert list(table_of(pd.DataFrame(numbers, index, columns)).columns) == ["site", "y", "x mean", "x sd"]
    assert list(table_of(pd.DataFrame({"y": [3, 1]}).set_index("y", drop=False)).columns) == ["y"]


def test_other_kinds_of_table():
    columns = {"y": [1.5, 5, 2], "g": ["b", "a", "b"]}
    for data in (
        pa.table(columns),
        pa.record_batch(columns),
        columns,
        pd.DataFrame(columns).to_dict("records"),
    ):
        assert {name: own.texts() for name, own in table_of(data).columns.items()} == {
            "y": ["1.5", "5", "2"],
            "g": ["b", "a", "b"],
        }
    for data in (np.ones((3, 2)), pd.Series([1, 2]), {"y": [1, 2], "x": [1]}, pd.DataFrame(), {"y": []}):
        with pytest.raises(api.UserError):
            table_of(data)


def test_the_fit_and_the_callers_frame_share_nothing(frame):
    before = frame.copy(deep=True)
    fit = api.fit({"formula": "y ~ x"}, frame)
    pd.testing.assert_frame_equal(frame, before)
    frame.iloc[:, [0, 2]] = 0.0
    frame.index.name = "changed"
    fitted = fit.fitted()
    pd.testing.assert_series_equal(fitted["outcome"], before.y, check_names=False)
    assert fitted.index.name is None
    fitted.iloc[:, :] = 0.0
    assert fit.fitted()["outcome"].equals(before.y)


def test_a_dict_is_the_spec_that_its_yaml_is(tmp_path):
    spec = {
        "dataset": {"path": Path("a.csv"), "recode": {"x": {np.int64(99): None}}},
        "formula": np.str_("y ~ x"),
        "newdata": {"some": {"x": np.array([0.1, np.nan], np.float32), "day": np.datetime64("2024-05-01")}},
        "sampling": {"seed": np.uint8(7)},
        "report": {"exponentiate": np.False_, "quantiles": (0.1, np.float64(0.9))},
    }
    (path := tmp_path / "spec.yaml").write_text(
        "dataset: {path: a.csv, recode: {x: {99: null}}}\nformula: y ~ x\n"
        "newdata: {some: {x: [0.1, null], day: 2024-05-01}}\nsampling: {seed: 7}\n"
        "report: {exponentiate: false, quantiles: [0.1, 0.9]}"
    )
    assert stated(spec, None).spec.merged == read_spec(path).merged
    heir = stated({"extends": path, "family": "student"}, {"y": [1, 2]}, draws=50).spec
    assert (heir.sampling.seed, heir.sampling.draws, heir.dataset.source.path) == (7, 50, None)
    assert heir.dataset.recode


def test_a_table_may_stand_wherever_a_file_may(frame):
    related = pd.DataFrame([[1, 0.5], [0.5, 1]], index=["b", "a"], columns=["b", "a"])
    spec = {
        "dataset": {
            "path": frame,
            "join": {"path": pd.DataFrame({"arm": ["a", "b"], "z": [3, 8]}), "by": "arm"},
        },
        "formula": "y ~ x + z + (1 | gr(arm, cov = A))",
        "matrices": {"A": related},
        "newdata": {"first": frame[:2]},
    }
    prepared = prepare(stated(spec, None).spec)
    assert prepared.model.table.columns["z"].numbers[:2].tolist() == [3, 8]
    assert prepared.matrices["A"].values[0, 1] == 0.5
    assert [len(each) for each in prepared.newdata_files] == [2]


LOOP = {}
LOOP["again"] = LOOP


@pytest.mark.parametrize(
    ("keys", "start"),
    [
        ({"sampling": {"draws": -1}}, "sampling.draws: expected a whole number"),
        ({"sampling": {"sed": 1}}, 'sampling: unknown key "sed"'),
        ({"priors": {"x": object()}}, "priors.x: a value of the type object"),
        ({"priors": {None: "normal(0, 1)"}}, "priors: a key must be a name"),
        ({"dataset": {"levels": {"arm": {"a", "b"}}}}, "dataset.levels.arm: a value of the type set"),
        ({"dataset": {"recode": {"x": {1: 2, "1": 3}}}}, 'dataset.recode.x: the key "1" is repeated'),
        ({"title": pd.DataFrame()}, "title: a DataFrame cannot stand here"),
        ({"title": "a\ud800"}, "title: this is not valid Unicode"),
        ({"priors": LOOP}, "priors.again.again"),
        ({"formula": "y ~ xx"}, 'formula: no column "xx" in the data'),
    ],
)
def test_a_mistake_in_a_dict_names_its_key(frame, keys, start):
    with pytest.raises(api.UserError) as raised:
        api.fit({"formula": "y ~ x", **keys}, frame)
    assert str(raised.value).startswith(start)
