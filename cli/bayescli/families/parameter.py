"""A family's parameters other than mu, with their links and default priors."""

import math

import numpy as np

from bayescli.errors import UserError
from bayescli.families.links import LOG, LOGIT, Link
from bayescli.immutable import immutable
from bayescli.parameters.blocks import ParameterBlock
from bayescli.parameters.namespace import Namespace
from bayescli.parameters.prior import Prior
from bayescli.parameters.stated import ONE_NUMBER, PriorKey, StatedPriors


@immutable
class Parameter:
    """`link` is for when it has a formula. `prior` is its default: a distribution's name and arguments.

    A row's variance goes as the `variance_power` of a dispersion, or nearly. `spread` is how far it
    may vary on its link's scale, for the default priors of its formula. `kind` is a prior key that it shares.
    """

    name: str
    link: Link
    lower: float
    upper: float
    prior: tuple[str, tuple[float, ...]]
    typical: float
    variance_power: int = 0
    spread: float = 1.0
    kind: str = ""

    @property
    def on_link_scale(self) -> float:
        return float(self.link.forward(np.asarray(self.typical)))

    def block(self, stated: StatedPriors, namespace: Namespace) -> ParameterBlock:
        """For when it has no formula."""
        name = namespace.qualified(self.name)
        keys: list[PriorKey] = [(key, "a parameter") for key in namespace.prior_keys(self.name)]
        if self.kind:
            keys += [(key, "a class of parameters") for key in namespace.prior_keys(self.kind)]
        prior = stated.find(name, keys, ONE_NUMBER) or Prior(*self.prior)
        prior = prior.within(self.lower, self.upper, name)
        if prior.name == "constant" and prior.start() in (self.lower, self.upper):
            remedy = f"Fix it strictly between {self.lower:g} and {self.upper:g}, or change family."
            raise UserError(prior.place, f"{name} cannot be {prior.start():g}", remedy)
        start = np.array([prior.start(self.typical)])
        return ParameterBlock(
            namespace.key(self.name), "family", (name,), start, (prior,), least=0, rank=1, is_scale=True,
            advice="Give {name} a tighter prior, fix it with constant(), or use a family without it.",
        )  # fmt: skip


def scale_parameter(name: str, size: float) -> Parameter:
    return Parameter(name, LOG, 0, math.inf, ("exponential", (1 / size,)), size, 2)


def shape_parameter(name: str, typical: float) -> Parameter:
    """Within a factor of 50 or so of the typical value, as predictors may explain most of the spread."""
    return Parameter(name, LOG, 0, math.inf, ("lognormal", (math.log(typical), 2.0)), typical, -1)


def probability_parameter(name: str) -> Parameter:
    return Parameter(name, LOGIT, 0, 1, ("beta", (1.0, 1.0)), 0.5)
