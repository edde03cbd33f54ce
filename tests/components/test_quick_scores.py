"""The short cuts that LOO takes on large tables, for every kind of model, on made-up draws."""

import numpy as np
import pytest

from bayescli.analysis.loo import pointwise
from bayescli.analysis.loo.few_draws import FewDraws
from bayescli.analysis.loo.row_pass import RowPass
from bayescli.model.fitted import Posterior
from bayescli.model.latent.variables import variables_of
from components.examples import MODELS, build

DRAWS = 100


@pytest.mark.parametrize("name", MODELS)
def test_single_precision_and_cumulants_give_the_scores_of_importance_sampling(name, monkeypatch):
    model, rng = build(name), np.random.default_rng(0)
    if variables_of(model):
        pytest.skip("a parameter for each row leaves no row slight, and keeps double precision")
    blocks = {k: x * (1 + 0.01 * rng.normal(size=(len(x), DRAWS))) for k, x in model.start.items()}
    blocks["b"] += 0.002 * rng.normal(size=blocks["b"].shape)
    posterior = Posterior(model.layout, blocks, {}, {"lp__": np.zeros((1, DRAWS))})
    rows = np.arange(len(model.rows.distinct.rows))
    scoring = RowPass(model, np.full(len(rows), 1 / len(rows)))
    exact = pointwise._in_full(scoring, posterior, rows).by_row
    monkeypatch.setattr(pointwise, "_SMALL", 0)
    monkeypatch.setattr(pointwise, "_LEAST_IN_FULL", 1)
    single = pointwise._in_full(scoring, posterior, rows).by_row
    every = FewDraws(np.arange(DRAWS), np.ones((DRAWS, 1)), True)
    slight = pointwise._screened(scoring, posterior, every).by_row
    np.testing.assert_allclose(single[:4], exact[:4], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(slight[:4], exact[:4], rtol=2e-3, atol=3e-3)
