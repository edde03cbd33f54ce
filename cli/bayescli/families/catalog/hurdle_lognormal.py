"""A share hu of zeros; otherwise lognormal."""

from bayescli.families.catalog.lognormal import Lognormal
from bayescli.families.zero_mixture import Hurdle


class HurdleLognormal(Hurdle):
    wraps = Lognormal


FAMILY = HurdleLognormal
