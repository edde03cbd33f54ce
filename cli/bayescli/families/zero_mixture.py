"""Zero inflation and hurdles: a share of zeros, mixed into another family."""

from dataclasses import replace

import numpy as np

from bayescli.families import tails
from bayescli.families.base import Family, Parameter, Sample, Shape, StanRows, Values, probability_parameter
from bayescli.families.binary import stan_chance
from bayescli.families.counts import Counts
from bayescli.families.links import Link
from bayescli.families.without_zero import WithoutZero
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class ZeroMixture(Family):
    """A subclass names the family that it `wraps`. `share` is the parameter for the added zeros."""

    wraps: type[Family]
    share: str

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.rest = self.wraps(link)

    def __init_subclass__(cls) -> None:
        if wraps := getattr(cls, "wraps", None):
            cls.links, cls.wrappers, cls.mu_range = wraps.links, wraps.wrappers, wraps.mu_range
            cls.closed_tails, cls.far_tails, support = wraps.closed_tails, wraps.far_tails, wraps.support
            description = support.description if support.discrete else f"0 and {support.description}"
            cls.support = replace(support, description=description, atoms=(0,))

    def scale(self, sample: Sample) -> tuple[float, float]:
        return self.rest.scale(self._explained(sample))

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        return (*self.rest.parameters(self._explained(sample)), probability_parameter(self.share))

    def mean(self, values: Values) -> Floats:
        return (1 - values[self.share]) * self.rest.mean(values)

    def log_density(self, y: Floats, values: Values) -> Floats:
        zero, others = y == 0, np.flatnonzero(y)
        total = np.empty((len(values.predictor()), len(y)), order="F")
        if len(others):
            some = values.take(others)
            total[:, others] = self.rest.log_density(y[others], some) + some.log1m(self.share)
        if zero.any():
            total[:, zero] = self._log_zero(values.take(zero))
        return total

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return np.where(rng.random(shape) < values[self.share], 0, self.rest.draw(values, rng, shape))

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        rest = (1 - values[self.share]) * tails.tail(self.rest, y, values, upper)
        return rest if upper else values[self.share] + rest

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        if not upper:
            return super().log_tail(y, values, upper)
        return values.log1m(self.share) + tails.log_tail(self.rest, y, values, upper)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        return (1 - values[self.share]) * tails.partial_mean(self.rest, y, values, upper)

    def stan_density(self, rows: StanRows) -> None:
        zero = rows.y == 0
        if not isinstance(self.rest, Counts):
            stan_chance(self.share, zero * 1.0, ~zero * 1.0, rows)
        elif zero.any():
            zeros = rows.where(zero, "at_zero")
            by_chance = apply("exp", self.rest.stan_log_zero(zeros))
            zeros.add(apply("log", zeros[self.share] + (1 - zeros[self.share]) * by_chance))
        if not zero.all():
            positive = rows.where(~zero, "positive")
            if isinstance(self.rest, Counts):
                positive.add(positive.log1m(self.share))
            self.rest.stan_density(positive)

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        rest = (1 - rows[self.share]) * self.rest.stan_tail(rows, y, upper)
        return rest if upper else rows[self.share] + rest

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        if not upper:
            return super().stan_log_tail(rows, y, upper)
        return rows.log1m(self.share) + self.rest.stan_log_tail(rows, y, upper)

    def _log_zero(self, values: Values) -> Floats:
        if not isinstance(self.rest, Counts):
            return values.log(self.share)
        share = values[self.share]
        return np.log(share + (1 - share) * np.exp(self.rest.log_zero(values)))

    def _explained(self, sample: Sample) -> Sample:
        """The rows that the wrapped family could have given."""
        return sample if isinstance(self.rest, Counts) else sample.where(sample.y > 0)


class ZeroInflated(ZeroMixture):
    share = "zi"


class Hurdle(ZeroMixture):
    """Every zero is an added one."""

    share = "hu"

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        if isinstance(self.rest, Counts):
            self.rest = WithoutZero(self.rest)
