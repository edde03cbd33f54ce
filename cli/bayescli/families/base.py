"""The shape that every family has."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
from markupsafe import Markup

from bayescli.component import Component
from bayescli.families.formulas import MeanFormula, Setting
from bayescli.families.links import CLOGLOG, LOG, LOGIT, Link
from bayescli.families.parameter import Parameter
from bayescli.families.ratios import Ratio, odds_ratio
from bayescli.families.sample import Sample
from bayescli.families.slopes import Slopes
from bayescli.families.stan_distribution import StanDistribution, StanInputs
from bayescli.families.stan_rows import StanRows
from bayescli.families.support import POSITIVES, Support
from bayescli.families.values import Values
from bayescli.immutable import immutable
from bayescli.language.formula import Expansion
from bayescli.language.nodes import Node
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats, Value
from bayescli.mathml import Line, call
from bayescli.parameters.blocks import Layout, ParameterBlock
from bayescli.parameters.namespace import LONE_OUTCOME
from bayescli.parameters.stated import StatedPriors
from bayescli.stan import declarations
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment

__all__ = [
    "Family",
    "Parameter",
    "Sample",
    "Shape",
    "StanDistribution",
    "StanInputs",
    "StanRows",
    "Support",
    "Values",
]

Shape = tuple[int, ...]
Tails = Literal["normal", "exponential", "power"] | None


@immutable(eq=False)
class AssumedOrder:
    """The coefficients at `places` must rise. `free` is the family without that claim."""

    places: list[int]
    free: "Family"
    why: str
    advice: str


class Family(Component):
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
    closed_zero = False  # whether it has log_zero and stan_log_zero
    tails: Tails = None  # on the real line, with mean_of_exp and reach
    tail_parameter: str | None = None  # the one that can make the tails fall as a low power
    exponentiates = False  # whether mu is on the scale of the outcome's logarithm
    counts_successes = False
    proportional_hazards = False  # whether predictors can only multiply the hazard, alike at every time
    has_residuals = False  # whether Y - mu is normal given a scale, so that residuals can be correlated
    draws_smoothly = False  # whether draws from the same random numbers move smoothly with the parameters
    draws_by_rejection = False  # if so, that holds only for mu
    fills_gaps = False  # whether its stan_distribution takes a vector of outcomes that are parameters
    takes_columns = False  # whether its outcome is the parts of a whole, as in cbind(a, b, c)
    mixes = False  # whether it can be a component of a mixture: its stan_density names what it leaves out
    multimodal = False  # whether its likelihood always has several modes, so that one climb is no guide
    advice = ""  # what to try first when its fit fails the checks
    period: float | None = None  # outcomes this far apart are the same, as angles are
    least_squares = False  # whether the log-likelihood is a sum of squares of the outcome less the predictor
    normal_on_its_link = False  # whether it is a parabola in the predictor
    merging_pays_below = 0.95  # the share of rows that are distinct
    categories: tuple[str, ...] = ()
    ordered = False
    intercept_block: str | None = None  # it stands in for mu's intercept, and moves against the predictor
    discrimination: str | None = None  # the parameter that multiplies the whole latent scale
    items: tuple[str, ...] = ()  # the labels in thres(). A row's place among them is known as "item"
    follow_up: tuple[float, float] = (-math.inf, math.inf)  # outside it the distribution was not estimated
    namespace = LONE_OUTCOME  # its outcome's; it is set once the family is learned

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
    def title(self) -> str:
        """Its name in mathematics."""
        return self.name.title().replace("_", "")

    @property
    def means(self) -> dict[str, str]:
        """The key of each of the outcome's predictors, and the prefix of its coefficients' names."""
        return {"mu": ""}

    @property
    def parts(self) -> "dict[str, Family]":
        """The family that gives each of `means` its link and its scale."""
        return dict.fromkeys(self.means, self)

    def learn(self, outcome: Value, node: Node) -> "Family":
        """Itself, with whatever it takes from the outcome's column."""
        return self

    def in_setting(self, setting: Setting) -> "Family":
        """Itself, with whatever it takes from wrappers and right sides. It follows `learn`."""
        return self

    def with_sample(self, sample: Sample) -> "Family":
        """Itself, with whatever it takes from the rows once they are read. It follows `in_setting`."""
        return self

    def excludes(self, y: Floats, known: Mapping[str, Floats]) -> np.ndarray:
        """The rows whose item lacks their outcome."""
        return np.zeros(len(y), dtype=bool)

    def notes(self) -> list[str]:
        """What a reader should know of what it learned."""
        return []

    def predictors(self, main: Expansion, others: Mapping[str, Expansion]) -> dict[str, MeanFormula]:
        """Deals the first formula's terms among `means`. One may take its own formula from `others`."""
        return dict.fromkeys(self.means, MeanFormula(main, self.intercept_block))

    def blocks(self, sample: Sample, stated: StatedPriors) -> list[ParameterBlock]:
        """Beyond its `parameters`."""
        return []

    def revised(self, layout: Layout) -> Layout:
        """The whole model's blocks, with any starts or order that it needs among them."""
        return layout

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        for name, block in program.layout.items():
            if block.kind != "family" or not self.namespace.owns(name):
                continue
            program.add_prior(block.names[0], name, block.priors)
            if folding := program.folding(name):
                fragment, computed = declarations.folded(name, folding)
                yield from (fragment, declarations.scalar(name, block.priors[0], f"({computed})[1]"))
            else:
                yield declarations.scalar(name, block.priors[0])

    def assumed_order(self, layout: Layout) -> "AssumedOrder | None":
        """An order among coefficients that is a claim about the data, and not just a way to number things."""
        return None

    def doubt(self, sample: Sample, values: Values) -> tuple[str, str] | None:
        """What the draws show to be wrong with the fit, though they were sampled well; and what to try."""
        return None

    def text(self, inputs: Sequence[str]) -> str:
        """Its distribution, as a function of these."""
        return f"{self.name}({', '.join(inputs)})"

    def mathml(self, trials: Sequence[Markup], parameters: Mapping[str, Markup]) -> Line:
        return call(self.title, [*trials, *self.mathml_inputs(parameters).values()])

    def mathml_inputs(self, parameters: Mapping[str, Markup]) -> Mapping[str, Markup]:
        """What its distribution is a function of."""
        return parameters

    def scale(self, sample: Sample) -> tuple[float, float]:
        """The centre and spread of mu's predictor, for default priors."""
        return sample.on_link_scale(self.link)

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        """All but mu."""
        return ()

    def split(self, values: Values) -> "list[tuple[Floats, Family, Values]]":
        """The distributions that it is a weighted sum of: each one's log weight, family and parameters."""
        return [(np.zeros(()), self, values)]

    def reported(self) -> dict[str, Callable[[Values], Floats]]:
        """A row's parameters that users ask for by name, and that `values` lacks or holds otherwise."""
        return {}

    def ratio(self, parameter: str) -> Ratio | None:
        """What the exponential of a coefficient in this parameter's formula is, if it has a plain meaning."""
        if parameter != "mu":
            return None
        if self.counts_successes:
            return {
                LOGIT.name: odds_ratio("{y}"),
                LOG.name: Ratio("Risk ratio", "the probability of {y}"),
                CLOGLOG.name: Ratio("Hazard ratio", "the hazard of {y}, which is -log(1 - p)"),
            }.get(self.link.name)
        if self.link is LOGIT:
            return Ratio("Odds ratio", "m / (1 - m), where m is the mean of {y}")
        if self.exponentiates:
            return Ratio("Ratio of medians", "the median of {y}", stretches=True)
        if self.link is not LOG:
            return None
        if self.discrete:
            return Ratio("Rate ratio", "the rate of {y}")
        return Ratio("Ratio of means", "the mean of {y}", stretches=self.support is POSITIVES)

    def mean(self, values: Values) -> Floats:
        return values["mu"]

    def resultant_length(self, values: Values) -> Floats:
        """With a `period`: the mean cosine of an outcome's angle from its mean direction."""
        raise NotImplementedError

    def since(self, y: Floats, entries: Floats | float) -> Floats:
        """`log_density` is of the mean density from here to `y`, if that is only known to be so late."""
        return y

    def log_density(self, y: Floats, values: Values) -> Floats:
        raise NotImplementedError

    def slopes(self, y: Floats, values: Values, weights: Floats) -> Slopes | None:
        """In one draw, if it reads nothing but predictors and has too many for finite differences."""
        return None

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        raise NotImplementedError

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        raise NotImplementedError

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return np.log(self.tail(y, values, upper))

    def log_hazard(self, y: Floats, values: Values) -> Floats:
        return self.log_density(y, values) - self.log_tail(y, values, True)

    def residual_variance(self, values: Values) -> Floats | None:
        """Of a row about mu's predictor, on that predictor's scale; None if it has no agreed meaning."""
        return None

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        """The tail's share of the mean, for trunc()."""
        raise NotImplementedError

    def mean_of_exp(self, rate: float, values: Values) -> Floats:
        """The mean of exp(rate * Y), for a logged outcome. Needed only with normal tails."""
        raise NotImplementedError

    def reach(self, values: Values) -> Floats:
        """How many sigmas from mu the density still matters."""
        return np.array(20.0)

    def log_zero(self, values: Values) -> Floats:
        raise NotImplementedError

    def stan_log_zero(self, rows: StanRows) -> Code:
        raise NotImplementedError

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        """As people would write it, for the exported program."""
        raise NotImplementedError

    def stan_outcome(self, y: Floats, known: Mapping[str, Floats]) -> Floats:
        """As that distribution takes it."""
        return y

    def stan_density(self, rows: StanRows) -> None:
        """Adds the rows' log density to the target. A term with no parameter goes to `rows.leave_out`."""
        raise NotImplementedError

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        """For cens() and trunc()."""
        raise NotImplementedError

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return apply("log", self.stan_tail(rows, y, upper))
