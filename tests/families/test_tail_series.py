"""Tails that Stan sums for all rows at once are NumPy's, where the series holds and where it does not."""

import numpy as np
import pytest
import stanli
from scipy import integrate, stats

from bayescli.families.skewed_tails import skewed_tail
from bayescli.language.stan import Code
from bayescli.model.likelihoods.independent import stan_density
from bayescli.stan.fragment import Fragment, program_text
from families.outcomes import learned
from families.test_stan_against_numpy import Twins

ROWS = 24
COUNTS = np.append(np.arange(ROWS - 3), [56, 57, 70])


@pytest.mark.parametrize(
    ("family", "y", "mu", "others"),
    [
        (
            "student",
            np.sinh(np.linspace(-4, 4, ROWS)),
            0.3,
            [[0.1, 1.2], [0.1, 4.0], [1.0, 25.0], [0.7, 300]],
        ),
        ("skew_normal", np.linspace(-4, 4, ROWS), 0.3, [[1.1, a] for a in (2, 0, -0.6, 1, -1, 5, -5)]),
        ("gamma", np.geomspace(0.05, 9, ROWS), 2, [[1.7], [0.2], [12], [70]]),
        ("beta", np.linspace(0.01, 0.99, ROWS), 0.4, [[5], [0.3], [30], [120]]),
        ("poisson", COUNTS, 9, [[]]),
        ("poisson", COUNTS, 0.4, [[]]),
        ("negbinomial", COUNTS, 9, [[1], [0.2], [80]]),
        ("binomial", COUNTS, 0.2, [[]]),
        ("binomial", COUNTS, 0.97, [[]]),
    ],
)
def test_both_tails_from_the_middle_to_far_out(family, y, mu, others):
    left = "y | cens(c)" + " + trials(75)" * (family == "binomial")
    twins = Twins(*learned(left, family, y=np.tile(y, 2), c=np.repeat([1, -1], ROWS)), None, "mu", mu)
    assert "doubt" in twins.program()[0]
    points = np.tile(twins.centre, (len(others) + 1, 1))
    points[:, : 2 * ROWS] += np.random.default_rng(1).uniform(-0.1, 0.1, (len(points), 2 * ROWS))
    points[:-1, 2 * ROWS :] = others
    if family == "student":
        points[:, -2] += 0.5
    twins.check(points)


def test_counts_whose_chance_of_zero_underflows():
    outcome, observed = learned("y | cens(-1) + trials(45)", "binomial", y=[40, 44])
    Twins(outcome, observed, None, "mu", 0.5).check(np.array([[1.0, 2.0], [17.0, 17.0]]))


@pytest.mark.parametrize(
    ("z", "alpha"), [(1, -3.4), (1, -3.6), (0.2, -60), (9, -0.5), (3, -8), (5, 2), (-2, -9)]
)
def test_the_short_side_of_a_skew_normal_keeps_its_digits(z, alpha):
    truth = integrate.quad(stats.skewnorm(alpha).pdf, z, z + 12, epsabs=0, epsrel=1e-12, points=[z + 0.1])[0]
    np.testing.assert_allclose(skewed_tail(np.array(z, float), np.array(alpha, float)), truth, 1e-9)


def test_rows_that_are_truncated_alike_share_one_chance():
    columns = {"y": [1, 2, 3, 4, 2.5], "lb": [0, 0.5, 0, 0.5, 0], "w": [0, 2, 1, 0.5, 3]}
    outcome, observed = learned("y | weights(w) + trunc(lb = lb)", "gaussian", **columns)
    own = Fragment({"data": "int N;", "parameters": "real eta; real sigma;"})

    def density(alike):
        fragment = stan_density(
            outcome, observed, None, {"mu": Code("eta")}, {"sigma": Code("sigma")}, True, alike
        )
        model = stanli.Model(stan_code=program_text([], [own, fragment]), data={"N": 5, **fragment.data})
        return np.hstack(model.log_prob_grad(np.array([0.4, 1.3])))

    np.testing.assert_allclose(density(np.array([0, 1, 0, 1, 0])), density(None), 1e-12)
