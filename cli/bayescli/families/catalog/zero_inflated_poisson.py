"""Poisson counts, and a share zi of extra zeros."""

from bayescli.families.catalog.poisson import Poisson
from bayescli.families.zero_mixture import ZeroInflated


class ZeroInflatedPoisson(ZeroInflated):
    wraps = Poisson


FAMILY = ZeroInflatedPoisson
