"""A cox model answers only for times within its follow-up."""

import numpy as np
import pytest

from bayescli.analysis.questions.predictions import predict_cases
from bayescli.dataset.table import Cases
from bayescli.errors import UserError

DATA = {"time": np.arange(11.0, 51), "entry": np.full(40, 10), "x": np.resize([0, 1], 40)}
NEWDATA = {"short": {"x": 1, "entry": 10}, "long": {"x": 0, "entry": 10}, "early": {"x": 1, "entry": 2}}


@pytest.fixture
def fit(study):
    fixed = {"Intercept": -2, "x": 3.5} | {f"sbhaz[{n}]": 1 / 6 for n in range(1, 7)}
    formula = "time | trunc(lb = entry) ~ x"
    return study(formula, "cox", data=DATA, newdata=NEWDATA, fixed=fixed, draws=2000)


@pytest.mark.parametrize(
    ("question", "problem"),
    [
        ("expected(short)", "does not estimate"),
        ("cdf(short, 51)", "past the last follow-up, at 50"),
        ("predicted(long) > 20", "chance of outlasting"),
        ("cdf(early, 20)", "before the earliest entry"),
    ],
)
def test_what_lies_outside_is_refused(fit, question, problem):
    with pytest.raises(UserError, match=problem):
        fit.ask(question)


def test_simulated_times_agree_with_the_cdf(fit):
    gaps = fit.draws("(predicted(short) <= 15) - cdf(short, 15)")
    assert abs(gaps.mean()) < 4.5 * gaps.std() / np.sqrt(gaps.size)


def test_predict_gives_no_number_past_the_last_follow_up(fit):
    [predictions] = predict_cases(*fit.arguments, Cases(fit.prepared.model.table.take(np.arange(2))))
    assert predictions.expected is None
    assert np.isinf(predictions.predicted.upper).tolist() == [True, False]
