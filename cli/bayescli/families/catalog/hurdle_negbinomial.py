"""A share hu of zeros; otherwise a negative binomial count that is not zero."""

from bayescli.families.catalog.negbinomial import NegativeBinomial
from bayescli.families.zero_mixture import Hurdle


class HurdleNegativeBinomial(Hurdle):
    wraps = NegativeBinomial


FAMILY = HurdleNegativeBinomial
