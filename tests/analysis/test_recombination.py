import numpy as np
import pytest

from bayescli.analysis.recombination import few_rows


@pytest.mark.parametrize("rank", [0, 3, 11])
def test_a_few_rows_have_the_averages_of_all(rank):
    rng = np.random.default_rng(rank)
    values = 1 + rng.normal(size=(40, rank)) * 0.2 ** np.arange(rank) @ rng.lognormal(size=(rank, 2000))
    weights = rng.dirichlet(np.ones(2000))
    rows, shares = few_rows(values, weights, 12, rng)
    assert len(rows) <= 12 and (shares > 0).all()
    np.testing.assert_allclose(values[:, rows] @ shares, values @ weights, atol=1e-7)
