import csv
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayescli.errors import counted, nearest
from bayescli.families.catalog import family_names
from bayescli.outputs.csv_table import csv_bytes
from bayescli.outputs.numbers import ColumnFormat, chance, estimate, significant
from bayescli.outputs.text import aligned, printable, section

seeded = settings(derandomize=True, database=None, deadline=None)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((0.000123456,), "0.000123"),
        ((1.23456e-7,), "1.23e-07"),
        ((9.996,), "10.0"),
        ((1234567.8,), "1,234,568"),
        ((-1234.5678, 3, "dollar"), "-$1,235"),
        ((0.1234, 3, "percent"), "12.3%"),
        ((0,), "0"),
        ((float("nan"),), "-"),
    ],
)
def test_significant_digits(arguments, text):
    assert significant(*arguments) == text


def test_an_estimate_has_the_digits_that_its_spread_calls_for():
    assert [estimate(2001.3456, spread) for spread in (0.25, 30, 0)] == ["2,001.35", "2,001", "2,001.346"]


@seeded
@given(st.floats(-1e300, 1e300, allow_subnormal=False))
def test_any_number_keeps_three_digits(number):
    assert float(significant(number).replace(",", "")) == pytest.approx(number, rel=0.0051, abs=0)


@pytest.mark.parametrize(
    ("centres", "spreads", "style", "texts"),
    [
        ([3.617, 18.8, -49.163], [1.5, 0.96, 1.2], None, ["3.62", "18.80", "-49.16"]),
        ([0.5, 0.0123], [0.1, 0.02], "percent", ["50.0%", "1.2%"]),
        ([63.21], [25], "dollar", ["$63.21"]),
        ([120.4, 0.0004], [30, 30], None, ["120", "0.0004"]),
        ([2e-9, 5e3], [1e-9, 1e3], None, ["2.00e-09", "5,000"]),
        ([0, None], [0, None], None, ["0", "-"]),
    ],
)
def test_a_column_has_one_number_of_decimals_unless_that_hides_a_figure(centres, spreads, style, texts):
    assert [*map(ColumnFormat.of(centres, spreads, style).write, centres)] == texts


def read_back(columns):
    return list(csv.reader(io.StringIO(csv_bytes(columns).decode(), newline="")))[1:]


@seeded
@given(st.lists(st.floats(), min_size=1))
def test_numbers_come_back_from_a_csv_exactly(numbers):
    rows = read_back([("n", np.arange(len(numbers))), ("x", np.array(numbers))])
    assert np.array_equal([float(x or "nan") for _, x in rows], numbers, equal_nan=True)


@seeded
@given(st.text(st.sampled_from('=+-@\t\r\n ",;a(é')))
def test_text_comes_back_from_a_csv_and_never_as_a_formula(text):
    [[cell, _]] = read_back([("t", [text]), ("x", np.ones(1))])
    assert cell.removeprefix("'") == text and not cell.lstrip().startswith(("=", "+", "-", "@"))


def test_a_negative_number_written_as_text_is_left_alone():
    assert read_back([("t", ["-1.5", "-1+1"])]) == [["-1.5"], ["'-1+1"]]


def test_control_characters_are_spelt_out_and_wide_ones_line_up():
    assert printable("\x1b[31m é\u202e") == "\\x1b[31m é\\u202e"
    assert aligned([["東京", "1"], ["Paris", "22"]]) == ["東京    1", "Paris  22"]


TABLE = [
    ["", "mean", "sd", "verdict"],
    ["[bold]a[/] :smile: " + "long" * 9, "-1,234,567.8", "1.23e-07", "in no draw"],
    ["東京", "2.5", "10.0", "yes"],
]


@pytest.mark.parametrize("width", [10, 42, 50, 64, 80, 200])
def test_a_narrow_terminal_wraps_text_and_never_figures(monkeypatch, width):
    piped = section("Heading", aligned(TABLE))
    monkeypatch.setattr("bayescli.outputs.text.terminal_width", lambda: width)
    heading, *lines = section("Heading", aligned(TABLE))
    assert ([heading, *lines] == piped) == (width == 200) and TABLE[1][0] in piped[2]
    assert max(map(len, lines)) <= max(width, 40)
    for figure in (cell for row in TABLE for cell in row[1:] if width > 10 or " " not in cell):
        assert sum(f" {figure} " in f"{line} " for line in lines) == 1
    assert "".join(lines).count("long") >= 8 and "[bold]a[/]" in "".join(lines)


def test_a_pipe_has_no_width(bayescli, monkeypatch):
    Path("d.csv").write_text("x,g\n1.5,a\n2.5,b\n")
    wide = bayescli("describe", "d.csv").stdout
    monkeypatch.setenv("COLUMNS", "30")
    assert bayescli("describe", "d.csv").stdout == wide


def test_a_far_quantile_gets_no_decimals_that_it_never_had():
    column = ColumnFormat.of([30.7], [35.2], None)
    cell, numbers = {"median": 30.7, "mad_sd": 35.2}, (3.9, 1_321_000.0, 1.465e12)
    assert [column.write(number, cell) for number in numbers] == ["3.9", "1,321,000", "1.46e+12"]


def test_a_list_of_choices_hides_none_that_may_be_wanted():
    assert all(f'"{name}"' in nearest("zzz", family_names()) for name in family_names())
    assert '"ward"' in nearest("the draw", [*(f"site {n}" for n in range(500)), "ward"])
    assert counted(60, "latent series") == "60 latent series"


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0.13975, "14.0%"),
        (0.856, "85.6%"),
        (0.00425, "0.4%"),
        (0.0002, "0.02%"),
        (0.9998, "99.98%"),
        (0.999, "99.9%"),
    ],
)
def test_a_chance_has_a_tenth_of_a_percent_and_is_never_rounded_to_certainty(share, text):
    assert chance(share) == text


def test_a_column_does_not_pad_a_figure_that_was_rounded():
    column = ColumnFormat.of([0.5, 14.0], [0.002, 5], None)
    assert column.write(0.5012, {"median": 0.5012, "mad_sd": 0.002}) == "0.5012"
    assert column.write(14.0, {"median": 14.0, "mad_sd": 5}) == "14.0"


def test_a_small_mean_has_its_columns_decimals_or_its_own_digits():
    column = ColumnFormat(2, "dollar")
    assert [column.write_mean(x) for x in (3.67, 0.116, 0.0123)] == ["$3.67", "$0.12", "$0.0123"]
