"""Ordered categories cut from a latent scale: P(Y <= k) = F(threshold[k] - mu)."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from bayescli.families.base import StanDistribution, StanInputs, StanRows, Values
from bayescli.families.links import LOGIT, PROBIT, log1m_exp
from bayescli.families.ordinal import Ordinal
from bayescli.families.thresholds import stan_thresholds
from bayescli.families.values import looked_up
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats

# Stan's distribution for a link, and the noise on its latent scale.
_IN_STAN = {LOGIT: ("ordered_logistic", "logistic_rng(0, 1)"), PROBIT: ("ordered_probit", "normal_rng(0, 1)")}


class Cumulative(Ordinal):
    ordered_thresholds, event = True, "≤ k"
    upward = "a higher {y}, wherever the categories are split"

    def thresholds_for(self, shares: Floats) -> Floats:
        return self.link.forward(np.cumsum(shares)[:-1])

    def probabilities(self, values: Values) -> list[Floats]:
        below = [self.link.inverse(self.distance(values, step)) for step in range(self.count - 1)]
        return [below[0], *(high - low for low, high in pairwise(below)), 1 - below[-1]]

    def log_density(self, y: Floats, values: Values) -> Floats:
        link, low, high = self.link, self.distance(values, y - 1), self.distance(values, y)
        if link is LOGIT:
            return link.log(high) + link.log1m(low) + self._log_widths(y, values, low, high)
        if link.symmetric:  # mirrored into the lower tail, where small probabilities keep their digits
            return np.log(link.inverse(np.minimum(high, -low)) - link.inverse(np.minimum(low, -high)))
        return link.log1m(low) + log1m_exp(link.log1m(high) - link.log1m(low))

    def _log_widths(self, y: Floats, values: Values, low: Floats, high: Floats) -> Floats:
        """log(1 - exp(low - high)), which in the plainest model depends only on the category."""
        if self.discrimination or self.items:
            return log1m_exp(low - high)
        edges = self.thresholds.at(values, np.arange(-1.0, self.count)).T
        return looked_up(log1m_exp(edges[:-1] - edges[1:]), y.astype(np.intp))

    def residual_variance(self, values: Values) -> Floats | None:
        disc = values["disc"] if self.discrimination else np.ones(())
        return None if self.link.variance is None else self.link.variance / disc**2

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        if self.link in _IN_STAN:
            (name, noise), mu, cuts = _IN_STAN[self.link], inputs["mu"], self.stan_cuts(inputs)
            if self.discrimination:
                mu, cuts = inputs["disc"] * mu, inputs["disc"] * cuts
            inputs.data.define(
                "distributions/ordered", name=(draw := f"{self.link.name}_category_rng"), noise=noise
            )
            is_plain = mu.per_row and not (self.items or self.discrimination)
            own = inputs.named(name, "--", mu, cuts, vectorised=is_plain)
            return replace(own, draw=apply(draw, mu, cuts))
        name, at = f"cumulative_{self.link.name}_log_probabilities", Code("distance[k]")
        inputs.data.define(
            "distributions/cumulative",
            name=name,
            beyond=self.link.stan_log1m(at),
            first=self.link.stan_log(Code("distance[1]")),
        )
        return inputs.named(
            "categorical_logit", "v", apply(name, self.stan_distances(inputs)), vectorised=False
        )

    def stan_density(self, rows: StanRows) -> None:
        """For the logit, F(high) - F(low) = F(high) * (1 - F(low)) * (1 - exp(low - high))."""
        lowest, highest = (rows.y == end for end in self.thresholds.ends(rows.known))
        in_factors = self.link is LOGIT and (rows.builder.safe or not self.discrimination)
        capped, floored = (~highest, ~lowest) if in_factors else (lowest, highest)
        if capped.any():
            some = rows.where(capped, "capped")
            some.add(self.link.stan_log(self.stan_distance(self._high(some), some)))
        if floored.any():
            some = rows.where(floored, "floored")
            some.add(self.link.stan_log1m(self.stan_distance(self._low(some), some)))
        if (inner := ~lowest & ~highest).any():
            (self._add_widths if in_factors else self._add_inner)(rows.where(inner, "inner"))

    def _add_widths(self, rows: StanRows) -> None:
        if self.discrimination:
            rows.add(apply("log1m_exp", rows["disc"] * (self._low(rows) - self._high(rows))))
        else:
            gaps, tallies = rows.distinct(self.thresholds.places(rows.known, rows.y).astype(float))
            low, high = (
                stan_thresholds("low_cut", gaps, gaps.y - 1),
                stan_thresholds("high_cut", gaps, gaps.y),
            )
            gaps.add(apply("log1m_exp", low - high), tally=tallies)

    def _add_inner(self, rows: StanRows) -> None:
        link = self.link
        low = rows.local("low", self.stan_distance(self._low(rows), rows))
        high = rows.local("high", self.stan_distance(self._high(rows), rows))
        if link is LOGIT:
            odds_low, odds_high = (rows.local("odds", apply("exp", end)) for end in (low, high))
            rows.add(apply("log", (odds_high - odds_low) / ((1 + odds_low) * (1 + odds_high))))
        elif link.symmetric:
            near, far = (link.stan_inverse(apply("fmin", *ends)) for ends in ((high, -low), (low, -high)))
            rows.add(apply("log", near - far))
        else:
            past_low = rows.local("log_past_low", link.stan_log1m(low))
            rows.add(past_low + apply("log1m_exp", link.stan_log1m(high) - past_low))

    def _low(self, rows: StanRows) -> Code:
        return self.thresholds.stan_at("low_cut", rows, rows.y - 1)

    def _high(self, rows: StanRows) -> Code:
        return self.thresholds.stan_at("high_cut", rows, rows.y)


FAMILY = Cumulative
