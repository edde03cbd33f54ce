"""Ordered categories cut from a latent scale: P(Y <= k) = F(threshold[k] - mu)."""

from itertools import pairwise

import numpy as np

from bayescli.families.base import StanRows, Values
from bayescli.families.categories import Ordinal, stan_thresholds_at
from bayescli.families.links import LOGIT, log1m_exp
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class Cumulative(Ordinal):
    ordered_thresholds, event = True, "≤ k"

    def thresholds_for(self, shares: Floats) -> Floats:
        return self.link.forward(np.cumsum(shares)[:-1])

    def probabilities(self, values: Values) -> list[Floats]:
        below = [self.link.inverse(threshold - values["mu"]) for threshold in values["threshold"]]
        return [below[0], *(high - low for low, high in pairwise(below)), 1 - below[-1]]

    def log_density(self, y: Floats, values: Values) -> Floats:
        link, place = self.link, y.astype(np.intp)
        edges = np.pad(
            values["threshold"][:, :, 0], ((1, 1), (0, 0)), constant_values=((-np.inf, np.inf), (0, 0))
        )
        low, high = edges[place].T - values["mu"], edges[place + 1].T - values["mu"]
        if link is LOGIT:
            return link.log(high) + link.log1m(low) + log1m_exp(edges[:-1] - edges[1:])[place].T
        if link.symmetric:  # mirrored into the lower tail, where small probabilities keep their digits
            return np.log(link.inverse(np.minimum(high, -low)) - link.inverse(np.minimum(low, -high)))
        return link.log1m(low) + log1m_exp(link.log1m(high) - link.log1m(low))

    def stan_density(self, rows: StanRows) -> None:
        """For the logit, F(high) - F(low) = F(high) * (1 - F(low)) * (1 - exp(low - high))."""
        lowest, highest = rows.y == 0, rows.y == self.count - 1
        capped, floored = (~highest, ~lowest) if self.link is LOGIT else (lowest, highest)
        if capped.any():
            some = rows.where(capped, "capped")
            some.add(self.link.stan_log(_high(some) - some["mu"]))
        if floored.any():
            some = rows.where(floored, "floored")
            some.add(self.link.stan_log1m(_low(some) - some["mu"]))
        if (inner := ~lowest & ~highest).any():
            self._add_inner(rows.where(inner, "inner"))

    def _add_inner(self, rows: StanRows) -> None:
        link = self.link
        if link is LOGIT:
            categories, tallies = rows.distinct(rows.y)
            categories.add(apply("log1m_exp", _low(categories) - _high(categories)), tally=tallies)
            return
        low, high = rows.local("low", _low(rows) - rows["mu"]), rows.local("high", _high(rows) - rows["mu"])
        if link.symmetric:
            near, far = (link.stan_inverse(apply("fmin", *ends)) for ends in ((high, -low), (low, -high)))
            rows.add(apply("log", near - far))
        else:
            past_low = rows.local("log_past_low", link.stan_log1m(low))
            rows.add(past_low + apply("log1m_exp", link.stan_log1m(high) - past_low))


def _low(rows: StanRows) -> Code:
    return stan_thresholds_at("low_cut", rows.y - 1, rows)


def _high(rows: StanRows) -> Code:
    return stan_thresholds_at("high_cut", rows.y, rows)


FAMILY = Cumulative
