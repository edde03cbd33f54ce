"""What the families on the whole real line share: a location mu and a scale sigma."""

import numpy as np

from bayescli.families.base import Family, Parameter, Sample, StanRows, Tails, Values
from bayescli.families.links import FOR_REALS, IDENTITY
from bayescli.families.parameter import scale_parameter
from bayescli.families.support import REALS
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class LocationScale(Family):
    links, support, noise = FOR_REALS, REALS, "sigma"
    tails: Tails = "normal"
    mixes = True

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        net = sample.y - sample.offset if self.link is IDENTITY else sample.y
        return (scale_parameter("sigma", sample.uncensored_spread(net)),)


def standardised(y: Floats, values: Values) -> Floats:
    return (y - values["mu"]) / values["sigma"]


def stan_standardised(y: Code, rows: StanRows) -> Code:
    return (y - rows["mu"]) / rows["sigma"]


def with_known_error(values: Values) -> Values:
    """se(): a known standard error for each row, in place of sigma or added to it."""
    error = values["se"]
    return values.knowing(sigma=np.sqrt(error**2 + values["sigma"] ** 2) if "sigma" in values else error)


def stan_with_known_error(rows: StanRows) -> StanRows:
    """Apply it after choosing the rows."""
    if "se" not in rows.known:
        return rows
    if "sigma" not in rows.linear and "sigma" not in rows.constant:
        return rows.replacing(sigma=rows.data("se", rows.known["se"]))
    variance = rows.data("se_squared", rows.known["se"] ** 2) + apply("square", rows["sigma"])
    return rows.replacing(sigma=rows.local("total_sigma", apply("sqrt", variance)))
