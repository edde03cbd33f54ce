"""The data that go with an asked survival curve, or with a forecast."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayescli.analysis.observed import observed_data
from bayescli.analysis.overlays import overlay_of

TIMES = {"t": {"grid": {"arm": "all", "z": 0, "at": {"from": 0, "to": 3, "points": 7}}}}
DAYS = np.arange("2021-01-01", "2021-04-11", dtype="datetime64[D]")
SHOPS = {"day": np.tile(DAYS, 2), "shop": np.repeat(["a", "b"], 100), "y": np.arange(200.0) + 0.5}
AHEAD = {"grid": {"day": {"from": "2021-04-01", "to": "2021-04-05", "by": "day"}}}


def overlay(fit):
    spec, dataset, fits = fit.arguments
    return overlay_of(spec, dataset, observed_data(dataset, fits), fit.answers()["q"])


def survival(study, right, ask="1 - cdf(t, t$at)", left="y | cens(k > 2)", **plot):
    return study(f"{left} ~ {right}", "weibull", newdata=TIMES, questions={"q": {"ask": ask, "plot": plot}})


@pytest.mark.parametrize(("ask", "tail"), [("1 - cdf(t, t$at)", "sf"), ("cdf(t, t$at)", "cdf")])
def test_each_arm_gets_scipys_kaplan_meier(study, ask, tail):
    fit = survival(study, "arm", ask)
    steps = overlay(fit).steps
    assert len(steps) == 2
    for arm, trace in enumerate(steps):
        own = fit.column("arm") == arm
        sample = stats.CensoredData.right_censored(fit.column("y")[own], fit.column("k")[own] > 2)
        assert_allclose(trace.y, getattr(stats.ecdf(sample), tail).evaluate(trace.x), atol=1e-12)
        assert (fit.answers()["q"].columns["arm"].numbers[trace.rows] == arm).all()


def test_it_is_not_laid_over_an_adjusted_curve_unasked(study):
    assert overlay(survival(study, "arm + z")) is None
    assert overlay(survival(study, "arm + z", points=True)).unadjusted
    assert overlay(survival(study, "arm", points=False)) is None


def forecast(study, filters, table=AHEAD, formula="y ~ day"):
    keys = {"dataset": {"filter": filters}, "newdata": {"t": table}, "questions": {"q": "predicted(t)"}}
    return overlay(study(formula, data=SHOPS, **keys))


def test_held_out_rows_are_those_dropped_for_their_date_alone(study):
    found = forecast(study, 'shop == "b" & day < "2021-04-01"')
    [history], [held_out] = found.history, found.held_out
    assert_allclose(held_out.y, np.arange(190, 195) + 0.5)
    assert_allclose(history.y, np.arange(170, 190) + 0.5)


def test_a_file_brings_its_own_outcomes_for_each_series(study):
    table = {"file": "rows.csv", "filter": 'day >= "2021-04-08"'}
    found = forecast(study, 'day < "2021-04-08"', table, "y ~ day + shop")
    assert (found.x, found.series) == ("day", ("shop",))
    assert [list(each.y) for each in found.held_out] == [[97.5, 98.5, 99.5], [197.5, 198.5, 199.5]]
    assert [each.y[-1] for each in found.history] == [96.5, 196.5]


def test_dates_within_the_data_are_no_forecast(study):
    assert forecast(study, 'shop == "a"') is None
