"""The shape that every family has."""

import math
from dataclasses import dataclass

import numpy as np

from bayescli.families.links import LOG, LOGIT, Link
from bayescli.families.sample import Sample
from bayescli.families.stan_rows import StanRows
from bayescli.families.values import Values
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats

__all__ = ["Family", "Parameter", "Sample", "Shape", "StanRows", "Support", "Values"]

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Parameter:
    """`link` is for when it has a formula. `prior` is its default: a distribution's name and arguments."""

    name: str
    link: Link
    lower: float
    upper: float
    prior: tuple[str, tuple[float, ...]]
    typical: float


def scale_parameter(name: str, size: float) -> Parameter:
    return Parameter(name, LOG, 0, math.inf, ("exponential", (1 / size,)), size)


def shape_parameter(name: str, typical: float) -> Parameter:
    """Within a factor of 50 or so of the typical value, as predictors may explain most of the spread."""
    return Parameter(name, LOG, 0, math.inf, ("lognormal", (math.log(typical), 2.0)), typical)


def probability_parameter(name: str) -> Parameter:
    return Parameter(name, LOGIT, 0, 1, ("beta", (1.0, 1.0)), 0.5)


@dataclass(frozen=True)
class Support:
    """The values that an outcome can take. `atoms` are ends with a probability of their own."""

    description: str
    lower: float = -math.inf
    upper: float = math.inf
    discrete: bool = False
    atoms: tuple[float, ...] = ()

    def holds(self, y: Floats) -> np.ndarray:
        inside = ((y > self.lower) & (y < self.upper)) | np.isin(y, self.atoms)
        return inside & (y == np.floor(y)) if self.discrete else inside

    def wholly_above(self, y: Floats) -> np.ndarray:
        return y < self.lower if self.lower in self.atoms else y <= self.lower


REALS = Support("finite numbers")
POSITIVES = Support("numbers above 0", 0)
PROPORTIONS = Support("numbers strictly between 0 and 1", 0, 1)
COUNTS = Support("whole numbers of 0 or more", 0, discrete=True, atoms=(0,))


class Family:
    """`links` lists the links of mu, the default first. `wrappers` lists what may follow the outcome's bar.

    A tail is P(Y > y) if `upper`, and else P(Y <= y). Methods are called only with `y` inside the support.
    """

    links: tuple[Link, ...]
    support: Support
    wrappers: tuple[str, ...] = ("weights", "cens", "trunc")
    mu_range: tuple[float, float] = (-math.inf, math.inf)
    noise: str | None = None  # the parameter that scales the residual about mu
    closed_tails = False  # whether stan_tail keeps a finite gradient where it underflows to 0
    far_tails = False  # whether log_tail and stan_log_tail hold where the tail itself underflows
    heavy_tailed = False  # whether outliers can have a mode of their own

    def __init__(self, link: Link) -> None:
        self.link = link

    @property
    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    @property
    def discrete(self) -> bool:
        return self.support.discrete

    @property
    def bounds(self) -> tuple[float, float]:
        return self.support.lower, self.support.upper

    @property
    def link_overreaches(self) -> bool:
        """Whether the link can take mu outside its range."""
        return self.link.reach[0] < self.mu_range[0] or self.link.reach[1] > self.mu_range[1]

    @property
    @np.errstate(divide="ignore")
    def predictor_range(self) -> list[float]:
        """Where such a link's predictor must lie."""
        return sorted(self.link.forward(np.array(self.mu_range, dtype=float)).tolist())

    @property
    def normal_on_its_link(self) -> bool:
        """Whether the log-likelihood is exactly a parabola in mu's predictor."""
        return False

    def scale(self, sample: Sample) -> tuple[float, float]:
        """The centre and spread of mu's predictor, for default priors."""
        return sample.on_link_scale(self.link)

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        """All but mu."""
        return ()

    def mean(self, values: Values) -> Floats:
        return values["mu"]

    def log_density(self, y: Floats, values: Values) -> Floats:
        raise NotImplementedError

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        raise NotImplementedError

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        raise NotImplementedError

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return np.log(self.tail(y, values, upper))

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        """The tail's share of the mean, for trunc()."""
        raise NotImplementedError

    def stan_density(self, rows: StanRows) -> None:
        """Adds the rows' log density to the target. Terms without a parameter may be left out."""
        raise NotImplementedError

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        """For cens() and trunc()."""
        raise NotImplementedError

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return apply("log", self.stan_tail(rows, y, upper))
