import numpy as np
import pytest
from scipy.special import softmax

from bayescli.imputation.conditionals import pick
from bayescli.imputation.regression import log_chances, logistic_draw


def draw_labels(known, codes, unknown, rng):
    seen = codes == np.arange(codes.max() + 1)[:, None]
    return pick(log_chances(unknown, logistic_draw(known, seen, rng)), rng)


@pytest.mark.parametrize("slopes", [[0, 1.5], [0, 1, -2, 0.5]])
def test_labels_come_with_the_chances_that_made_the_data(slopes):
    rng = np.random.default_rng(0)
    coefficients = np.array([np.linspace(0, 1, len(slopes)), slopes])
    known = np.column_stack([np.ones(20_000), rng.normal(size=20_000)])
    codes = (known @ coefficients + rng.gumbel(size=(20_000, len(slopes)))).argmax(axis=1)
    drawn = draw_labels(known, codes, np.tile([1, 0.7], (20_000, 1)), rng)
    assert np.bincount(drawn) / 20_000 == pytest.approx(softmax([1, 0.7] @ coefficients), abs=0.025)


def test_shares_vary_between_imputations_as_their_posterior_does():
    rng = np.random.default_rng(0)
    counts = np.array([100, 60, 40])
    known, codes, unknown = np.ones((200, 1)), np.repeat([0, 1, 2], counts), np.ones((2000, 1))
    shares = [np.bincount(draw_labels(known, codes, unknown, rng)) / 2000 for _ in range(600)]
    variance = counts / 200 * (1 - counts / 200) * (1 / 200 + 1 / 2000)
    assert np.std(shares, axis=0) == pytest.approx(np.sqrt(variance), rel=0.1)
