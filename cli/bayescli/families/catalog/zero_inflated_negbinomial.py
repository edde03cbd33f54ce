"""Negative binomial counts, and a share zi of extra zeros."""

from bayescli.families.catalog.negbinomial import NegativeBinomial
from bayescli.families.zero_mixture import ZeroInflated


class ZeroInflatedNegativeBinomial(ZeroInflated):
    wraps = NegativeBinomial


FAMILY = ZeroInflatedNegativeBinomial
