from datetime import date
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata

from bayescli.errors import UserError

FRAME = pd.DataFrame({"size": [0.1, None, -3.0], "n": [1, 2, 3], "mood": ["None", "Zoë", "None"]})
WRITERS = {
    "parquet": FRAME.to_parquet,
    "feather": FRAME.to_feather,
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "xlsx": lambda path: FRAME.to_excel(path, index=False),
    "dta": lambda path: FRAME.to_stata(path, write_index=False, version=118),
    "sav": lambda path: pyreadstat.write_sav(FRAME, path),
    "zsav": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "xpt": lambda path: pyreadstat.write_xport(FRAME, path),
    "rds": lambda path: rdata.write_rds(path, FRAME.astype({"mood": object})),
    "rda": lambda path: rdata.write_rda(path, {"frame": FRAME.astype({"mood": object})}),
}
FROM_R = Path(__file__).with_name("from_r.rda")


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_data(load, cells, suffix):
    WRITERS[suffix](f"data.{suffix}")
    FRAME.to_csv("data.csv", index=False)
    dataset = load(path=f"data.{suffix}")
    assert cells(dataset.table, "size") == [0.1, None, -3]
    assert cells(dataset.table, "mood") == ["None", "Zoë", "None"]
    assert dataset.fingerprint == load(path="data.csv").fingerprint


@pytest.mark.parametrize("suffix", [*WRITERS, "sas7bdat", "por"])
def test_a_file_that_is_not_what_its_name_says(read, suffix):
    with pytest.raises(UserError, match="cannot read"):
        read("a,b\n1,2\n", f"data.{suffix}")


def test_what_r_saves(read, cells):
    table = read(FROM_R.read_bytes(), "data.rda", object="kinds")
    assert {name: cells(table, name) for name in table.columns} == {
        "rownames": ["a", "b", "c"],
        "count": [1, 2, 3],
        "size": [0.1, None, None],
        "flag": ["TRUE", None, "FALSE"],
        "word": ["None", None, "Zoë"],
        "digits": ["10", "9", "10"],
        "dose": ["low", "high", None],
        "day": ["2024-02-29", None, "1969-12-31"],
        "moment": ["2024-03-01 12:00:00"] * 3,
        "vote": ["No", "Yes", "No"],
    }
    assert table.columns["dose"].levels == ("low", "mid", "high")
    assert table.columns["digits"].levels == ("9", "10")
    assert '"nested"' in table.notes[0]


def test_one_of_several_data_frames_must_be_named(read):
    with pytest.raises(UserError, match='several data frames: "kinds", "other"'):
        read(FROM_R.read_bytes(), "data.rda")
    with pytest.raises(UserError, match='Did you mean "kinds"'):
        read(name="data.rda", object="kind")


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels(load, cells, suffix):
    frame = pd.DataFrame({"vote": [5, 1, 9], "age": [30, 99, 41], "day": [date(2024, 2, 29)] * 3})
    labels = {"vote": {1: "Yes", 5: "No", 9: "Refused"}, "age": {99: "Refused"}}
    getattr(pyreadstat, f"write_{suffix}")(frame, f"data.{suffix}", variable_value_labels=labels)
    dataset = load(path=f"data.{suffix}")
    assert dataset.table.columns["vote"].levels == ("Yes", "No", "Refused")
    assert cells(dataset.table, "age") == [30, 99, 41]
    assert cells(dataset.table, "day") == ["2024-02-29"] * 3
    assert "99 = Refused" in dataset.notes_on(["age"])[0]
    assert not dataset.notes_on(["vote"])
    table = load("na: [9, 99], derive: {code: as.numeric(vote)}", f"data.{suffix}").table
    assert cells(table, "vote") == ["No", "Yes", None]
    assert cells(table, "code") == [5, 1, None]
    assert cells(table, "age") == [30, None, 41]


def test_sas_labels_come_from_the_catalogue_beside_the_file(read, cells, folder, monkeypatch):
    """Only SAS writes these files, so pyreadstat's answers are stood in for."""
    about = SimpleNamespace(value_labels={}, variable_to_label={"sex": "SEXF"}, readstat_variable_types={})
    catalogue = SimpleNamespace(value_labels={"SEXF": {1.0: "Male", 2.0: "Female"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bdat", lambda *_, **__: ({"sex": [2.0, 1.0]}, about))
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: ({}, catalogue))
    assert cells(read("-", "data.sas7bdat"), "sex") == [2, 1]
    (folder / "formats.sas7bcat").touch()
    assert cells(read(name="data.sas7bdat"), "sex") == ["Female", "Male"]


def test_parquet_keeps_order_dates_and_row_names(read, cells):
    frame = pd.DataFrame(index=[7, 2, 5])
    frame["dose"] = pd.Categorical(["low", "high", None], ["low", "high"])
    frame["day"] = pd.to_datetime(["2024-02-29", None, "2024-03-01"])
    frame["single"] = pd.array([0.1, 0.2, None], dtype="Float32")
    frame.to_parquet("data.parquet", row_group_size=2)
    table = read(name="data.parquet")
    assert table.columns["dose"].levels == ("low", "high")
    assert cells(table, "dose") == ["low", "high", None]
    assert cells(table, "day") == ["2024-02-29", None, "2024-03-01"]
    assert cells(table, "single") == [0.1, 0.2, None]
    assert cells(table, "rownames") == [7, 2, 5]


def test_a_workbook_as_people_lay_it_out(read, cells):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Trial")
    rows = [["Results"], [], ["dose", 2024, "day"], [1.234, 5, date(2024, 1, 2)], [], ["2.5", "NA", None]]
    for row in rows:
        sheet.append([None, *row])
    book.create_sheet("Other").append(["x"])
    book["Other"].append([1])
    book.save("data.xlsx")
    table = read(name="data.xlsx")
    found = {name: cells(table, name) for name in table.columns}
    assert found == {"dose": [1.234, 2.5], "2024": [5, None], "day": ["2024-01-02", None]}
    assert 'sheet "Trial" is read' in table.notes[0]
    assert (
        [*read(name="data.xlsx", sheet="Other").columns]
        == [*read(name="data.xlsx", sheet="3").columns]
        == ["x"]
    )
    with pytest.raises(UserError, match='Did you mean "Trial"'):
        read(name="data.xlsx", sheet="trail")


def test_merged_cells_fill_their_rows_and_errors_are_not_hidden(read, cells):
    book = openpyxl.Workbook()
    for row in [["arm", "y"], [], ["Treated", 1], [None, 2], ["Control", "#DIV/0!"]]:
        book.active.append(row)
    for merged in ["A1:A2", "B1:B2", "A3:A4"]:
        book.active.merge_cells(merged)
    book.save("data.xlsx")
    table = read(name="data.xlsx")
    assert cells(table, "arm") == ["Treated", "Treated", "Control"]
    with pytest.raises(UserError, match='"#DIV/0!" in row 4'):
        cells(table, "y")
