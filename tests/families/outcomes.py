"""Small outcomes of every family, and SciPy's distribution for each."""

import numpy as np
from scipy import special, stats

from bayescli.dataset.table import Table
from bayescli.errors import Located
from bayescli.families.catalog import family_class, family_names
from bayescli.language.columns import ColumnScope
from bayescli.language.parser import parse
from bayescli.language.values import Value, labels, numbers
from bayescli.model.outcome import learn_outcome

FAMILIES = [name for name in family_names() if not family_class(name).takes_columns]
LABELLED = ["categorical", "cumulative", "sratio", "cratio", "acat"]
TRIALS = 9
TYPICAL = {"sigma": 0.8, "nu": 4.5, "alpha": 2.0, "quantile": 0.3, "ndt": 0.15, "shape": 1.7, "phi": 5.0}
TYPICAL |= {"zi": 0.25, "hu": 0.25, "zoi": 0.3, "coi": 0.6, "beta": 1.3, "kappa": 2.5}


def takes(family, wrapper):
    return wrapper in family_class(family).wrappers


def scope_of(**columns):
    values = {name: _value(column) for name, column in columns.items()}
    return ColumnScope(Table("t.csv", values, np.arange(len(next(iter(values.values())).numbers)) + 1))


def _value(column):
    if isinstance(column, Value):
        return column
    return labels(column) if isinstance(column[0], str) else numbers(column)


def learned(left, family, **columns):
    scope = scope_of(**columns)
    outcome = learn_outcome(parse(Located(left)), Located(family), scope)
    return outcome, outcome.observe(scope)


def typical_mu(family):
    if family_class(family).mu_range[1] == 1:
        return 0.4
    return 0.5 if "lognormal" in family or family in LABELLED else 2.2


def some_outcomes(family):
    """Eight values, with the ends of the support where they are allowed."""
    support = getattr(family_class(family), "support", None)
    if support is None:
        return np.array([0, 1, 2, 3, 1, 2, 3, 0.0])
    if support.discrete:
        return np.minimum([0, 1, 2, 3, 5, 2, 4, 1.0], support.upper)
    y = np.array([0.3, 0.7, 1.2, 1.9, 3.1, 0.9, 2.4, 1.5]) / (4 if support.upper == 1 else 1)
    y[: len(support.atoms)] = support.atoms
    return y


def values_of(outcome, observed, mu, draws=1, **changed):
    """The same parameters in every draw and row."""
    linear = {"mu": np.full((draws, len(observed)), outcome.links["mu"].forward(np.array(mu)))}
    wanted = TYPICAL | changed
    constant = {p.name: np.full((draws, 1), wanted[p.name]) for p in outcome.parameters(observed, 0.0)}
    return outcome.values(linear=linear, constant=constant)


def scipy_parts(family, mu):
    """The probabilities of added values, and SciPy's distribution of the rest."""
    p = TYPICAL
    if family == "zero_one_inflated_beta":
        return {0: p["zoi"] * (1 - p["coi"]), 1: p["zoi"] * p["coi"]}, _plain("beta", mu)
    rest = _plain(family.removeprefix("zero_inflated_").removeprefix("hurdle_"), mu)
    if family.startswith("hurdle") and hasattr(rest, "pmf"):
        counts = np.arange(1, 200)
        return {0: p["hu"]}, stats.rv_discrete(values=(counts, rest.pmf(counts) / rest.sf(0)))()
    return ({0: p["zi"]} if family.startswith(("zero", "hurdle")) else {}), rest


def _plain(family, mu):
    p = TYPICAL
    sigma, shape, q = p["sigma"], p["shape"], p["quantile"]
    slanted = stats.skewnorm(p["alpha"])
    omega = sigma / slanted.std()
    return {
        "gaussian": lambda: stats.norm(mu, sigma),
        "student": lambda: stats.t(p["nu"], mu, sigma),
        "skew_normal": lambda: stats.skewnorm(p["alpha"], mu - omega * slanted.mean(), omega),
        "asym_laplace": lambda: stats.laplace_asymmetric(
            np.sqrt(q / (1 - q)), mu, sigma / np.sqrt(q * (1 - q))
        ),
        "exgaussian": lambda: stats.exponnorm(p["beta"] / sigma, mu - p["beta"], sigma),
        "inverse_gaussian": lambda: stats.invgauss(mu / shape, 0, shape),
        "lognormal": lambda: stats.lognorm(sigma, 0, np.exp(mu)),
        "shifted_lognormal": lambda: stats.lognorm(sigma, p["ndt"], np.exp(mu)),
        "gamma": lambda: stats.gamma(shape, 0, mu / shape),
        "weibull": lambda: stats.weibull_min(shape, 0, mu / special.gamma(1 + 1 / shape)),
        "exponential": lambda: stats.expon(0, mu),
        "beta": lambda: stats.beta(mu * p["phi"], (1 - mu) * p["phi"]),
        "bernoulli": lambda: stats.bernoulli(mu),
        "binomial": lambda: stats.binom(TRIALS, mu),
        "beta_binomial": lambda: stats.betabinom(TRIALS, mu * p["phi"], (1 - mu) * p["phi"]),
        "poisson": lambda: stats.poisson(mu),
        "negbinomial": lambda: stats.nbinom(shape, shape / (shape + mu)),
    }[family]()
