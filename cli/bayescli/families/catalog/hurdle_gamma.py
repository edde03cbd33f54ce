"""A share hu of zeros; otherwise gamma."""

from bayescli.families.catalog.gamma import Gamma
from bayescli.families.zero_mixture import Hurdle


class HurdleGamma(Hurdle):
    wraps = Gamma


FAMILY = HurdleGamma
