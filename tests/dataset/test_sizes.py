"""A small file that holds a huge table is refused before it is read."""

import bz2
import gzip
import lzma
import struct
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from bayescli import limits
from bayescli.dataset.readers import streams
from bayescli.errors import UserError

PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


def test_a_hundred_million_rows(read):
    with pytest.raises(UserError, match="limit of 10,000,000 rows"):
        read(gzip.compress(b"a,b\n") + gzip.compress(b"1,2\n" * 100_000) * 1000, "data.csv.gz")


@pytest.mark.parametrize("ending", PACKERS)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_the_limit_on_rows_is_exact(read, monkeypatch, ending, newline):
    monkeypatch.setattr(limits, "DATA_ROWS", 3)
    lines = [b"a,b", b"1,5", b"2,3", b"7,1", b"4,4", b""]
    assert len(read(PACKERS[ending](newline.join([*lines[:4], b""])), f"data.csv.{ending}")) == 3
    with pytest.raises(UserError, match="limit of 3 rows"):
        read(PACKERS[ending](newline.join(lines)), f"data.csv.{ending}")


def test_an_endless_line_and_very_many_columns(read):
    with pytest.raises(UserError, match="line 2 passes the limit of 10 MB"):
        read(gzip.compress(b"a,b\n") + gzip.compress(b"1," * 100_000) * 10_000, "data.csv.gz")
    with pytest.raises(UserError, match="30,001 columns"):
        read("a," * 30_000 + "b\n")


def test_utf8_is_known_across_blocks(folder, monkeypatch):
    monkeypatch.setattr(streams, "_BLOCK_BYTES", 1)
    for content, is_utf8 in (("é€\n".encode(), True), (b"\xc3a\xa9", False), (b"a\xc3", False)):
        (folder / "data.csv").write_bytes(content)
        assert streams.survey(folder / "data.csv", False).is_utf8 == is_utf8


@pytest.mark.parametrize("method", ["parquet", "feather", "stata", "json"])
def test_typed_files_are_held_to_the_limits(read, folder, monkeypatch, method):
    name = f"data.{'dta' if method == 'stata' else method}"
    getattr(pd.DataFrame({"a": range(20), "b": 1.5}), f"to_{method}")(folder / name)
    monkeypatch.setattr(limits, "DATA_CELLS", 30)
    monkeypatch.setattr(limits, "LOOSE_CELLS", 30)
    with pytest.raises(UserError, match="limit of 30 cells"):
        read(name=name)


def test_a_sequence_in_r_is_not_written_out(read):
    def symbol(name):
        return struct.pack(">3i", 1, 0x40009, len(name)) + name

    def link(item):
        return struct.pack(">i", 2) + item

    header = b"X\n" + struct.pack(">4i", 3, 0x40300, 0x30500, 5) + b"UTF-8"
    kind = link(symbol(b"compact_intseq")) + link(symbol(b"base")) + link(struct.pack(">3i", 13, 1, 13))
    content = header + struct.pack(">i", 238) + kind + struct.pack(">3i3di", 254, 14, 3, 2e7, 1, 1, 254)
    with pytest.raises(UserError, match="limit of 10,000,000 rows"):
        read(content, "data.rds")


def test_a_stray_far_cell_is_named_and_an_empty_one_is_harmless(read, folder):
    workbook = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2], [3, 5]):
        workbook.active.append(row)
    workbook.active["XFD1048576"].number_format = "0.0"
    workbook.save(folder / "data.xlsx")
    assert len(read(name="data.xlsx")) == 2
    workbook.active["AX90000"] = "oops"
    workbook.save(folder / "data.xlsx")
    with pytest.raises(UserError, match="row 90,000 and column AX"):
        read(name="data.xlsx")


def test_a_stray_far_cell_in_an_open_document(read, folder):
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    gaps = '<table:table-row table:number-rows-repeated="89999"><table:table-cell/></table:table-row>'
    far = f'<table:table-row><table:table-cell table:number-columns-repeated="49"/>{cell}</table:table-row>'
    with zipfile.ZipFile(folder / "data.ods", "w") as archive:
        archive.writestr("content.xml", f'<table:table table:name="s">{gaps}{far}</table:table>')
    with pytest.raises(UserError, match="row 90,000 and column AX"):
        read(name="data.ods")
