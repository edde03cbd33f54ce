import bz2
import gzip
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from bayescli.dataset.files import read_as_written
from bayescli.dataset.readers import delimited
from bayescli.errors import NOWHERE, UserError
from bayescli.spec.tables import Source

pytestmark = pytest.mark.usefixtures("either_size")

ROWS = "Zoë,1.5,1200\nBo,-2.25,35000\nZoë,NA,7\n" * 5
CLEAN = "first name,größe,pay\n" + ROWS
EXPECTED = {
    "first name": ["Zoë", "Bo", "Zoë"] * 5,
    "größe": [1.5, -2.25, None] * 5,
    "pay": [1200, 35000, 7] * 5,
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
NUMBERED = "".join(f'"{number}",{row}\n' for number, row in enumerate(ROWS.splitlines(), 1))
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace("first name", '"first name"').replace(",", "  "),
    "decimal commas": EUROPEAN,
    "thousands with points": EUROPEAN.replace("1200", "1.200").replace("35000", "35.000"),
    "thousands with commas": CLEAN.replace("1200", '"1,200"').replace("35000", '"35,000"'),
    "thousands with spaces": CLEAN.replace("35000", "35\u202f000"),
    "currency": CLEAN.replace("1200", "$1200"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "declared separator": "sep=;\n" + EUROPEAN,
    "title": "Survey of 2024,,\n,,\n" + CLEAN,
    "comment": "# exported on Monday\n" + CLEAN,
    "footnote": CLEAN + "\nSource: the survey\n",
    "row of totals": CLEAN + "Total,-3.75,181035\n",
    "empty rows": CLEAN.replace("7\n", "7\n\n,,\n  \n"),
    "R's write.csv": '"",first name,größe,pay\n' + NUMBERED,
    "R's write.table": "first name,größe,pay\n" + NUMBERED,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "padding": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace(" ", "\u00a0").replace("Bo", "Bo\u00a0"),
    "decomposed accents": CLEAN.replace("ë", "e\u0308").replace("ö", "o\u0308"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "empty cells": CLEAN.replace("NA", ""),
}


@pytest.fixture
def contents(cells):
    return lambda table: {name: cells(table, name) for name in table.columns}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_reads_the_same(read, contents, way):
    assert contents(read(SAVED[way])) == EXPECTED


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(read, contents, suffix, module):
    assert contents(read(module.compress(CLEAN.encode()), f"data.csv.{suffix}")) == EXPECTED


def test_a_zip_must_hold_one_file(read, contents):
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("data.csv", CLEAN)
    assert contents(read(name="data.zip")) == EXPECTED
    with zipfile.ZipFile("data.zip", "a") as archive:
        archive.writestr("other.csv", CLEAN)
    with pytest.raises(UserError, match="archive of 2 files"):
        read(name="data.zip")


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_what_windows_saves_is_read_and_its_encoding_is_named(read, contents, encoding):
    found, stated = read(CLEAN.encode(encoding)), read(encoding=encoding)
    assert contents(found) == contents(stated) == EXPECTED
    (note,) = found.notes
    assert encoding in note and '"Zoë"' in note and '"größe"' in note
    assert not stated.notes


@pytest.mark.parametrize("label", ["é", "5 €", "µg", "it’s", "Ærø"])
@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252"])
def test_one_accent_at_the_end_of_a_file_is_enough(read, cells, label, encoding):
    table = read(("g,x\n" + "a,1\n" * 99 + f"{label},2\n").encode(encoding))
    assert cells(table, "g")[-1] == label
    assert len(table.notes) == (encoding != "utf-8")


def test_a_garbled_label_is_shown_first(read, cells):
    accents = "".join(f"{letter},1\n" for letter in "àáâäåçèêëìíî").encode("windows-1252")
    assert 'as in "ZoÃ«"' in read(b"g,x\n" + accents + "Zoë,2\n".encode()).notes[0]
    assert '"Ìîñêâà"' in read("g,x\nМосква,1\n".encode("windows-1251")).notes[0]
    assert cells(read(encoding="windows-1251"), "g") == ["Москва"]


def test_a_stated_encoding_is_never_passed_over(read):
    with pytest.raises(UserError, match="its text is not utf-8"):
        read(CLEAN.encode("windows-1252"), encoding="utf-8")


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_json_lines_from_windows(read, cells, encoding):
    assert cells(read('{"g": "Zoë"}\n'.encode(encoding), "data.jsonl"), "g") == ["Zoë"]


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx"])
def test_a_file_that_git_lfs_has_not_fetched(read, name):
    with pytest.raises(UserError, match="git lfs pull"):
        read(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12\n", name)


def test_lines_of_spaces_keep_the_row_numbers_and_the_fast_reader(read, monkeypatch, either_size):
    content = "Title\n\n" + CLEAN + '  \n"A\nl",1,1\n\t\n,\n\n' + ROWS
    if len(content) > delimited.SMALL_FILE_CHARACTERS:
        monkeypatch.delattr(delimited, "split_grid")
    assert read(content).source_rows.tolist() == [*range(1, 16), 17, *range(21, 36)]


@pytest.mark.parametrize("way", ["title", "footnote", "row of totals"])
def test_what_is_skipped_is_told(read, way):
    (note,) = read(SAVED[way]).notes
    assert "skipped" in note


def test_a_last_row_named_total_that_does_not_add_up_is_data(read):
    assert len(read(CLEAN + "Total,9,9\n")) == 16


def test_rows_keep_their_numbers_past_empty_rows(read):
    assert read(CLEAN + ",,\nAl,1,1\n").source_rows.tolist() == [*range(1, 16), 17]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Al,1\n" + ROWS, r"row 16 \(line 17\) should have 3 cells, not 2"),
        (CLEAN + "Al,1,5,2\n" + ROWS, "should have 3 cells, not 4"),
        (CLEAN + 'Al,1,"5\n' + ROWS, "quote on line 17 is not closed"),
        (CLEAN + '"Al,1,5\n' + ROWS, "quote on line 17 is not closed"),
        ("1,2\n3,4\n", "not column names"),
        ("a,b\n", "no rows of data"),
        ("", "is empty"),
        (gzip.compress(CLEAN.encode())[:-20], "cannot read data.csv"),
    ],
    ids=["short", "long", "quote last", "quote first", "no header", "no rows", "empty", "cut off"],
)
def test_a_broken_file_is_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_a_misspelt_file_name(read):
    with pytest.raises(UserError, match='Did you mean "people'):
        read(name="peple.csv")


def test_a_repeated_header_is_ambiguous(read, cells):
    table = read("x,x,y\n1,2,3\n")
    assert cells(table, "x_2") == [2]
    with pytest.raises(UserError, match='2 columns named "x"'):
        cells(table, "x")


def test_numbers_come_back_to_the_last_bit(read):
    generator = np.random.default_rng(1)
    numbers = generator.normal(size=(300, 3)) * 10.0 ** generator.integers(-20, 12, size=(300, 3))
    table = read("a,b,c\n" + "".join(",".join(map(repr, row)) + "\n" for row in numbers.tolist()))
    np.testing.assert_array_equal([value.numbers for value in table.columns.values()], numbers.T)


def test_cells_as_written_match_the_rows_read(folder, read):
    (folder / "new.csv").write_text("id;x\n" + "007;1,50\n;\n" * 20)
    table = read(name="new.csv")
    assert table.source_rows.tolist() == list(range(1, 40, 2))
    assert read_as_written(Source(NOWHERE, folder / "new.csv"), table) == [
        ("id", ["007"] * 20),
        ("x", ["1,50"] * 20),
    ]


@pytest.mark.parametrize("either_size", ["small"], indirect=True)
def test_a_small_file_needs_no_large_library(spec_with):
    spec_with("people.csv")
    program = (
        "import pathlib, sys; from bayescli.dataset.loading import load_dataset;"
        "from bayescli.spec.reader import read_spec;"
        "load_dataset(read_spec(pathlib.Path('spec.yaml')).dataset);"
        "print({'pandas', 'pyarrow', 'scipy.special'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
