"""Ordered categories reached in turn: P(Y = k | Y >= k) = F(threshold[k] - mu)."""

from bayescli.families.sequential import Sequential


class StoppingRatio(Sequential):
    event = "= k | ≥ k"


FAMILY = StoppingRatio
