"""Months and quarters that are written as labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayescli.dataset.newdata import cases_from_file
from bayescli.errors import NOWHERE, UserError
from bayescli.language.calendar import periods_as_dates
from bayescli.language.values import labels
from bayescli.model.prediction.checks import check_cases
from bayescli.spec.tables import Source
from modelling import model_of, prepared_of


@pytest.mark.parametrize(
    "text",
    ["1920-04", "1920/04", "1920M4", "04/1920", "Apr 1920", "april-1920", "1920 Apr", "1920Q2", "Q2 1920"],
)
def test_a_period_is_its_first_day(text):
    assert periods_as_dates(labels([text, None])).texts() == ["1920-04-01", None]


@pytest.mark.parametrize("texts", [["1920-13"], ["1920-1"], ["1920-01", "later"], ["2010-11", "2011-12"]])
def test_what_may_be_something_else_stays_a_label(texts):
    assert periods_as_dates(labels(texts)).kind == "label"


@pytest.mark.parametrize(
    "terms", ["ar(t)", "lag(y, 1, time = t)", "fourier(t, 365.25)", "as.Date(t) + quarter(t)"]
)
def test_a_model_of_months_is_that_of_their_first_days(terms):
    rng = np.random.default_rng(1)
    months, y = rng.permutation(np.datetime64("1920-01") + np.arange(30))[:27], rng.normal(size=27)
    written = [f"{month:%b %Y}" for month in months.tolist()], months.astype("M8[D]").astype(str)
    models = [model_of({"y": y, "t": t}, f"y ~ {terms}") for t in written]
    point = {key: values + 0.3 * (key != "b") + 1e-4 for key, values in models[1].start.items()}
    assert_allclose(*(model.log_likelihood(model.rows, point) for model in models))
    assert models[0].table.columns["t"].kind == "label"


def test_other_labels_are_told_how_to_become_times():
    columns = {"y": [1.0, 3, 2, 5], "t": list("abcd")}
    with pytest.raises(UserError) as raised:
        model_of(columns, "y ~ ar(t)")
    assert "dataset.levels, and write as.numeric(t)" in raised.value.remedy
    assert (
        "ar[1]" in model_of(columns, "y ~ ar(as.numeric(t))", levels={"t": list("abcd")}).layout["ar"].names
    )


def test_a_later_month_may_be_asked_about_but_a_misspelt_one_may_not(tmp_path):
    prepared = prepared_of({"y": [1.0, 3, 2, 5], "t": [f"1920-0{n}" for n in range(1, 5)]}, "y ~ ar(t)")

    def check(label):
        (path := tmp_path / "new.csv").write_text(f"t\n{label}\n")
        cases = cases_from_file(Source(NOWHERE, path), prepared.dataset)
        check_cases(cases, prepared.model, prepared.dataset)

    check("1921-01")
    for label in ("1920-31", "Jan 1920"):
        with pytest.raises(UserError, match="never saw"):
            check(label)
