import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.imputation.chained import impute
from bayescli.language.values import Value, labels, logical, numbers

pytestmark = pytest.mark.filterwarnings("error")


def table_of(**columns):
    return Table("small.csv", columns, np.arange(len(next(iter(columns.values())).numbers)) + 1)


def imputed(table, count=5, seed=0):
    return impute(table, list(table.columns), count, np.random.default_rng(seed))


def assert_only_gaps_are_filled(table, copy):
    for name, before in table.columns.items():
        after = copy.columns[name]
        assert (after.kind, after.levels, after.order) == (before.kind, before.levels, before.order)
        np.testing.assert_array_equal(after.numbers[~before.missing], before.numbers[~before.missing])
        assert np.isin(after.numbers, before.numbers[~before.missing]).all()


def mixed_table():
    rng = np.random.default_rng(0)
    gaps = rng.random((4, 80)) < 0.2
    x = np.where(gaps[0], np.nan, rng.normal(size=80))
    return table_of(
        x=numbers(x),
        flag=logical(rng.random(80) < 0.5, gaps[1]),
        size=Value(np.where(gaps[2], np.nan, rng.choice([0, 2, 3], 80)), "label", tuple("SMLX"), "declared"),
        day=Value(np.where(gaps[3], np.nan, 19_000 + rng.integers(50, size=80)), "date"),
        constant=numbers(np.ones(80)),
        person=labels([f"p{row}" for row in range(80)]),
    )


def test_every_kind_of_column_is_filled_with_its_own_values():
    table = mixed_table()
    copies = imputed(table)
    assert len({copy.columns["x"].numbers.tobytes() for copy in copies}) == 5
    for copy in copies:
        assert_only_gaps_are_filled(table, copy)


def test_other_columns_and_the_original_are_untouched():
    table = mixed_table()
    (copy,) = impute(table, ["x", "flag"], 1, np.random.default_rng(0))
    assert copy.columns["day"] is table.columns["day"]
    assert table.columns["x"].missing.any()


def test_a_seed_fixes_each_imputation_whatever_the_count_and_the_order_of_columns():
    table = mixed_table()
    fewer = impute(table, list(table.columns)[::-1], 2, np.random.default_rng(0))
    for first, second in zip(fewer, imputed(table), strict=False):
        for name in table.columns:
            np.testing.assert_array_equal(first.columns[name].numbers, second.columns[name].numbers)


@pytest.mark.parametrize("count", [2, 3])
def test_perfectly_separated_labels_stay_mostly_on_their_side(count):
    truth = np.arange(120) % count
    table = table_of(
        label=Value(np.where(np.arange(120) < 30, np.nan, truth), "label", tuple("abc")[:count]),
        twin=Value(truth.astype(float), "label", tuple("xyz")[:count]),
    )
    assert np.mean([copy.columns["label"].codes[:30] == truth[:30] for copy in imputed(table, 20)]) > 0.9


def test_with_more_columns_than_rows_the_informative_one_is_used():
    rng = np.random.default_rng(0)
    noise = {f"noise{place}": numbers(rng.normal(size=120)) for place in range(300)}
    x = rng.normal(size=120)
    y = x + 0.1 * rng.normal(size=120)
    table = table_of(**noise, x=numbers(x), y=numbers(np.where(np.arange(120) < 30, np.nan, y)))
    filled = np.mean([copy.columns["y"].numbers[:30] for copy in imputed(table)], axis=0)
    assert np.corrcoef(filled, y[:30])[0, 1] > 0.9


@pytest.mark.parametrize(("cells", "message"), [([np.nan] * 3, "no observed"), ([1, np.inf, 2], "infinite")])
def test_a_column_that_cannot_serve_is_named(cells, message):
    with pytest.raises(UserError, match=f'"bad".*{message}'):
        imputed(table_of(bad=numbers(cells), x=numbers([1, np.nan, 3])))


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    rows=st.sampled_from([1, 2, 3, 6, 20, 60]),
    shapes=st.lists(
        st.tuples(
            st.sampled_from([None, 1e-200, 1, 1e200]),
            st.sampled_from([1, 2, 14, 25, 1000]),
            st.sampled_from([0, 0.3, 0.9]),
        ),
        min_size=1,
        max_size=4,
    ),
)
def test_any_small_table_is_completed(rows, shapes):
    rng = np.random.default_rng(rows)
    columns = {}
    for place, (unit, distinct, share_missing) in enumerate(shapes):
        gaps = (rng.random(rows) < share_missing) & (np.arange(rows) != place % rows)
        cells = np.where(gaps, np.nan, rng.integers(distinct, size=rows))
        columns[f"c{place}"] = numbers(cells * unit) if unit else numbers(cells).as_labels()
    table = table_of(**columns)
    assert_only_gaps_are_filled(table, imputed(table, 1)[0])
