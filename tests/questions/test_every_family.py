"""In every family the simulated outcomes agree with the mean and the distribution function."""

import numpy as np
import pytest

from bayescli.analysis.effect_curves import effect_curves
from bayescli.families.catalog import family_class
from families.outcomes import FAMILIES, LABELLED

DRAWS = 10_000
WITH_A_MEAN = [family for family in FAMILIES if family != "cox"]
WRAPPED = [
    ("y | trunc(lb = 0)", "gaussian"),
    ("k | trunc(ub = 6)", "poisson"),
    ("y | se(share)", "gaussian"),
    ("y | cens(z > 1)", "weibull"),
    ("sqrt(y)", "gaussian"),
    ("y", "gamma(identity)"),
]


def left_side(family):
    if "trials" in family_class(family).wrappers:
        return "k | trials(n)"
    if family in LABELLED or "poisson" in family or "negb" in family:
        return "k"
    return "won" if family == "bernoulli" else "share"


@pytest.mark.parametrize(("left", "family"), [*((left_side(f), f) for f in WITH_A_MEAN), *WRAPPED])
def test_simulations_agree_with_the_mean_and_cdf(study, left, family):
    has_labels = family in LABELLED
    mean = "expected(t, scores = 0:4)" if has_labels else "expected(t)"
    at = 1 if left.startswith("k") else 2 if "lognormal" in family else 0.7  # well inside the range
    questions = {
        "mean": f"{'sin' * (family == 'von_mises')}(as.numeric(predicted(t)) - {mean})",  # angles go round
        "cdf": f"(predicted(t) <= {at}) - cdf(t, {at})",
        "slope": mean.replace("expected(t", "slope(t, x"),
    }
    newdata = {"t": {"rows": {"x": [1, 2], "n": 6, "share": 0.4}, "groups": "typical"}}
    fixed = {"Intercept": 0.5, "x": 0.2}
    fit = study(
        f"{left} ~ x + (1 | g)", family, newdata=newdata, questions=questions, draws=DRAWS, fixed=fixed
    )
    answers = fit.answers()
    for name in ("mean", "cdf"):
        summary = answers[name].summary
        assert (np.abs(summary.mean) <= 4.5 * summary.sd / np.sqrt(DRAWS)).all(), name
    assert (answers["slope"].summary.mean > 0).all()
    small = study(f"{left} ~ x + (1 | g)", family, draws=10, fixed=fixed)
    assert [curve.question.name.text for curve in effect_curves(*small.arguments)] == ["x"]
