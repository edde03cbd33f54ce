import random

import pytest

from bayescli.errors import UserError

pytestmark = pytest.mark.usefixtures("either_size")

COPIES = 12


@pytest.fixture
def column(read, cells):
    """What these cells are read as, beside a column that gives no hint."""

    def values(*written, separator=",", **options):
        rows = "".join(f'"{cell}"{separator}word\n' for cell in written)
        return cells(read(f"x{separator}y\n" + rows * COPIES, **options), "x")[: len(written)]

    return values


def test_none_is_a_label_and_only_na_or_nothing_is_missing(column, read, cells):
    assert cells(read("x,y\n" + "NA,1\nMost,2\n" * COPIES), "x")[:2] == [None, "Most"]
    assert column("None", "null", "nan", "Most", "") == ["None", "null", "nan", "Most", None]


def test_na_replaces_the_words_for_missing(column):
    assert column("NA", "EU", "None", "", na=("None",)) == ["NA", "EU", None, None]


def test_a_code_for_missing_however_it_is_spelt(column):
    assert column("-99", "-99.0", "1.5", na=("-99",)) == [None, None, 1.5]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1e5", ".5", "+3"], [1e5, 0.5, 3]),
        (["12%", "50 %"], [0.12, 0.5]),
        (["(1,200.50)", "$3.25"], [-1200.5, 3.25]),
        (["TRUE", "false"], ["TRUE", "FALSE"]),
        (["T", "F"], ["TRUE", "FALSE"]),
        (["F", "M"], ["F", "M"]),
        (["Yes", "No"], ["Yes", "No"]),
        (["18-24", "25-34", "65+"], ["18-24", "25-34", "65+"]),
        (["10/19/94", "3/15/24"], ["1994-10-19", "2024-03-15"]),
        (["2061-03-15", "2061-03-16"], ["2061-03-15", "2061-03-16"]),
        (["2", "2.0", "1.5", "1.50", "1.05"], [2, 2, 1.5, 1.5, 1.05]),
        (["007", "7"], ["007", "7"]),
        (["00", "0"], ["00", "0"]),
        (["12345678901234567891", "12345678901234567892"], ["12345678901234567891", "12345678901234567892"]),
        (["2024-02-29", "2024-03-01T12:00:00+02:00"], ["2024-02-29", "2024-03-01 12:00:00"]),
        (["31/01/2024", "01/02/2024"], ["2024-01-31", "2024-02-01"]),
        (["01/31/2024", "01/02/2024"], ["2024-01-31", "2024-01-02"]),
        (["01.02.2024", "5 Mar 2024"], ["2024-02-01", "2024-03-05"]),
    ],
)
def test_what_cells_mean(column, written, expected):
    assert column(*written) == expected


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["1.5", "2.5", "n/a"], r'(?s)"n/a" in rows 3, 6.*na: \["NA", "n/a"\]'),
        (["1.5", "2.5", "12,5"], '"12,5" in rows 3, 6'),
        (["1", "?", "?", "?"], "among numbers"),
        (["1.5", "2.5", "Inf"], '"Inf" in rows 3'),
        (["1.5", "1e999"], "infinite in rows 2"),
        (["5%", "0.3"], "but % elsewhere"),
        (["TRUE", "FALSE", "n/a"], "among TRUE and FALSE"),
        (["01/02/2024", "03/04/2024"], "day or the month may come first"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], "among dates"),
        (["10/19/94", "3/15/58"], '"3/15/58" in rows 2.*century'),
        (["24/01/01", "24/01/15", "23/12/28"], "year may come first"),
        (["15-Mar-61", "19-Oct-55"], "century"),
        (["1.1", "1.2", "1.10"], '"1.10" in rows 3.*same as its "1.1"'),
    ],
)
def test_a_doubtful_column_is_refused_when_used(column, written, message):
    with pytest.raises(UserError, match=message):
        column(*written)


def test_codes_such_as_1_10_can_be_labels_or_numbers(load, cells, folder):
    (folder / "data.csv").write_text("item,y\n" + "1.1,1\n1.2,2\n" * 30 + "1.10,3\n")
    assert load("derive: {item: factor(item)}", "data.csv").table.columns["item"].levels == (
        "1.1",
        "1.10",
        "1.2",
    )
    assert cells(load('decimal: "."', "data.csv").table, "item")[-1] == 1.1


@pytest.mark.parametrize(
    ("rows", "options", "regions"),
    [
        ('"NA",1\n"EU",NA\nNA,3\n', {}, ["NA", "EU", None]),
        ('"NA",1\nEU,"NA"\n"",3\n', {}, ["NA", "EU", None]),
        ('"NA",1\n"EU",NA\nNA,3\n', {"na": ("NA",)}, [None, "EU", None]),
        ('"NA","1"\n"EU","NA"\n"NA","3"\n', {}, [None, "EU", None]),
    ],
    ids=["as R writes", "among numbers", "stated", "every cell quoted"],
)
def test_na_in_quotes_is_a_label_where_quotes_mark_text(read, cells, rows, options, regions):
    table = read('"region","y"\n' + rows * COPIES, **options)
    assert cells(table, "region")[:3] == regions
    assert cells(table, "y")[:3] == [1, None, 3]


def test_a_doubtful_column_stops_no_other(read, cells):
    assert cells(read("x,y\n1,1\n2,2\nn/a,3\n"), "y") == [1, 2, 3]


def test_decimals_or_thousands_is_asked_not_guessed(column):
    with pytest.raises(UserError, match="decimals or thousands"):
        column("1.234", "5.678", separator=";")
    assert column("1.234", "5.678", separator=";", decimal=".") == [1.234, 5.678]
    assert column("1.234", "5.678", separator=";", decimal=",") == [1234, 5678]


def test_round_thousands_follow_the_decimal_mark_of_their_neighbours(read, cells):
    table = read("pay;size\n" + "1.000;1,5\n25.000;2,25\n" * COPIES)
    assert cells(table, "pay")[:2] == [1000, 25000]


def test_any_text_gives_a_table_or_a_message(read):
    pieces = [
        *',,,,;\t\n\n\n"  .-%',
        "1",
        "23",
        "4.5",
        "a",
        "NA",
        "é",
        "²",
        "٣",
        "TRUE",
        "2024-01-02",
        "Total",
        "#",
    ]
    generator, outcomes = random.Random(1), set()
    for _ in range(400):
        width = generator.randint(1, 3)
        weights = [generator.random() ** 6 for _ in pieces]
        rows = [["".join(generator.choices(pieces, weights, k=2)) for _ in range(width)] for _ in range(30)]
        try:
            table = read("\n".join(map(",".join, [list("xyz")[:width], *rows])))
        except UserError as error:
            # This remedy goes with a library's own error, which here would be a fault of the reader.
            assert "is whole" not in error.remedy
            outcomes.add("message")
        else:
            assert all(len(value.numbers) == len(table) for value in table.columns.values())
            outcomes.add("table")
    assert outcomes == {"message", "table"}


def test_times_with_several_offsets_get_a_note(read):
    assert "off by the shift" in read("t\n2024-03-10T01:30-05:00\n2024-03-10T03:30-04:00\n").notes[0]
    assert not read("t\n2024-03-10T01:30:00Z\n2024-03-10T03:30:00+00:00\n").notes
