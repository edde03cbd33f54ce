"""Related effects with one row each, whose sd competes with the noise."""

import numpy as np
import pytest

from bayescli.fitting.sampling import fit_model
from bayescli.spec.records import Sampling
from modelling import model_of
from terms.matrices import write_matrix


def test_a_map_with_one_row_an_area_passes_at_once_and_matches_quadrature(tmp_path):
    rng, (north, east) = np.random.default_rng(3), np.divmod(np.arange(36), 6)
    neighbours = 1.0 * (abs(north - north[:, None]) + abs(east - east[:, None]) == 1)
    spatial = np.linalg.pinv(np.diag(neighbours.sum(axis=1)) - neighbours)
    y = rng.multivariate_normal(np.zeros(36), 2 * spatial + 0.3 * np.eye(36), method="cholesky")
    priors = {"Intercept": "normal(0, 5)", "sigma": "exponential(1)", "sdcar": "exponential(1)"}
    keys = {"matrices": {"W": str(write_matrix(tmp_path / "w.csv", neighbours))}}
    formula = 'y ~ car(W, gr = area, type = "icar")'
    fit = fit_model(model_of({"y": y, "area": np.arange(36)}, formula, priors=priors, keys=keys), Sampling())
    assert [attempt.problems for attempt in fit.attempts] == [()]

    # The intercept and the effects are integrated out along the map's eigenvectors, the constant first.
    values, vectors = np.linalg.eigh(spatial)
    sigma, sd = np.meshgrid(*[np.arange(0.005, 5, 0.01)] * 2)
    variances = sigma[..., None] ** 2 + sd[..., None] ** 2 * values + 36 * 25 * np.eye(36)[0]
    heights = -(np.log(variances) + (y @ vectors) ** 2 / variances).sum(axis=-1) / 2 - sigma - sd
    weights = np.exp(heights - heights.max())
    for name, grid in (("sigma", sigma), ("sdcar", sd)):
        mean, draws = np.average(grid, weights=weights), fit.posterior.parameters[name]
        spread = np.average((grid - mean) ** 2, weights=weights) ** 0.5
        assert draws.mean() == pytest.approx(mean, abs=0.12 * spread)
        assert draws.std() == pytest.approx(spread, rel=0.1)
