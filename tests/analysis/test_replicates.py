import numpy as np
import pytest

from bayescli.analysis import predictive_checks as module
from bayescli.analysis.predictive_checks import replicates
from projects import line_data


def test_replicates_follow_their_rows_with_the_residual_spread(fit_of, monkeypatch):
    data = line_data(400)
    _, fits = fit_of(data)
    monkeypatch.setattr(module, "MOST_ROWS", 100)
    rows, simulated = replicates(fits, 1, 200)
    assert simulated.shape == (200, 100)
    assert (np.diff(rows) > 0).all()
    noise = simulated - (1 + 2 * data["x"] + 3 * (data["arm"] == "b"))[rows]
    assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.15)
    assert np.array_equal(simulated, replicates(fits, 1, 200)[1])


def test_replicates_from_the_priors_have_the_priors_spread(fit_of):
    priors = {"Intercept": "normal(100, 4)", "sigma": "constant(3)"}
    _, simulated = replicates(
        fit_of(line_data(), formula="y ~ 1", priors=priors, prior_only=True)[1], 1, 1000
    )
    assert (simulated.mean(), simulated.std()) == pytest.approx((100, 5), abs=0.5)
