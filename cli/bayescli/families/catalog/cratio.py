"""Ordered categories passed in turn: P(Y > k | Y >= k) = F(mu - threshold[k])."""

from bayescli.families.sequential import Sequential


class ContinuationRatio(Sequential):
    event, falls = "> k | ≥ k", False


FAMILY = ContinuationRatio
