"""A share hu of zeros; otherwise a Poisson count that is not zero."""

from bayescli.families.catalog.poisson import Poisson
from bayescli.families.zero_mixture import Hurdle


class HurdlePoisson(Hurdle):
    wraps = Poisson


FAMILY = HurdlePoisson
