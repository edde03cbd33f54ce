"""A family of counts, given that the count is not zero."""

import numpy as np

from bayescli.families.base import Family, Parameter, Sample, Shape, StanRows, Values
from bayescli.families.counts import Counts
from bayescli.families.links import log1m_exp
from bayescli.families.restricted_draws import draw_between
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class WithoutZero(Family):
    def __init__(self, counts: Counts) -> None:
        super().__init__(counts.link)
        self.counts, self.support = counts, counts.support

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        return self.counts.parameters(sample)

    def mean(self, values: Values) -> Floats:
        return self.counts.mean(values) / self._kept(values)

    def log_density(self, y: Floats, values: Values) -> Floats:
        return self.counts.log_density(y, values) - log1m_exp(self.counts.log_zero(values))

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return draw_between(self.counts, np.zeros(()), np.array(np.inf), values, rng, shape)

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        if upper:
            return np.minimum(self.counts.tail(y, values, True) / self._kept(values), 1)
        zero = np.exp(self.counts.log_zero(values))
        below = (self.counts.tail(y, values, False) - zero) / self._kept(values)
        return np.where(zero < 0.5, below, 1 - self.tail(y, values, True)) * (y > 0)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        return self.counts.partial_mean(y, values, upper) / self._kept(values)

    def stan_density(self, rows: StanRows) -> None:
        self.counts.stan_density(rows)
        rows.add(-apply("log1m_exp", self.counts.stan_log_zero(rows)))

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        log_zero = rows.local("log_zero", self.counts.stan_log_zero(rows))
        tail = self.counts.stan_tail(rows, y, upper)
        return (tail if upper else tail - apply("exp", log_zero)) / -apply("expm1", log_zero)

    def _kept(self, values: Values) -> Floats:
        return -np.expm1(self.counts.log_zero(values))
