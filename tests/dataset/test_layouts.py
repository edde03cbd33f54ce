"""Header rows and totals, in text files of either size and in workbooks."""

import csv

import numpy as np
import openpyxl
import pytest
from scipy import stats

from bayescli.dataset.readers import delimited
from bayescli.errors import UserError

generator = np.random.default_rng(1)
NAMES = ["region", "x", "y"]
ROWS = [[f"r{n}", round(generator.uniform(10, 50), 1), int(generator.integers(20, 900))] for n in range(12)]
FIRST, SECOND, THIRD = ROWS[:5], ROWS[5:11], ROWS[11:]


@pytest.fixture(params=["small", "large", "workbook"])
def sheet(request, load, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(delimited, "SMALL_FILE_CHARACTERS", 150)

    def dataset(rows, steps=""):
        if request.param != "workbook":
            with open("data.csv", "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
                csv.writer(file).writerows(rows)
            return load(steps, "data.csv")
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([None if cell == "" else cell for cell in row])
        book.save("data.xlsx")
        return load(steps, "data.xlsx")

    return dataset


def summary(heading, rows, statistic=np.sum):
    return [heading, *(round(float(statistic([row[n] for row in rows])), 2) for n in (1, 2))]


def in_blocks(*headings, statistic=np.sum):
    blocks = zip((FIRST, SECOND, THIRD), headings * 3, strict=False)
    return [row for block, heading in blocks for row in (*block, summary(heading, block, statistic))]


WITH_SUMMARIES = {
    "first": [summary("Total", ROWS), *ROWS],
    "middle": [*FIRST, summary("All regions", ROWS), *SECOND, *THIRD],
    "by another name": [*FIRST, summary("World", ROWS), *SECOND, *THIRD],
    "unlabelled": [*ROWS, summary("", ROWS)],
    "rounded": [*ROWS, ["TOTAL:", round(summary("", ROWS)[1]), ""]],
    "beside a rate": [*ROWS, ["Total", 31.4, summary("", ROWS)[2]]],
    "subtotals": [*in_blocks("Subtotal"), summary("Total", ROWS)],
    "named subtotals": [*in_blocks("North Total", "South Total", "West Total"), summary("Grand Total", ROWS)],
    "unlabelled subtotals": [*in_blocks(""), summary("", ROWS)],
    "foreign subtotals": [*in_blocks("Yhteensä"), summary("Kaikki", ROWS)],
    "subtotals above": [summary("North", FIRST), *FIRST, summary("South", ROWS[5:]), *ROWS[5:]],
    "subtotals sorted last": [*ROWS, summary("Total", ROWS[::2]), summary("Total", ROWS[1::2])],
    "means of blocks": [
        *FIRST,
        summary("Mean", FIRST, np.mean),
        *ROWS[5:],
        summary("Mean", ROWS[5:], np.mean),
    ],
    "unlabelled mean": [*ROWS, summary("", ROWS, np.mean)],
    "foreign mean": [summary("Keskiarvo", ROWS, np.mean), *ROWS],
    "statistics": [
        *ROWS,
        *(summary(f.__name__, ROWS, f) for f in (np.sum, np.mean, np.std, np.max, np.median)),
    ],
    "errors": [
        *ROWS,
        summary("mean", ROWS, np.mean),
        summary("SEM", ROWS, stats.sem),
        summary("CV%", ROWS, lambda x: 100 * stats.variation(x, ddof=1)),
    ],
    "header again": [*FIRST, NAMES, *SECOND, *THIRD],
}


@pytest.mark.parametrize("way", WITH_SUMMARIES)
def test_rows_that_sum_up_others_are_skipped(sheet, way):
    clean, dataset = sheet([NAMES, *ROWS]), sheet([NAMES, *WITH_SUMMARIES[way]])
    assert dataset.fingerprint == clean.fingerprint
    assert "skipped" in dataset.notes[0]
    assert len(sheet([NAMES, *WITH_SUMMARIES[way]], "totals: keep").table) == len(WITH_SUMMARIES[way])


def test_a_total_among_years_leaves_them_numbers(sheet, cells):
    rows = [[2000 + n, *row[1:]] for n, row in enumerate(ROWS)]
    assert cells(sheet([NAMES, *rows, summary("Total", ROWS)]).table, "region") == list(range(2000, 2012))


def test_a_spec_that_names_the_totals_sees_to_them(sheet):
    rows = [NAMES, *WITH_SUMMARIES["subtotals"]]
    assert len(sheet(rows, "filter: 'region == \"Subtotal\"'").table) == 3
    assert len(sheet(rows, "filter: 'region != \"Subtotal\"'").table) == 12


def test_a_total_that_does_not_add_up_is_asked_about(sheet, cells):
    rows = [NAMES, *ROWS, summary("Total", ROWS[2:])]
    with pytest.raises(UserError, match=r'row 13 \("Total"\).* do not add up'):
        cells(sheet(rows).table, "y")
    assert len(cells(sheet(rows, "filter: y < 1000").table, "y")) == 12
    assert len(cells(sheet(rows, "totals: keep").table, "y")) == 13


IN_DOUBT = {
    "stale sum": [summary("", ROWS[:-2])],
    "stale sum of all": [summary("All regions", ROWS[:-2])],
    "stale sum by another name": [summary("Nation", ROWS[:-1])],
    "stale mean": [[], summary("", ROWS[:-2], np.mean)],
    "stale statistics": [summary(f.__name__, ROWS[:-2], f) for f in (np.mean, np.std)],
    "weighted": [summary("Weighted average", ROWS, lambda x: np.average(x, weights=range(9, 21)))],
    "two figures in a cell": [["Mean (SD)", "30.1 (9.2)", "412 (250)"]],
    "unknown statistic": [[], summary("Mean", ROWS, np.mean), summary("Skew", ROWS, stats.skew)],
    "second table": [[], ["By half", "", ""], ["half", "x", "y"], summary("1st", FIRST, np.mean)],
}


@pytest.mark.parametrize("way", IN_DOUBT)
def test_what_only_looks_like_a_summary_is_asked_about(sheet, cells, way):
    rows = [NAMES, *ROWS, *IN_DOUBT[way]]
    with pytest.raises(UserError, match=r"(?s)seems to have a summary.*totals: skip"):
        cells(sheet(rows, "derive: {z: x / 2}").table, "z")
    assert sheet(rows, "totals: skip").fingerprint == sheet([NAMES, *ROWS]).fingerprint


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS[:9], [], *ROWS[9:]],
        [*ROWS[:9], [], NAMES, *ROWS[9:]],
        [["North", "", ""], *ROWS[:9], [], ["South", "", ""], *ROWS[9:]],
        [*ROWS, ["Total", 30.5, 700]],
        [*ROWS, ["Max", 30.5, 700], summary("Sum", [*ROWS, ["", 30.5, 700]])],
        [["Average", 25.5, 400], ["Average", 35.5, 500], *(["Good", *row[1:]] for row in ROWS)],
        [*ROWS, ["Giant", 90_000, 800_000]],
        [*ROWS, ["Far", round(0.8 * sum(row[1] for row in ROWS), 1), 0]],
    ],
)
def test_real_rows_at_the_ends_raise_no_doubt(sheet, rows):
    assert not sheet([NAMES, *rows], "totals: skip").table.faults
    assert sheet([NAMES, *rows], "totals: skip").fingerprint == sheet([NAMES, *rows]).fingerprint


def test_a_table_without_a_header_is_refused(sheet):
    with pytest.raises(UserError, match="not column names"):
        sheet(ROWS)
    for names in ([2019, 2024], [1, 2], [0.5, 5000]):
        assert len(sheet([["region", *names], *ROWS]).table) == 12


def test_the_header_of_a_pandas_aggregate(sheet):
    table = sheet([["", "pay", "pay"], ["", "mean", "max"], ["region", "", ""], *ROWS]).table
    assert (list(table.columns), len(table)) == (["region", "mean", "max"], 12)


def test_real_rows_stay_whatever_they_are_called(read):
    generator = np.random.default_rng(2)
    labels = [["Total", "Partial"], ["Good", "Average", "Poor"], ["All", "Some", "None", ""], ["a", "b", ""]]
    draws = [
        lambda n: generator.poisson(2, n),
        lambda n: generator.integers(0, 2, n),
        lambda n: generator.normal(size=n).round(1),
        lambda n: generator.lognormal(3, 2, n).round(),
        lambda n: generator.normal(50, 10, n).round(2),
    ]
    for trial in range(300):
        n = int(generator.integers(10, 80))
        columns = [generator.choice(labels[trial % 4], n), *(draws[k](n) for k in generator.choice(5, 2))]
        assert len(read("g,x,y\n" + "".join(f"{g},{x},{y}\n" for g, x, y in zip(*columns, strict=True)))) == n


def test_designed_rows_stay(read):
    assert len(read("dose\n" + "".join(f"{dose}\n" for dose in [1, *2 ** np.arange(12)]))) == 13
    visits = "".join(
        f"{n},,drug,\n" + "".join(f"{n},{k},,{n % 7 + k}.5\n" for k in range(1, 5)) for n in range(1, 41)
    )
    assert len(read("id,visit,arm,score\n" + visits)) == 200
    years = "".join(f"{'a' * (n != 50)},{n},{1900 + n},{n % 7}\n" for n in range(101))
    assert len(read("g,id,year,y\n" + years)) == 101
    assert len(read("panel\n" + "1\n2\n3\n" * 40)) == 120
    assert len(read("pay\n" + "1000\n3000\n" * 3 + "12000\n")) == 7
    films = "".join(f"f{n},{n % 2},{n % 3},{n % 5},{60 + n}\n" for n in range(20))
    assert len(read("title,a,b,c,length\n" + films + "Min,0,0,0,75\n")) == 21
    grid = "".join(f"{a},{b},{a + b}\n" for a in (100, 300, 200) for b in (1000, 3000, 2000))
    assert len(read("a,b,c\n" + grid)) == 9
    assert len(read("case,x\nLow,10\nAverage,20\nHigh,30\n")) == 3


FURTHER_HEADERS = {
    "units": [["", "kg", "mmol/L"]],
    "column numbers": [["(1)", "(2)", "(3)"]],
    "bare column numbers": [[1, 2, 3]],
    "one unit": [["", "(years)", ""]],
    "descriptions": [["Where they live", "Weight", "Price paid"]],
    "descriptions and units": [["Where they live", "Weight", "Price paid"], ["", "kg", "EUR"]],
    "Qualtrics": [["region", "Rate it, 1 to 7", "2"], ['{"ImportId":"QID1"}'] * 3],
    "SurveyMonkey": [["", "Response", "Open-Ended Response"]],
}


@pytest.mark.parametrize("way", FURTHER_HEADERS)
def test_further_header_rows_are_skipped(sheet, way):
    rows = [NAMES, *FURTHER_HEADERS[way], *ROWS]
    clean, dataset = sheet([NAMES, *ROWS]), sheet(rows)
    assert dataset.fingerprint == clean.fingerprint
    assert "skip: 0" in dataset.notes[0]
    assert len(sheet(rows, "skip: 0").table) == len(rows) - 1


@pytest.mark.parametrize(
    "cells",
    [
        ["absent", "absent"],
        ["<5", "trace"],
        ["", ""],
        ["n/a", "-"],
        ["unknown", "refused"],
        ["surface", "TNTC"],
    ],
)
def test_a_first_row_without_figures_may_be_data(sheet, cells):
    assert len(sheet([NAMES, ["Al", *cells], *ROWS]).table) == 13


def test_questions_above_a_table_of_labels(sheet):
    rows = [["Q1", "Q2"], ["Say if you cycle", "Where you live"], *[["Yes", "North"], ["No", "South"]] * 8]
    assert sheet(rows).table.columns["Q1"].levels == ("No", "Yes")


def test_subheadings_name_the_columns_of_a_grid(sheet, cells):
    header = [
        ["id", "Rate", "", "", "", "", "Use", ""],
        ["", "Bus", "Tram", "Car", "Bike", "Boat", "Bus", "Taxi"],
    ]
    table = sheet([*header, *([n, 1, 2, 3, 4, n % 3, "Bus", ""] for n in range(12))]).table
    assert list(table.columns) == ["id", "Rate Bus", "Tram", "Car", "Bike", "Boat", "Use Bus", "Taxi"]
    assert cells(table, "Tram") == [2] * 12


def test_header_and_skip_say_where_the_table_is(sheet, cells):
    rows = [["made", "by", "hand"], ["region", "sales", ""], ["", 2023, 2024], ["x", 1, 2], *ROWS]
    table = sheet(rows, "header: [2, 3], skip: 1").table
    assert list(table.columns) == ["region", "sales 2023", "sales 2024"]
    assert cells(table, "sales 2024") == [row[2] for row in ROWS]
    assert list(sheet(rows, "header: 3").table.columns) == ["rownames", "2023", "2024"]
    with pytest.raises(UserError, match="line 99 holds no names"):
        sheet(rows, "header: 99")
