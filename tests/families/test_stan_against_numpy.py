"""Stan's log density and gradient are NumPy's, for every family, link and wrapper."""

import numpy as np
import pytest
import stanli
from scipy import stats

from bayescli.families.catalog import family_class
from bayescli.language.stan import Code
from bayescli.model.likelihoods.independent import IndependentRows, stan_density
from bayescli.stan.fragment import Fragment, program_text
from families.outcomes import FAMILIES, TRIALS, TYPICAL, learned, some_outcomes, takes, typical_mu

COUNTS = np.array([1, 3, 1, 2, 1, 1, 4, 2.0])
EVERYTHING = "weights(w) + cens(c, y2) + trunc(lb = lb, ub = ub)"


def cases():
    """Family, wrappers, whether rows are counted, and which parameters differ by row."""
    for family in FAMILIES:
        yield family, "", False, "mu"
        yield family, "weights(w)", True, "all"
        yield family, "", True, "none"
        yield family, "", False, "others"
        for link in family_class(family).links[1:]:
            yield f"{family}({link.name})", "", link.name < "l", "mu"
        if takes(family, "cens"):
            yield family, "cens(c, y2)", False, "mu"
            yield family, "trunc(lb = lb, ub = ub)", False, "none"
            yield family, EVERYTHING, True, "all"
        if takes(family, "se"):
            yield family, "se(s)", False, "mu"
            yield family, f"se(s, sigma = TRUE) + {EVERYTHING}", True, "mu"
            yield family, "se(s, sigma = TRUE)", False, "all"


def example(family, wrappers, fitted_as=None):
    name = family.partition("(")[0]
    y, step, no = some_outcomes(name), 1 if "poisson" in name or "binomial" in name else 0.05, np.inf
    columns = {
        "y": y,
        "n": TRIALS + np.arange(8) % 2,
        "w": [1, 0.5, 2, 1, 0, 3, 1.5, 1],
        "s": np.linspace(0.4, 1.1, 8),
        "c": [0, 0, 1, -1, 2, 2, 1, -1],
        "y2": y + 2 * step,
        "lb": y - step * np.array([no, no, 1, 1, no, 1, 2, no]),
        "ub": y + step * np.array([2, no, no, 2, no, 3, 2, 1]),
    }
    parts = [*["trials(n)"] * takes(name, "trials"), *filter(None, [wrappers])]
    return learned(f"y | {' + '.join(parts)}" if parts else "y", fitted_as or family, **columns)


class Twins:
    """One likelihood in both languages. Each predictor is its own parameter, so every slope is tested."""

    def __init__(self, outcome, observed, counts, varying, mu):
        self.outcome, self.observed, self.counts = outcome, observed, counts
        rows, others = len(observed), [p.name for p in outcome.parameters(observed, 0.0)]
        self.sizes = dict.fromkeys(outcome.family.means, rows if varying in ("mu", "all") else 0)
        self.sizes |= dict.fromkeys(others, rows if varying in ("others", "all") else 0)
        self.linear = [key for key, size in self.sizes.items() if size or key in outcome.family.means]
        centres = {key: TYPICAL.get(key, mu) for key in self.sizes}
        centres |= {key: outcome.links[key].forward(np.array(centres[key])) for key in self.linear}
        if outcome.family.ordered:
            self.sizes["threshold"] = outcome.family.count - 1
            centres["threshold"] = np.linspace(-1, 1.5, outcome.family.count - 1)
        if outcome.family.name == "cox":
            self.sizes["sbhaz"], centres["sbhaz"] = len(outcome.family.baseline), 0.3
        self.centre = np.concatenate(
            [np.broadcast_to(centres[key], size or 1) for key, size in self.sizes.items()]
        )

    def program(self):
        names = {key: f"eta_{key}" if key in self.linear else key for key in self.sizes}
        linear = {key: Code(names[key], self.sizes[key] > 0) for key in self.linear}
        constant = {key: Code(key) for key in self.sizes if key not in linear}
        declared = [
            f"vector[{n}] {names[key]};" if n else f"real {names[key]};" for key, n in self.sizes.items()
        ]
        own = Fragment({"data": "int N;", "parameters": "\n".join(declared)})
        fragment = stan_density(self.outcome, self.observed, self.counts, linear, constant)
        return program_text([], [own, fragment]), {"N": len(self.observed), **fragment.data}

    def in_numpy(self, points):
        ends = np.cumsum([size or 1 for size in self.sizes.values()])
        parts = dict(zip(self.sizes, np.split(points, ends[:-1], axis=1), strict=True))
        linear = {
            key: np.broadcast_to(parts.pop(key), (len(points), len(self.observed))) for key in self.linear
        }
        if "threshold" in parts:
            parts["threshold"] = parts["threshold"].T[:, :, None]
        if "sbhaz" in parts:
            parts |= self.outcome.family.constants({"sbhaz": parts["sbhaz"].T})
        each = IndependentRows(self.outcome).log_likelihood(
            self.observed, self.outcome.values(linear=linear, constant=parts)
        )
        return each.sum(axis=1) if self.counts is None else each @ self.counts

    def check(self, points):
        code, data = self.program()
        model = stanli.Model(stan_code=code, data=data)
        in_stan = [model.log_prob_grad(point) for point in points]
        np.testing.assert_allclose(
            np.diff([value for value, _ in in_stan]),
            np.diff(self.in_numpy(points)),
            1e-8,
            1e-9,
            equal_nan=False,
        )
        steps = 1e-6 * np.eye(points.shape[1])
        slopes = (self.in_numpy(points[0] + steps) - self.in_numpy(points[0] - steps)) / 2e-6
        np.testing.assert_allclose(in_stan[0][1], slopes, 1e-5, 1e-5, equal_nan=False)

    def near_centre(self):
        return self.centre + np.random.default_rng(1).uniform(-0.1, 0.1, (3, len(self.centre)))


@pytest.mark.parametrize(("family", "wrappers", "counted", "varying"), list(cases()))
def test_density_and_gradient(family, wrappers, counted, varying):
    outcome, observed = example(family, wrappers)
    twins = Twins(outcome, observed, COUNTS if counted else None, varying, typical_mu(outcome.family.name))
    twins.check(twins.near_centre())


@pytest.mark.parametrize(
    ("left", "family", "y", "mu"),
    [
        ("y | trunc(lb = -500, ub = 500)", "gaussian", [1, 2], 2),
        ("y | trunc(lb = 15, ub = 16)", "gaussian", [15.1, 15.5], 2),
        ("y | trunc(lb = -16, ub = -15)", "gaussian", [-15.1, -15.5], 2),
        ("y | cens(1)", "gaussian", [20, 25], 2),
        ("y | cens(1)", "lognormal", [1e6, 1e8], 1),
        ("y | cens(1)", "exgaussian", [-60, 2000], 2),
        ("y | cens(-1)", "exgaussian", [-60, 200], 2),
        ("y | cens(1)", "inverse_gaussian", [1e-3, 9000], 2),
        ("y | cens(-1)", "inverse_gaussian", [1e-3, 9000], 2),
        ("y | cens(1)", "weibull", [0, 200], 2),
        ("y | cens(1)", "student", [50, 1000], 2),
        ("y | trunc(lb = 1)", "poisson", [1, 2], 1e-12),
        ("y | trunc(lb = 1)", "negbinomial", [1, 2], 1e-12),
        ("y | trunc(lb = 1, ub = 2000)", "poisson", [1, 2], 2),
        ("y | trunc(lb = 1, ub = 7)", "poisson", [6, 7], 80),
        ("y | cens(1)", "poisson", [40, 60], 2),
        ("y | cens(1)", "poisson", [300, 500], 400),
        ("y | cens(1)", "gamma", [1e-9, 22, 300], 2),
        ("y | trunc(lb = 0.1, ub = 5000)", "gamma", [1, 2], 2),
        ("y | cens(1) + trials(500)", "beta_binomial", [0, 200, 499], 0.4),
        ("y | trunc(lb = 0.01, ub = 9)", "shifted_lognormal", [1, 2], 0.5),
        ("y", "hurdle_poisson", [0, 1, 2], 1e-12),
        ("y", "zero_inflated_poisson", [0, 2000], 2000),
        ("y", "bernoulli(probit)", [0, 1], 1e-200),
        ("y", "bernoulli(cloglog)", [0, 1], 1e-200),
        ("y", "cumulative(probit)", [1, 2, 3, 4], -20),
        ("y", "cumulative(probit)", [1, 2, 3, 4], 20),
        ("y", "cumulative", [1, 2, 3, 4], -300),
    ],
)
def test_far_in_the_tails(left, family, y, mu):
    twins = Twins(*learned(left, family, y=y), None, "mu", mu)
    twins.check(twins.near_centre())


@pytest.mark.parametrize(
    ("left", "family", "y", "linear"),
    [("y", "bernoulli", [1, 0], [900, -900]), ("y | trials(3)", "binomial", [3, 0], [900, -900]),
     ("y", "categorical", [2, 1], [900, -900]), ("y", "cumulative", [2, 1], [900, -900, 0])],
)  # fmt: skip
def test_a_confident_right_prediction_does_not_overflow(left, family, y, linear):
    twins = Twins(*learned(left, family, y=y), None, "mu", 0.5)
    twins.check(np.array([linear, np.divide(linear, 300)], dtype=float))


@pytest.mark.parametrize(
    ("left", "family", "limit"),
    [("y | trials(9)", "beta_binomial", stats.binom(9, 0.4)), ("y", "negbinomial", stats.poisson(0.4))],
)
def test_a_huge_precision_gives_the_family_without_overdispersion(left, family, limit):
    y = [0, 1, 4, 9]
    twins = Twins(*learned(left, family, y=y), None, "all", 0.4)
    points = np.tile(twins.centre, (3, 1))
    points[:, len(y) :] = [[25], [40], [80]]  # the logarithms
    np.testing.assert_allclose(twins.in_numpy(points), limit.logpmf(y).sum(), atol=1e-6)
    code, data = twins.program()
    model = stanli.Model(stan_code=code, data=data)
    assert np.ptp([model.log_prob_grad(point)[0] for point in points]) < 1e-6


def test_a_huge_nu_gives_the_normal():
    twins = Twins(*learned("y", "student", y=[0, 1, 4, 9]), None, "all", 0.4)
    points = np.tile(twins.centre, (3, 1))
    points[:, -4:] = [[25], [40], [80]]
    code, data = twins.program()
    model = stanli.Model(stan_code=code, data=data)
    assert np.ptp([model.log_prob_grad(point)[0] for point in points]) < 1e-5


def test_a_mean_outside_its_range_is_rejected():
    code, data = Twins(*learned("y", "poisson(identity)", y=[0, 0]), None, "mu", 1).program()
    with pytest.raises(RuntimeError):
        stanli.Model(stan_code=code, data=data).log_prob_grad(np.array([1.0, -1.0]))


def test_a_column_name_reaches_stan_only_as_a_comment():
    code, _ = Twins(*learned("`a */ } b`", "gaussian", **{"a */ } b": [1, 2]}), None, "mu", 1).program()
    assert [line.strip()[:2] for line in code.splitlines() if "*/" in line] == ["//"]


def test_a_student_limit_that_equals_mu_has_a_gradient():
    twins = Twins(*learned("y | trunc(lb = 0)", "student", y=[1, 2]), None, "mu", 0.0)
    twins.check(np.vstack([twins.centre, twins.near_centre()]))
