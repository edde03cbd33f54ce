from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayescli.errors import UserError
from imputation.studies import copies, hidden, imputed

pytestmark = pytest.mark.filterwarnings("error")


def assert_only_gaps_are_filled(prepared):
    table = prepared.dataset.table
    for model in prepared.models:
        for name in model.columns:
            before, after = table.columns[name].take(model.table.source_rows - 1), model.table.columns[name]
            assert after.kind == before.kind and np.isfinite(after.numbers).all()
            assert after.take(~before.missing).texts() == before.take(~before.missing).texts()


def mixed(count=3):
    rng = np.random.default_rng(0)
    gaps = rng.random((4, 80)) < 0.2
    columns = {
        "x": np.where(gaps[0], np.nan, rng.normal(size=80)),
        "flag": np.where(gaps[1], None, rng.random(80) < 0.5),
        "size": np.where(gaps[2], None, rng.choice(["S", "L", "X"], 80)),
        "day": np.where(gaps[3], None, (np.datetime64("2024-01-01") + rng.integers(50, size=80)).astype(str)),
        "constant": np.ones(80),
        "person": [f"p{row}" for row in range(80)],
        "unused": hidden(np.arange(80), 0.5, rng),
        "y": rng.normal(size=80),
    }
    return imputed(columns, "y ~ x + flag + size + day", count=count, using=["constant", "person"])


def test_every_kind_of_column_is_filled_and_others_are_left():
    prepared = mixed()
    assert_only_gaps_are_filled(prepared)
    tables = [model.table for model in prepared.models]
    assert len({table.columns["x"].numbers.tobytes() for table in tables}) == 3
    assert tables[0].columns["unused"].missing.any() and prepared.dataset.table.columns["x"].missing.any()
    assert (tables[0].columns["day"].numbers % 1 == 0).all()
    np.testing.assert_array_equal(
        mixed().models[2].table.columns["x"].numbers, tables[2].columns["x"].numbers
    )


@pytest.mark.parametrize("formula", ["y ~ sqrt(x + 1)", "y ~ root", "y ~ cut(x, c(-1, 0, 1))"])
def test_no_value_lies_outside_the_domain_of_a_term(formula):
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, 100)
    columns = {"x": hidden(x, 0.4, rng), "y": x + rng.normal(size=100)}
    assert min(d["x"].min() for d in copies(columns, formula, derive={"root": "sqrt(x + 1)"})) >= -1


def test_a_column_derived_from_the_gaps_themselves_keeps_its_values():
    rng = np.random.default_rng(2)
    x = hidden(rng.normal(size=60), 0.3, rng)
    filled = copies({"x": x, "y": rng.normal(size=60)}, "y ~ x + gap", derive={"gap": "is.na(x)"}, count=2)
    assert all((d["gap"] == np.isnan(x)).all() for d in filled)


@pytest.mark.parametrize("wrapper", ["weights", "cens"])
def test_a_row_that_lacks_its_weight_or_censoring_is_not_fitted(wrapper):
    rng = np.random.default_rng(3)
    columns = {"w": np.append(np.nan, np.arange(39) % 2), "y": rng.normal(size=40)}
    (model,) = imputed(columns, f"y | {wrapper}(w) ~ 1").models
    assert model.table.source_rows.tolist() == list(range(2, 41))


def test_with_more_columns_than_observed_rows_the_informative_one_is_used():
    rng = np.random.default_rng(0)
    noise = {f"noise{place}": rng.normal(size=120) for place in range(100)}
    z = rng.normal(size=120)
    x = z + 0.1 * rng.normal(size=120)
    columns = noise | {"z": z, "x": np.where(np.arange(120) < 30, np.nan, x), "y": rng.normal(size=120)}
    filled = copies(columns, "y ~ .", count=5, priors={"slopes": "normal(0, 0.05)"})
    assert np.corrcoef(np.mean([d["x"][:30] for d in filled], axis=0), x[:30])[0, 1] > 0.9


def test_a_column_with_no_value_is_named():
    with pytest.raises(UserError, match=r'"bad".*no observed'):
        imputed({"bad": [np.nan] * 3, "y": [1, 2, 4]}, "y ~ bad")


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    rows=st.sampled_from([3, 6, 20, 60]),
    shapes=st.lists(
        st.tuples(
            st.sampled_from([None, 1e-30, 1, 1e30]),
            st.sampled_from([2, 14, 25, 1000]),
            st.sampled_from([0, 0.3, 0.8]),
        ),
        min_size=1,
        max_size=3,
    ),
)
@patch("bayescli.imputation.chained._MOST_SPACING", 15)
def test_any_small_table_is_completed_or_refused_in_words(rows, shapes):
    rng = np.random.default_rng(rows)
    columns, terms = {"y": rng.normal(size=rows)}, []
    for place, (unit, distinct, share_missing) in enumerate(shapes):
        gaps = (rng.random(rows) < share_missing) & (np.arange(rows) > 1)
        columns[f"c{place}"] = np.where(gaps, np.nan, rng.integers(distinct, size=rows) * (unit or 1))
        terms.append(f"c{place}" if unit else f"(1 | c{place})")
    try:
        prepared = imputed(columns, f"y ~ {' + '.join(terms)}", count=2)
    except UserError:
        assert rows <= 20
    else:
        assert_only_gaps_are_filled(prepared)


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [
        ("IMPUTED_COLUMNS", 200, "201 coefficients; with imputation"),
        ("DESIGN_NUMBERS", 10**6, "6,000 rows by"),
    ],
)
def test_a_model_too_wide_to_impute_is_refused_before_any_sampling(monkeypatch, limit, value, words):
    monkeypatch.setattr(f"bayescli.limits.{limit}", value)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 6000))
    columns = {"x": hidden(x, 0.1, rng), "g": [f"g{row % 200}" for row in range(6000)], "y": y}
    with pytest.raises(UserError, match=words):
        imputed(columns, "y ~ x + g", short=False)
