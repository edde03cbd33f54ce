"""Mixtures against SciPy, and in Stan against NumPy."""

import numpy as np
import pytest
import stanli
from scipy import integrate, stats

from bayescli.errors import UserError
from bayescli.families.catalog import family_class
from bayescli.language.stan import Code
from bayescli.model.likelihoods.independent import IndependentRows, stan_density
from bayescli.stan.fragment import Fragment, program_text
from families.outcomes import FAMILIES, TYPICAL, learned, scipy_parts, typical_mu
from families.test_stan_against_numpy import COUNTS, EVERYTHING, example

MIXABLE = [name for name in FAMILIES if family_class(name).mixes]
SHARES = np.array([0.3, 0.7])


def partner(name):
    """Another family for the same kind of outcome, so that what either leaves out of its density shows."""
    kind = family_class(name)
    alike = [
        n
        for n in MIXABLE
        if (family_class(n).support, family_class(n).counts_successes)
        == (kind.support, kind.counts_successes)
    ]
    return alike[(alike.index(name) + 1) % len(alike)]


def values_of(outcome, observed, mus, draws=1):
    linear = {
        key: np.full((draws, len(observed)), outcome.links[key].forward(np.array(mu)))
        for key, mu in zip(outcome.family.means, mus, strict=True)
    }
    constant = {p.name: TYPICAL[p.kind] for p in outcome.parameters(observed, 0.0)}
    constant |= dict(zip(("theta1", "theta2"), SHARES, strict=True))
    return outcome.values(linear, {name: np.full((draws, 1), x) for name, x in constant.items()})


@pytest.mark.parametrize(
    "names", [("gaussian", "student"), ("gamma", "lognormal"), ("poisson", "negbinomial")]
)
@pytest.mark.parametrize(("lb", "ub"), [(-np.inf, np.inf), (1, 6)])
def test_a_truncated_and_censored_mixture_is_the_weighted_sum(names, lb, ub):
    mus = [4.0, typical_mu(names[1])]
    parts = [scipy_parts(name, mu)[1] for name, mu in zip(names, mus, strict=True)]
    discrete = "poisson" in names

    def whole(method, y):
        return SHARES @ [getattr(part, method)(y) for part in parts]

    before, mass = whole("cdf", lb - 1e-12), whole("cdf", ub) - whole("cdf", lb - 1e-12)
    outcome, observed = learned(
        "y | cens(c) + trunc(lb, ub) + weights(w)", f"mixture{names}".replace("'", ""),
        y=[2] * 3, c=[0, 1, -1], lb=[lb] * 3, ub=[ub] * 3, w=[1, 2, 0.5],
    )  # fmt: skip
    values, below = values_of(outcome, observed, mus), (whole("cdf", 2) - before) / mass
    wanted = np.log([whole("pmf" if discrete else "pdf", 2) / mass, 1 - below, below]) * [1, 2, 0.5]
    np.testing.assert_allclose(IndependentRows(outcome).log_likelihood(observed, values)[0], wanted, 1e-8)
    means = [
        part.expect(lb=max(lb, part.support()[0]), ub=min(ub, 300 if discrete else np.inf)) for part in parts
    ]
    np.testing.assert_allclose(outcome.mean(observed, values), SHARES @ means / mass, 1e-6)
    many = values_of(outcome, observed, mus, 4000)
    draws = IndependentRows(outcome).draw(observed, many, np.random.default_rng(1), (4000, 3))
    assert abs((draws <= 2).mean() - below) < np.sqrt(np.log(2e6) / (2 * draws.size))


@pytest.mark.parametrize(("left", "inverse"), [("log(y)", np.exp), ("sqrt(y)", lambda x: max(x, 0) ** 2)])
def test_the_mean_of_a_transformed_outcome(left, inverse):
    outcome, observed = learned(left, "mixture(gaussian, gaussian)", y=[1, 2])
    means = [
        integrate.quad(lambda x, mu=mu: inverse(x) * stats.norm.pdf(x, mu, 0.8), -9, 19)[0] for mu in (0.5, 6)
    ]
    np.testing.assert_allclose(
        outcome.mean(observed, values_of(outcome, observed, [0.5, 6])), SHARES @ means, 1e-6
    )


@pytest.mark.parametrize("safe", [False, True])
@pytest.mark.parametrize("name", [*MIXABLE, "binomial(cloglog)"])
def test_stan_has_each_components_whole_density(name, safe):
    """With `safe`, also under every wrapper, and with a formula for each parameter of the first."""
    plain = name.partition("(")[0]
    outcome, observed = example(plain, EVERYTHING * safe, f"mixture({name}, {partner(plain)})")
    mus = {"mu1": typical_mu(plain), "mu2": 0.8 * typical_mu(partner(plain))}
    centres = mus | {p.name: TYPICAL[p.kind] for p in outcome.parameters(observed, 0.0)}
    varying = [key for key in centres if key in mus or (safe and key.endswith("1"))]
    sizes = {key: len(observed) if key in varying else 1 for key in centres} | {"theta": 2}
    centres |= {key: outcome.links[key].forward(np.array(centres[key])) for key in varying} | {
        "theta": SHARES
    }
    declared = [f"real {key};" if size == 1 else f"vector[{size}] {key};" for key, size in sizes.items()]
    linear = {key: Code(key, per_row=True) for key in varying}
    constant = {key: Code(key) for key in sizes if key not in varying}
    fragment = stan_density(outcome, observed, COUNTS, linear, constant, safe)
    code = program_text([], [Fragment({"data": "int N;", "parameters": "\n".join(declared)}), fragment])
    model, gaps, rng = (
        stanli.Model(stan_code=code, data={"N": len(observed), **fragment.data}),
        [],
        np.random.default_rng(1),
    )
    for share in (0.2, 0.5, 0.9):
        point = {key: centres[key] + rng.uniform(-0.1, 0.1, (1, size)) for key, size in sizes.items()}
        point["theta"] = np.array([[share, 1 - share]])
        shares = {"theta1": point["theta"][:, :1], "theta2": point["theta"][:, 1:]}
        values = outcome.values(
            {key: point[key] for key in varying}, {key: point[key] for key in constant} | shares
        )
        value, gradient = model.log_prob_grad(np.hstack(list(point.values()))[0])
        assert np.isfinite(gradient).all()
        gaps.append(value - IndependentRows(outcome).log_likelihood(observed, values)[0] @ COUNTS)
    np.testing.assert_allclose(gaps, gaps[0], atol=1e-7, equal_nan=False)


@pytest.mark.parametrize(
    ("left", "family", "problem"),
    [
        ("y", "mixture(gaussian)", "needs 2 to 8 components"),
        ("y", "mixture", "needs 2 to 8 components"),
        ("y", "mixture(gaussian, nmix = 9)", "needs 2 to 8 components"),
        ("y", "mixture(gaussian, poisson)", "gaussian is for finite numbers, but poisson is for whole"),
        ("y", "mixture(poisson, binomial)", "binomial is for successes in trials"),
        ("y", "mixture(cumulative, cumulative)", "cumulative family cannot be a component"),
        ("y", "mixture(gaussian, mixture(gaussian, gaussian))", "not a list of families"),
        ("y", "mixture(gamma(identity), gamma)", "an impossible mean"),
        ("y", "mixture(gaussian, gausian)", 'no family "gausian"'),
        ("y | se(y)", "mixture(gaussian, gaussian)", "does not go with"),
        ("y", "von_mises", "out of range"),
    ],
)
def test_refusals(left, family, problem):
    with pytest.raises(UserError, match=problem):
        learned(left, family, y=[1, 2, 5])
