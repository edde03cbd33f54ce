"""Beta proportions, and a share zi of zeros."""

from bayescli.families.catalog.beta import Beta
from bayescli.families.zero_mixture import ZeroInflated


class ZeroInflatedBeta(ZeroInflated):
    wraps = Beta


FAMILY = ZeroInflatedBeta
