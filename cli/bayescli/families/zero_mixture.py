"""Zero inflation and hurdles: a share of zeros, mixed into another family."""

from dataclasses import replace

import numpy as np

from bayescli.families import tails
from bayescli.families.base import (
    Family,
    Parameter,
    Sample,
    Shape,
    StanDistribution,
    StanInputs,
    StanRows,
    Values,
)
from bayescli.families.binary import stan_chance
from bayescli.families.links import Link, log1m_exp
from bayescli.families.parameter import probability_parameter
from bayescli.families.ratios import Ratio, odds_ratio
from bayescli.families.restricted_draws import draw_between
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats

_INHERITED = (
    "links wrappers mu_range closed_tails far_tails exponentiates counts_successes merging_pays_below"
)


class ZeroMixture(Family):
    """A subclass names the family that it `wraps`. `share` is the parameter for the added zeros."""

    wraps: type[Family]
    share: str

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.rest = self.wraps(link)

    def __init_subclass__(cls) -> None:
        if wraps := getattr(cls, "wraps", None):
            for name in _INHERITED.split():
                setattr(cls, name, getattr(wraps, name))
            support = wraps.support
            description = support.description if support.discrete else f"0 and {support.description}"
            cls.support = replace(support, description=description, atoms=(0,))

    @property
    def title(self) -> str:
        wrapped = self.wraps(self.link)
        return super().title.replace(wrapped.name.title(), wrapped.title)

    def scale(self, sample: Sample) -> tuple[float, float]:
        return self.rest.scale(self._explained(sample))

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        return (*self.rest.parameters(self._explained(sample)), probability_parameter(self.share))

    def ratio(self, parameter: str) -> Ratio | None:
        if parameter == self.share:
            return odds_ratio("a zero" if isinstance(self, Hurdle) else "an added zero")
        ratio = self.wraps(self.link).ratio(parameter)
        return ratio and ratio.within("in the part of the model that adds no zeros")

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

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        wrapped = self.wraps(self.link)
        names = ["mu", *(name for name in inputs.links if name not in ("mu", self.share)), self.share]
        trials = ["trials"] * self.counts_successes
        inner, y = wrapped.stan_distribution(inputs.as_arguments([*trials, *names])), Code("y")
        inputs.data.define(
            "distributions/zero_mixture", name=self.name, share=self.share, wrapped=wrapped.name,
            signature=", ".join([*(f"int {x}" for x in trials), *(f"real {x}" for x in names)]),
            discrete=self.discrete, without_zero=isinstance(self.rest, WithoutZero),
            density=inner.log_density(y), zero=inner.log_density(Code("0")), above=inner.log_tail(y, True),
            below=inner.log_tail(y, False), draw=inner.draw, valid=inner.valid,
        )  # fmt: skip
        arguments = [*(inputs.trials for _ in trials), *(inputs[name] for name in names)]
        return inputs.named(self.name, "-" * len(arguments), *arguments, vectorised=False)

    def stan_density(self, rows: StanRows) -> None:
        zero = rows.y == 0
        if not self.rest.closed_zero:
            stan_chance(self.share, zero * 1.0, ~zero * 1.0, rows)
        elif zero.any():
            zeros = rows.where(zero, "at_zero")
            by_chance = apply("exp", self.rest.stan_log_zero(zeros))
            zeros.add(apply("log", zeros[self.share] + (1 - zeros[self.share]) * by_chance))
        if not zero.all():
            positive = rows.where(~zero, "positive")
            if self.rest.closed_zero:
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
        if not self.rest.closed_zero:
            return values.log(self.share)
        share = values[self.share]
        return np.log(share + (1 - share) * np.exp(self.rest.log_zero(values)))

    def _explained(self, sample: Sample) -> Sample:
        """The rows that the wrapped family could have given."""
        return sample if self.rest.closed_zero else sample.where(sample.y > 0)


class ZeroInflated(ZeroMixture):
    share = "zi"


class Hurdle(ZeroMixture):
    """Every zero is an added one."""

    share = "hu"

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        if self.rest.closed_zero:
            self.rest = WithoutZero(self.rest)


class WithoutZero(Family):
    def __init__(self, counts: Family) -> None:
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
