"""The automatic effect curves, and predictions for a file."""

import numpy as np
from numpy.testing import assert_allclose

from bayescli.analysis.effect_curves import effect_curves
from bayescli.analysis.questions.predictions import predict_cases
from bayescli.dataset.newdata import build_cases


def curves_of(fit):
    return {curve.question.name.text: curve for curve in effect_curves(*fit.arguments)}


def test_numbers_used_as_levels_keep_to_them(study):
    curves = curves_of(study(["y ~ factor(n) + mo(dose) + s(x, by = arm)", "sigma ~ z"]))
    assert set(curves) == {"n", "dose", "x", "arm"}
    assert curves["dose"].labels["dose"].texts() == ["1", "2", "3", "4", "5"]


def test_a_column_derived_within_groups_is_its_own_axis(study):
    fit = study("y ~ level + (1 | g)", dataset={"derive": {"level": "mean(x, by = g)"}})
    (curve,) = curves_of(fit).values()
    assert_allclose(curve.draws, fit["Intercept"] + fit["level"] * curve.labels["level"].numbers[:, None])


def predictions(fit):
    spec, dataset, _ = fit.arguments
    return predict_cases(*fit.arguments, build_cases(spec.newdata, dataset, fit.prepared.model.table)["t"])[0]


def test_prediction_intervals(study):
    fixed = {"Intercept": 1, "x": 2, "sigma": 3}
    found = predictions(study("y ~ x", newdata={"t": {"x": [0, 1, 0]}}, draws=40_000, fixed=fixed))
    assert_allclose(found.expected.mean, [1, 3, 1])
    assert_allclose(found.predicted.upper, np.array([1, 3, 1]) + 1.96 * 3, atol=0.15)


def test_predicted_categories_are_probabilities(study):
    found = predictions(study("vote ~ x", "categorical", newdata={"t": {"x": [0, 1]}}))
    assert found.categories == ("left", "mid", "right") and found.predicted is None
    assert_allclose(found.expected.mean.reshape(2, 3).sum(axis=1), 1)
