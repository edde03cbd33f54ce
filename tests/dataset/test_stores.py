"""SQLite databases and folders of Parquet files."""

import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bayescli import limits
from bayescli.errors import UserError

ORDERS = "CREATE TABLE orders (n, item); INSERT INTO orders VALUES (2, 'tea'), (1, NULL);"


@pytest.fixture
def database(folder):
    def write(script, name="shop.sqlite"):
        with closing(sqlite3.connect(folder / name)) as connection:
            connection.executescript(script)
        return name

    return write


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("mode", ["delete", "wal"])
@pytest.mark.parametrize("name", ["shop.sqlite", "a b#%3F.data"])
def test_a_lone_table_is_read_and_nothing_is_written(database, read, cells, folder, mode, name):
    database(f"PRAGMA journal_mode = {mode}; {ORDERS} CREATE INDEX sorted ON orders (n, item);", name)
    before, table = files_in(folder), read(name=name)
    assert (cells(table, "n"), cells(table, "item")) == ([2, 1], ["tea", None])
    assert files_in(folder) == before


def test_rows_still_in_the_log_are_read(read, cells, folder):
    with closing(sqlite3.connect(folder / "shop.db")) as writer:
        writer.executescript(f"PRAGMA journal_mode = wal; {ORDERS}")
        writer.execute("INSERT INTO orders VALUES (9, 'not committed')")
        assert cells(read(name="shop.db"), "n") == [2, 1]
        for ending in ("", "-wal"):
            shutil.copyfile(folder / f"shop.db{ending}", folder / f"copy.db{ending}")
    before = files_in(folder)
    assert cells(read(name="copy.db"), "n") == [2, 1]
    assert files_in(folder) == before


def test_a_table_is_chosen_by_its_name_alone(database, read, cells):
    name = database(f"""{ORDERS} CREATE VIEW "big ""ones" AS SELECT n * 10 AS n FROM orders;""")
    assert cells(read(name=name, table='big "ones'), "n") == [20, 10]
    assert cells(read(name=name, table="Orders"), "n") == [2, 1]
    with pytest.raises(UserError, match="several tables"):
        read(name=name)
    with pytest.raises(UserError, match="holds no table"):
        read(name=name, table="orders WHERE n = 1")
    with pytest.raises(UserError, match="table is for SQLite"):
        read(name="people.csv", table="orders")


def test_cells_of_every_type(database, read, cells):
    table = read(
        name=database(
            """CREATE TABLE t (mixed, stray, day DATE, picture, id, code);
            INSERT INTO t VALUES (1, 1, '2024-01-31', x'00', 9007199254740993, '007'),
              ('2.5', 'n/a', '2024-02-01 12:00:00', NULL, 9007199254740992, '12'),
              (1.234, 3, NULL, x'01', 1, '9');"""
        )
    )
    assert cells(table, "mixed") == [1, 2.5, 1.234]
    assert (table.columns["day"].kind, cells(table, "day")[1]) == ("date", "2024-02-01 12:00:00")
    assert cells(table, "id")[:2] == ["9007199254740993", "9007199254740992"]
    assert cells(table, "code") == ["007", "12", "9"]
    assert set(table.faults) == {"stray", "picture"}


def test_an_imported_csv_file_has_numbers(database, read, cells):
    name = database(
        "CREATE TABLE t (n TEXT, g TEXT); INSERT INTO t VALUES ('3', 'a'), ('', 'b'), ('12', 'a');"
    )
    assert cells(read(name=name), "n") == [3, None, 12]


@pytest.mark.parametrize(("where", "message"), [("i < 0", "seconds"), ("i > 0", "limit of 100 rows")])
def test_an_endless_view_is_stopped(database, read, monkeypatch, where, message):
    monkeypatch.setattr(limits, "VIEW_SECONDS", 0.1 if message == "seconds" else 20)
    monkeypatch.setattr(limits, "DATA_ROWS", 100)
    counting = "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c)"
    with pytest.raises(UserError, match=message):
        read(name=database(f"CREATE VIEW v AS {counting} SELECT i FROM c WHERE {where};"))


@pytest.fixture
def parts(folder):
    def write(files):
        for name, columns in files.items():
            (folder / "sales" / name).parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(pa.table(columns), folder / "sales" / name)
        return "sales"

    return write


def test_partitions_become_columns(read, cells, folder):
    frame = pd.DataFrame(
        {"year": [10, 9, 9, 10], "town": ["a/b", "c d", None, "a/b"], "g": [*"zyxz"], "y": [1.0, 2, 3, 4]}
    )
    frame.to_parquet(folder / "sales", partition_cols=["year", "town"])
    table = read(name="sales")
    rows = zip(*(cells(table, name) for name in frame), strict=True)
    assert list(rows) == [(9, None, "x", 3), (9, "c d", "y", 2), (10, "a/b", "z", 1), (10, "a/b", "z", 4)]
    assert table.columns["g"].levels == ("x", "y", "z")


def test_files_come_in_order_and_columns_go_by_name(parts, read, cells, folder):
    name = parts(
        {
            "part-10.parquet": {"y": [0.5], "x": [3], "late": ["new"]},
            "part-2.parquet": {"x": [2], "y": [7]},
            "000000_0": {"x": [1], "y": [None]},
            ".hidden.parquet": {"x": [-1]},
            "_temporary/part.parquet": {"x": [-1]},
        }
    )
    (folder / name / "_SUCCESS").touch()
    (folder / name / "README.md").write_text("Sales")
    table = read(name=name)
    assert [cells(table, name) for name in ("x", "y", "late")] == [
        [1, 2, 3],
        [None, 7, 0.5],
        [None, None, "new"],
    ]
    assert 'lack "late"' in table.notes[0]
    assert "README.md" in table.notes[1]


def test_folders_that_would_be_misread_are_refused(parts, read, folder):
    name = parts({"a.parquet": {"x": [1]}, "b.parquet": {"x": ["one"]}})
    with pytest.raises(UserError, match=r"int64 in a\.parquet, string in b\.parquet"):
        read(name=name)
    (folder / name / "b.parquet").write_bytes(b"PAR1")
    with pytest.raises(UserError, match=r"b\.parquet is damaged"):
        read(name=name)
    (folder / name / "_delta_log").mkdir()
    with pytest.raises(UserError, match="Delta"):
        read(name=name)


def test_they_serve_wherever_a_file_does(database, parts, case, cells, bayescli, folder):
    database(
        """CREATE TABLE towns (town, size); INSERT INTO towns VALUES ('A', 5), ('B', 8);
        CREATE TABLE other (x);"""
    )
    name = parts({"town=B/0.parquet": {"age": [33, 41]}})
    table = case(f"{{file: {name}}}", "join: {path: shop.sqlite, table: towns, by: town}")
    assert cells(table, "size") == [8, 8]
    assert "town" in bayescli("describe", name).stdout
    bayescli("init", "shop.sqlite", "--table", "towns")
    assert "size" in bayescli("describe", "shop.yaml").stdout
