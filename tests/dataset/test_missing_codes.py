import pytest

from bayescli.errors import UserError

AGES = list(range(20, 60))


@pytest.fixture
def with_x(load, folder):
    def table(values, steps=""):
        (folder / "people.csv").write_text("x,y\n" + "".join(f"{x},{n % 7}\n" for n, x in enumerate(values)))
        return load(steps).table

    return table


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        *((AGES, [code]) for code in (-999, 999, -99, 9999, -9999, 999.9, 888)),
        (AGES, [99, 99]),
        (AGES, [-1, -1]),
        (AGES, [998, 999]),
        ([1, 2, 3, 4, 5] * 4, [99]),
        ([0, 1] * 10, [9, 9]),
        ([0, 150, 30_000, 250_000], [-99]),
        ([1, 2, 3, 4, 5] * 8, [9, 9]),
        ([1, 2, 3, 4, 5] * 8, [8, 9, 9] * 2),
        ([1, 2, 3, 4, 5] * 8, [-9, -8] * 10),
        (list(range(1, 200, 3)), [-9] * 30),
        (list(range(1, 200, 3)), [-200] * 30),
        (list(range(-10, 40)), [-200] * 5),
        (["2024-03-15", "2024-05-01"], ["9999-12-31"]),
        (["1948-03-15", "2004-05-01"], ["1900-01-01"]),
        ([-12.5, 3, 28.1], [-999]),
    ],
)
def test_a_code_far_from_the_rest_stops_only_its_own_column(with_x, cells, values, codes):
    table = with_x(values + codes)
    assert len(cells(table, "y")) == len(values + codes)
    with pytest.raises(UserError, match=f"has {codes[0]}.* looks like a code"):
        cells(table, "x")


@pytest.mark.parametrize(
    "values",
    [
        [*range(18, 95), 99, 99],
        list(range(1, 1000)),
        [199, 299, 499, 999] * 5,
        [-1, 0, 1] * 5,
        [-1, 1] * 5,
        [*range(30), -1, -1],
        [-120, -99, 40],
        [-99, -80, -45, 60],
        [*AGES, 1234],
        [1, 3, 9] * 5,
        [0, 1, 2, 3, 9] * 20,
        [0] * 40 + [1] * 20 + [2] * 8 + [3, 3, 4, 9],
        [-14, *range(0, 90, 7)] * 10,
        [*AGES, -250],
        ["1900-01-01", "1950-01-01", "2000-01-01"],
        ["1970-01-01", "1970-02-01", "1970-03-01"],
        [90, 91, 92, 99, 99, 90, 91],
    ],
)
def test_ordinary_numbers_pass(with_x, cells, values):
    assert cells(with_x(values), "x") == values


@pytest.mark.parametrize(
    ("steps", "last"),
    [
        ("na: -999", None),
        ("recode: {x: {-999: null}}", None),
        ("recode: {x: {-999: -999}}", -999),
        ("filter: x > 0", 59),
        ('derive: {x: "ifelse(x < 0, NA, x)"}', None),
        ('derive: {x: "ifelse(x %in% c(-999, -99), 0, x)"}', 0),
        ("derive: {x: factor(x)}", "-999"),
    ],
)
def test_the_ways_out(with_x, cells, steps, last):
    assert cells(with_x([*AGES, -999], steps), "x")[-1] == last


@pytest.mark.parametrize(
    "steps", ["derive: {a: x / 10, z: scale(a)}", "derive: {z: x > 40}", "filter: x > 40"]
)
def test_a_code_does_not_slip_through_a_step(with_x, cells, steps):
    with pytest.raises(UserError, match=r'"x" of people.csv has 999'):
        cells(with_x([*AGES, 999], steps), "z")


def test_one_high_value_among_measurements_gets_a_note(with_x, cells):
    table = with_x([age + 0.5 for age in AGES] + [999])
    assert cells(table, "x")[-1] == 999
    assert "has 999 in row 41" in table.notes[0]


def test_a_code_in_a_file_of_cases(with_x, case, cells, folder):
    with_x(AGES)
    (folder / "new.csv").write_text("x\n30\n-999\n")
    with pytest.raises(UserError, match=r"new.csv has -999"):
        cells(case("{file: new.csv}"), "x")
    assert cells(case("{file: new.csv}", "recode: {x: {-999: null}}"), "x") == [30, None]


def test_the_ways_out_for_a_date(with_x, cells):
    days = ["2024-03-15", "2024-05-01", "9999-12-31"]
    for steps in ("na: 9999-12-31", "recode: {x: {9999-12-31: null}}"):
        assert cells(with_x(days, steps), "x") == [*days[:2], None]
    assert cells(with_x(days, "recode: {x: {9999-12-31: 9999-12-31}}"), "x") == days


def test_a_spreadsheets_number_among_dates(with_x, cells):
    days = ["2024-01-27", "2024-01-28", 45320]
    with pytest.raises(UserError, match="45320: 2024-01-29"):
        cells(with_x(days), "x")
    assert cells(with_x(days, "recode: {x: {45320: 2024-01-29}}"), "x")[-1] == "2024-01-29"
