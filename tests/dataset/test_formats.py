import json
import re
import subprocess
import sys
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyreadstat
import pytest
import rdata

from bayescli.dataset.loading import fingerprint_of
from bayescli.errors import UserError

FRAME = pd.DataFrame({"size": [0.1, None, -3.0], "n": [1, 2, 3], "mood": ["None", "Zoë", "None"]})
WRITERS = {
    "parquet": FRAME.to_parquet,
    "feather": FRAME.to_feather,
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "json": lambda path: FRAME.to_json(path, orient="records", indent=2),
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
    frame = pd.DataFrame({"vote": [5, 1, 9], "age": [30, 99, 98.5], "day": [date(2024, 2, 29)] * 3})
    labels = {"vote": {1: "Yes", 5: "No", 9: "Refused"}, "age": {99: "Refused"}}
    getattr(pyreadstat, f"write_{suffix}")(frame, f"data.{suffix}", variable_value_labels=labels)
    dataset = load(path=f"data.{suffix}")
    assert dataset.table.columns["vote"].levels == ("Yes", "No", "Refused")
    with pytest.raises(UserError, match="has 99 in row 2"):
        cells(dataset.table, "age")
    assert cells(load("recode: {age: {99: 99}}", f"data.{suffix}").table, "age") == [30, 99, 98.5]
    assert cells(dataset.table, "day") == ["2024-02-29"] * 3
    assert "99 = Refused" in dataset.notes_on(["age"])[0]
    assert not dataset.notes_on(["vote"])
    table = load("na: [9, 99], derive: {code: as.numeric(vote)}", f"data.{suffix}").table
    assert cells(table, "vote") == ["No", "Yes", None]
    assert cells(table, "code") == [5, 1, None]
    assert cells(table, "age") == [30, None, 98.5]


def test_sas_labels_come_from_the_catalogue_beside_the_file(read, cells, folder, monkeypatch):
    """Only SAS writes these files, so pyreadstat's answers are stood in for."""
    about = SimpleNamespace(
        number_rows=2,
        number_columns=1,
        value_labels={},
        variable_to_label={"sex": "SEXF"},
        readstat_variable_types={},
        original_variable_types={},
    )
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


@pytest.mark.parametrize("suffix", WRITERS)
def test_format_stands_in_for_the_end_of_a_name(load, cells, folder, suffix):
    WRITERS[suffix](f"data.{suffix}")
    (folder / f"data.{suffix}").rename("export")
    assert cells(load(f"format: {suffix.removesuffix('.gz')}", "export").table, "size") == [0.1, None, -3]


def test_a_workspace_with_a_model_declared_missing_values_and_a_zone(read, cells):
    table = read(FROM_R.with_name("workspace.rda").read_bytes(), "data.RData")
    assert {name: cells(table, name) for name in table.columns} == {
        "region": ["NA", "EU", None, "EU"],
        "country": ["NA", None, "DE", "FR"],
        "age": [30, None, None, 41],
        "vote": ["Yes", "No", None, "Yes"],
        "word": ["a", None, "b", "a"],
        "moment": ["2024-01-15 00:30:00", "2024-07-15 00:30:00", None, None],
    }


def test_r_files_are_read_without_pandas_and_leave_rdata_whole():
    WRITERS["rda"]("data.rda")
    program = (
        "import sys; from bayescli.dataset.readers import r_objects; assert 'pandas' not in sys.modules;"
        "import rdata; assert 'frame' in rdata.read_rda('data.rda') and rdata.parser.parse_file"
    )
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True)


def test_what_spss_and_stata_declare_missing(read, cells):
    frame = pd.DataFrame({"age": [30, 55, -2, 41], "word": ["a", "x", "b", "a"]})
    pyreadstat.write_sav(frame, "data.sav", missing_ranges={"age": [55, {"lo": -9, "hi": -1}], "word": ["x"]})
    assert cells(read(name="data.sav"), "age") == [30, None, None, 41]
    assert cells(read(name="data.sav"), "word") == ["a", None, "b", "a"]
    pyreadstat.write_dta(pd.DataFrame({"age": [30, "a"]}), "data.dta", missing_user_values={"age": ["a"]})
    assert cells(read(name="data.dta"), "age") == [30, None]


SPSS_DAY = (date(2024, 3, 1) - date(1582, 10, 14)).days * 86_400
STATA_DAY = (date(2024, 3, 1) - date(1960, 1, 1)).days


@pytest.mark.parametrize(
    ("writer", "shown", "stored", "meant"),
    [
        ("dta", "%tdDD/NN/CCYY", STATA_DAY, "2024-03-01"),
        ("dta", "%-td", -1, "1959-12-31"),
        ("dta", "%tcCCYY-NN-DD_HH:MM", (STATA_DAY + 0.5) * 86_400_000, "2024-03-01 12:00:00"),
        ("dta", "%tcHH:MM:SS", 90_000, 90),
        ("dta", "%tw", 64 * 52 + 2, "2024-01-15"),
        ("dta", "%tmMon_CCYY", 64 * 12 + 2, "2024-03-01"),
        ("dta", "%tq", -1, "1959-10-01"),
        ("dta", "%th", 129, "2024-07-01"),
        ("dta", "%ty", 2024, 2024),
        ("sav", "MOYR8", SPSS_DAY, "2024-03-01"),
        ("sav", "DATETIME20", SPSS_DAY + 60, "2024-03-01 00:01:00"),
        ("sav", "TIME8", 30 * 3600, 30 * 3600),
        ("sav", "DTIME11", 30 * 3600, 30 * 3600),
        ("xport", "MONYY7.", STATA_DAY, "2024-03-01"),
        ("xport", "DATETIME20.", STATA_DAY * 86_400 + 60, "2024-03-01 00:01:00"),
        ("xport", "TIME8.", 30 * 3600, 30 * 3600),
    ],
)
def test_dates_and_durations_of_statistical_programs(read, cells, writer, shown, stored, meant):
    name = f"data.{writer.replace('xport', 'xpt')}"
    frame = pd.DataFrame({"t": [stored, None], "n": [1, 2]}, dtype=float)
    getattr(pyreadstat, f"write_{writer}")(frame, name, variable_format={"t": shown})
    assert cells(read(name=name), "t") == [meant, None]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/St_Johns", "+05:30", "UTC"])
def test_times_keep_their_clock_in_every_format(load, cells, zone):
    shown = ["2024-01-15 00:30:00", "2024-07-15 23:30:00", None]
    frame = pd.DataFrame({"t": pd.to_datetime(shown).tz_localize(zone), "n": [1, 2, 3]})
    frame.to_parquet("data.parquet")
    frame.to_csv("data.csv", index=False)
    pd.read_csv("data.csv").to_json("data.json", orient="records")
    for suffix in ("parquet", "csv", "json"):
        assert cells(load(path=f"data.{suffix}").table, "t") == shown


def test_a_null_and_the_label_na_in_an_arrow_dictionary(read, cells):
    column = pa.DictionaryArray.from_arrays([0, 1, 2, None], ["NA", "EU", None])
    pyarrow.feather.write_feather(pa.table({"g": column}), "data.feather", chunksize=2)
    assert cells(read(name="data.feather"), "g") == ["NA", "EU", None, None]


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_an_index_that_pandas_keeps_in_the_metadata(read, cells, suffix):
    frame = FRAME.set_axis(pd.RangeIndex(1990, 2005, 5, name="year"))
    getattr(frame, f"to_{suffix}")(f"data.{suffix}")
    assert cells(read(name=f"data.{suffix}"), "year") == [1990, 1995, 2000]


def test_json_as_web_services_give_it(read, cells):
    records = '[{"x": 1, "odd": 1, "tags": []}, {"odd": "two", "ok": true, "x": 2.5}, {"odd": 3}]'
    table = read(f'{{"count": 3, "data": {records}}}', "data.json")
    assert cells(table, "x") == [1, 2.5, None]
    assert cells(table, "ok") == [None, "TRUE", None]
    assert '"tags"' in table.notes[0]
    with pytest.raises(UserError, match='"two" in row 2'):
        cells(table, "odd")
    with pytest.raises(UserError, match="record 1 is not an object"):
        read("[1, 2]", "data.json")


def test_json_by_columns(read, cells):
    records = fingerprint_of([read(FRAME.to_json(orient="records"), "data.json")])
    for layout in ("columns", "index", "split"):
        assert fingerprint_of([read(FRAME.to_json(orient=layout), "data.json")]) == records
    assert cells(read('{"x": [1, 2], "g": ["a", null]}', "data.json"), "g") == ["a", None]
    for unclear in ('{"x": [1, 2], "y": [3]}', '{"a": {"x": 1}, "b": {"x": 2}}'):
        with pytest.raises(UserError, match=r"(?s)which are its rows.*array of objects"):
            read(unclear, "data.json")


@pytest.mark.parametrize("last", [{}, {"x": "n/a"}, {"id": 2**70 + 1}, {"late": "2024-03-01T23:30:00-05:00"}])
def test_long_json_lines_read_as_an_array_does(read, last):
    usual = {"t": "2024-03-01T23:30:00-05:00", "code": "007", "ok": True, "none": None, "tags": [1]}
    records = [{"id": n, "x": n % 7 / 4, **usual} for n in range(5000)]
    records[-1] |= last
    lines, array = read("\n".join(map(json.dumps, records)), "d.jsonl"), read(json.dumps(records), "d.json")
    assert list(lines.columns) == list(array.columns)
    assert fingerprint_of([lines]) == fingerprint_of([array])


def save_workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("data.xlsx")


def test_durations_in_a_workbook_are_seconds(read, cells):
    save_workbook([["t"], [timedelta(hours=30)], [time(0, 1, 30)]])
    assert cells(read(name="data.xlsx"), "t") == [108_000, 90]
    book = openpyxl.load_workbook("data.xlsx")
    book.active["A2"].number_format = "h:mm"
    book.save("data.xlsx")
    assert cells(read(name="data.xlsx"), "t") == [108_000, 90]
    save_workbook([["t"], [5], [7], [time(0, 1, 30)]])
    with pytest.raises(UserError, match="among numbers"):
        cells(read(name="data.xlsx"), "t")


def test_dates_that_a_spreadsheet_converted_by_half(load, cells):
    save_workbook([["day", "y"], [datetime(2024, 11, 2), 1], [datetime(2024, 12, 2), 2], ["13/02/2024", 3]])
    with pytest.raises(UserError, match="may have swapped"):
        cells(load("filter: y < 3", "data.xlsx").table, "day")
    save_workbook([["day"], [datetime(2024, 2, 11)], [datetime(2024, 2, 14)], ["13/02/2024"]])
    assert cells(load(path="data.xlsx").table, "day") == ["2024-02-11", "2024-02-14", "2024-02-13"]


@pytest.mark.parametrize(("stored", "meant"), [(None, None), ("0", None), ("4", [1, 4])])
def test_a_formula_needs_its_result(read, cells, stored, meant):
    """openpyxl stores no result, XlsxWriter stores 0, and a spreadsheet program the true one."""
    save_workbook([["x", "y"], [1, 1], [2, "=A3*2"]])
    with zipfile.ZipFile("data.xlsx") as written, zipfile.ZipFile("changed.xlsx", "w") as changed:
        for name in written.namelist():
            result = f"<v>{stored}</v>".encode() if stored else b"<v/>"
            changed.writestr(name, re.sub(rb"<v ?/>|<v></v>", result, written.read(name)))
    table = read(name="changed.xlsx")
    assert cells(table, "x") == [1, 2]
    if meant:
        assert cells(table, "y") == meant
    else:
        with pytest.raises(UserError, match=r'"=A3\*2" in row 2, a formula that was never calculated'):
            cells(table, "y")
