import pandas as pd
import pytest

from bayescli import limits
from bayescli.dataset.files import read_as_written
from bayescli.dataset.held_out import read_held_out
from bayescli.errors import NOWHERE, UserError
from bayescli.spec.tables import Source

WIDE = "id,arm,w10,w2,w3\n1,a,1.5,2,\n2,b,4,5,6\n3,a,7,NA,9.25\n"
LONGER = "longer: {columns: [w2, w3, w10], names: week, values: score}"


@pytest.fixture
def long(folder, load):
    def dataset(content=WIDE, steps="", longer=LONGER):
        (folder / "wide.csv").write_text(content)
        return load(f"{longer}, {steps}", "wide.csv")

    return dataset


def test_it_gives_what_pandas_melts(long, cells, folder):
    table = long().table
    melted = pd.read_csv(folder / "wide.csv").melt(["id", "arm"], ["w2", "w3", "w10"], "week", "score")
    melted = melted.sort_values("id", kind="stable").astype(object)
    assert {name: cells(table, name) for name in table.columns} == {
        name: [None if cell != cell else cell for cell in column] for name, column in melted.items()
    }
    assert table.columns["week"].levels == ("w2", "w3", "w10")
    assert len(set(table.source_rows)) == 9


def test_the_later_steps_see_the_long_table(long, cells, folder):
    (folder / "weeks.csv").write_text("week,day\nw2,14\nw3,21\nw10,70\n")
    steps = "join: {path: weeks.csv, by: week}, filter: 'score > 4', derive: {rate: score / day}"
    assert cells(long(steps=steps).table, "rate") == [5 / 14, 6 / 21, 9.25 / 21, 7 / 70]


def test_written_rows_and_the_default_names(spec_with, cells):
    from bayescli.dataset.loading import load_dataset

    table = load_dataset(spec_with("{rows: {a: [1, 2], b: [3, 4]}, longer: {columns: [a, b]}}").dataset).table
    assert (cells(table, "name"), cells(table, "value")) == (["a", "b", "a", "b"], [1, 3, 2, 4])


def test_messages_name_the_cell_of_the_file(long, cells):
    with pytest.raises(UserError, match=r"-999 in row 2 \(w3\)"):
        cells(long(WIDE.replace(",6", ",-999")).table, "score")
    with pytest.raises(UserError, match=r'column "w3" of wide.csv has "n/a" in row 2,'):
        cells(long(WIDE.replace(",6", ",n/a")).table, "score")


@pytest.mark.parametrize("step", ["recode: {score: {n/a: null}}", "filter: id != 2"])
def test_a_stray_cell_is_mended_in_the_long_column(long, cells, step):
    table = long(WIDE.replace(",6", ",n/a").replace("1.5", "1.234"), step).table
    assert cells(table, "score")[:3] == [2, None, 1.234]


def test_columns_of_different_kinds_are_not_mixed_silently(long, cells):
    mixed = "id,w2,w3,w10\n1,1,low,\n2,2,high,\n3,2,low,\n"
    with pytest.raises(UserError, match='numbers in "w2" and labels in "w3"'):
        cells(long(mixed).table, "score")
    assert cells(long(mixed, "derive: {score: factor(score)}").table, "score")[:3] == ["1", "low", None]


def test_labels_keep_their_meaning_whatever_each_column_has(long, cells):
    table = long("id,w2,w3,w10\n1,y,x,\n2,z,y,\n3,z,x,\n").table
    assert cells(table, "score") == ["y", "x", None, "z", "y", None, "z", "x", None]
    assert table.columns["score"].levels == ("x", "y", "z")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("columns: [w2, w4]", 'no column "w4"'),
        ("columns: [w2, w2]", 'the column "w2" is listed twice'),
        ("columns: [w2], names: arm", 'has a column "arm" already'),
        ("columns: [w2], names: v, values: v", 'are both "v"'),
        ("columns: [w2, w3, w10]", "would have 9 rows"),
    ],
)
def test_refusals(long, monkeypatch, keys, message):
    monkeypatch.setattr(limits, "DATA_ROWS", 8)
    with pytest.raises(UserError, match=message):
        long(longer=f"longer: {{{keys}}}")


@pytest.mark.parametrize("content", ["id,w10,w3\n7,1,2\n", "id,week,score\n7,w3,2\n7,w10,1\n"])
def test_held_out_rows_may_be_wide_or_long(long, folder, cells, content):
    (folder / "new.csv").write_text(content)
    table, count = read_held_out(Source(NOWHERE, folder / "new.csv"), long(), True)
    assert (count, cells(table, "week"), cells(table, "score")) == (2, ["w3", "w10"], [2, 1])


def test_rows_are_echoed_from_the_wide_file(long):
    dataset = long(steps="filter: score > 6")
    written = dict(read_as_written(dataset.spec.source, dataset.table))
    assert (written["id"], written["column"]) == (["3", "3"], ["w3", "w10"])
