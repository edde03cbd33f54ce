"""Parts of dates, and arithmetic with them."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from bayescli.errors import UserError
from bayescli.language.values import Value


def test_parts_agree_with_the_standard_library(column):
    hours = np.random.default_rng(1).integers(-900_000, 900_000, 2000)
    moments = [datetime(1970, 1, 1) + timedelta(hours=int(hour)) for hour in hours]
    day = Value(hours / 24, "date")
    for part in ("year", "month", "hour"):
        assert column(f"{part}(d)", d=day).numbers.tolist() == [getattr(m, part) for m in moments]
    assert column("quarter(d)", d=day).numbers.tolist() == [(m.month + 2) // 3 for m in moments]
    assert column("as.numeric(weekday(d))", d=day).numbers.tolist() == [m.isoweekday() for m in moments]


@pytest.mark.parametrize(
    ("text", "kind", "first"),
    [
        ("day + 31", "date", "1970-02-01"),
        ("day - 0.25", "date", "1969-12-31 18:00:00"),
        ('day - "1969-12-01"', "number", "31"),
        ("day - 10000", "number", "-10000"),
        ("day - max(day)", "number", "-365"),
        ("max(day) - pmin(day + 5, day + 2)", "number", "363"),
        ("floor(day + 1.5)", "date", "1970-01-02"),
        ("day + sd(day) * 0", "date", "1970-01-01"),
        ("weekday(day)", "label", "Thursday"),
        ("factor(month(day - 1))", "label", "12"),
        ('weekday(day) >= "Saturday"', "logical", "FALSE"),
    ],
)
def test_what_is_a_date_and_what_a_number(column, text, kind, first):
    value = column(text)
    assert (value.kind, value.texts()[0], value.texts()[3]) == (kind, first, None)


def test_a_frozen_date_stays_a_date(column):
    frozen = {}
    column("day - min(day)", frozen)
    later = column("day - min(day)", frozen, rows=[4])
    assert (later.kind, later.numbers.tolist()) == ("number", [365])


@pytest.mark.parametrize(
    ("text", "message"),
    [("year(x)", "needs dates"), ("weekday(day) == 5", 'no label "5"'), ("zzz(x)", "lag, .*weekday, hour")],
)
def test_refusals(column, text, message):
    with pytest.raises(UserError, match=message):
        column(text)
