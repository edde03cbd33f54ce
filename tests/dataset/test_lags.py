"""lag() wherever an expression is worked out. Sales are 100 times the store plus the day of the month."""

import pytest

from bayescli.dataset.loading import load_dataset, with_formula_lags
from bayescli.dataset.newdata import build_cases, cases_from_file
from bayescli.errors import NOWHERE, Located, UserError
from bayescli.spec.tables import Source

SALES = """\
day,store,sales,mood
2024-01-03,1,103,low
2024-01-01,2,201,high
2024-01-01,1,101,high
2024-01-05,1,105,low
2024-01-02,2,202,low
2024-01-02,1,102,high
"""
LAG = "lag(sales,1,time=day,by=store)"
LAST = f'derive: {{last: "{LAG}"}}'


@pytest.fixture(autouse=True)
def sales(folder):
    (folder / "sales.csv").write_text(SALES)


@pytest.fixture(params=["derived", "in the formula"])
def lags(request, spec_with, cells):
    """The lags of a newdata table, whichever way the lag is written."""

    def found(table="{from: data}", steps="", others=""):
        is_derived = request.param == "derived"
        spec = spec_with(f"{{path: sales.csv, {steps} {LAST * is_derived}}}", f"{{t: {table}, {others}}}")
        dataset = with_formula_lags(load_dataset(spec.dataset), [Located(f"sales ~ {LAG}")])
        return cells(
            build_cases(spec.newdata, dataset, dataset.table)["t"].table, "last" if is_derived else LAG
        )

    return found


def test_a_lag_goes_by_time_and_is_missing_across_a_gap(lags):
    assert lags() == [102, None, None, None, 201, 101]


def test_a_lag_reads_rows_that_a_filter_drops(lags):
    assert lags(steps="filter: sales %% 100 != 2,") == [102, None, None, None]
    assert lags('{from: data, filter: day == "2024-01-02"}') == [201, 101]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("{day: [2024-01-06, 2024-01-07, 2024-01-03], store: [1, 1, 2]}", [105, None, 202]),
        ("{day: [2024-01-07, 2024-01-06], store: 1, sales: [7, 6]}", [6, 105]),
        ("{day: 2024-01-02, store: 9}", [None]),
        ("{from: data, filter: sales == 105, set: {day: day + 1}}", [105]),
        ("{from: data, filter: sales %% 100 > 1 & store == 1, set: {sales: sales * 2}}", [204, None, 101]),
        ("{from: data, filter: store == 2, cross: {sales: [1, 2]}}", [None, None, 1, 2]),
    ],
)
def test_cases_look_in_their_own_rows_and_then_in_the_dataset(lags, table, expected):
    assert lags(table) == expected


def test_a_table_keeps_the_history_of_the_one_it_starts_from(lags):
    doubled = "doubled: {from: data, set: {sales: sales * 2}}"
    assert lags("{from: doubled, filter: sales == 206, set: {sales: 0}}", others=doubled) == [204]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("{sales: 3, store: 1}", 'lacks "day"'),
        ("{day: '2024-01-06 12:00', store: 1}", "off its step of 1 day"),
        ("{grid: {day: [2024-01-06, 2024-01-07], store: 1, sales: [1, 2]}}", "several values of sales"),
    ],
)
def test_a_lag_that_cases_leave_open_is_refused(lags, table, message):
    with pytest.raises(UserError, match=message):
        lags(table)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (
            'derive: {a: "lag(mood, time = day, by = c(store, store > 0))"}',
            ["high", None, None, None, "high", "high"],
        ),
        (
            'derive: {a: "lag(lag(sales, time = day, by = store), 2, day, store)"}',
            [None, None, None, 102, None, None],
        ),
        ('filter: sales %in% 103:105, derive: {c: center(sales), a: "lag(c, 1, day, store)"}', [-2, None]),
        ('filter: "lag(sales, 1, day, store) < 200", derive: {a: sales}', [103, 102]),
    ],
)
def test_labels_nested_lags_statistics_and_filters(load, cells, steps, expected):
    assert cells(load(steps, "sales.csv").table, "a") == expected


def test_files_for_predict(load, folder, cells):
    dataset = load(f"filter: store == 1, {LAST}", "sales.csv")
    (folder / "next.csv").write_text("day,store\n2024-01-06,1\n")
    for name, expected in {"next.csv": [105], "sales.csv": [102, None, None, None, 201, 101]}.items():
        assert cells(cases_from_file(Source(NOWHERE, folder / name), dataset).table, "last") == expected


def test_a_small_change_for_a_slope_leaves_the_lags(load, cells):
    dataset = load(LAST, "sales.csv")
    moved = dataset.rederive(dataset.table, {"sales": dataset.table.columns["store"]})
    assert cells(moved, "last") == cells(dataset.table, "last")


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("derive: {a: lag(sales)}", "needs the time"),
        ('derive: {a: "lag(sales, time = day)"}', r"day has the same time in rows 2, 3 of sales\.csv"),
        ('filter: store == 1, derive: {a: "lag(sales, time = day)"}', "rows that the filter drops"),
        ('derive: {a: "lag(sales, 0, day, store)"}', "whole number"),
        (f'derive: {{a: "{LAG}", sales: log(sales)}}', "cannot be overwritten"),
    ],
)
def test_refusals(load, steps, message):
    with pytest.raises(UserError, match=message):
        load(steps, "sales.csv")


@pytest.mark.parametrize("steps", ["", "filter: t != 3,"])
def test_a_code_for_a_missing_value_is_not_lagged(load, folder, cells, steps):
    rows = "".join(f"{t},{-999 if t == 3 else t + 0.5}\n" for t in range(9))
    (folder / "coded.csv").write_text("t,x\n" + rows)
    with pytest.raises(UserError, match="looks like a code"):
        cells(load(steps + 'derive: {a: "lag(x, time = t)"}', "coded.csv").table, "a")


def test_stacked_imputations_are_refused(load, folder):
    (folder / "stack.csv").write_text("m,t,x\n1,1,5\n1,2,6\n2,1,7\n2,2,6\n")
    with pytest.raises(UserError, match="does not work on stacked imputations"):
        load('imputations: m, derive: {a: "lag(x, time = t)"}', "stack.csv")
