"""Binomial counts, and a share zi of extra zeros."""

from bayescli.families.catalog.binomial import Binomial
from bayescli.families.zero_mixture import ZeroInflated


class ZeroInflatedBinomial(ZeroInflated):
    wraps = Binomial


FAMILY = ZeroInflatedBinomial
