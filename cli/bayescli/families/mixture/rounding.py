"""Rounded outcomes. A component that narrows onto tied values has a density without limit."""

import math

import numpy as np

from bayescli.families.sample import Sample

_LEAST_TIED = 0.1


def rounding_step(sample: Sample) -> float:
    """The usual gap between neighbouring values, if many rows are tied; and else 0."""
    seen = sample.where((sample.weights > 0) & (sample.known.get("censoring", 0) == 0))
    distinct = np.unique(seen.y)
    rows = len(seen.y) if (seen.weights % 1).any() else seen.weights.sum()
    if len(distinct) < 2 or len(distinct) > (1 - _LEAST_TIED) * rows:
        return 0.0
    return float(np.quantile(np.diff(distinct), 0.5, method="lower"))


def least_sigma(step: float) -> float:
    """A narrower normal density would give one rounded value a probability above 1."""
    return float(f"{step / math.sqrt(2 * math.pi):.2g}")
