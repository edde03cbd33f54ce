"""Successes in a known number of trials."""

import numpy as np

from bayescli.families.base import Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.binary import log_chance, stan_chance
from bayescli.families.catalog.beta import beta_tail
from bayescli.families.counts import Successes, log_choose, times_log
from bayescli.families.links import LOGIT
from bayescli.families.tail_series import count_tail
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class Binomial(Successes):
    def residual_variance(self, values: Values) -> Floats | None:
        return None if self.link.variance is None else np.array(self.link.variance)

    def log_density(self, y: Floats, values: Values) -> Floats:
        return log_chance("mu", y, values["trials"] - y, values) + log_choose(values["trials"], y)

    def log_zero(self, values: Values) -> Floats:
        return times_log(values["trials"], values.log1m("mu"))

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return rng.binomial(values["trials"].astype(np.int64), values["mu"], shape).astype(float)

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return _tail(y, values["trials"], values["mu"], upper)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        return self.mean(values) * _tail(y - 1, values["trials"] - 1, values["mu"], upper)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        own = inputs.named("binomial", "-p", inputs.trials, inputs["mu"])
        if inputs.has_link(LOGIT):
            return own.scored_as(inputs.named("binomial_logit", "-r", inputs.trials, inputs.predictor()))
        return own

    def stan_density(self, rows: StanRows) -> None:
        stan_chance("mu", rows.y, rows.known["trials"] - rows.y, rows)
        rows.leave_out(lambda: log_choose(rows.known["trials"], rows.y))

    def stan_log_zero(self, rows: StanRows) -> Code:
        return rows.data("trials", rows.known["trials"]) * rows.log1m("mu")

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        call = "beta_cdf({p} | {y} + 1, {n} - {y})" if upper else "beta_cdf(1 - {p} | {n} - {y}, {y} + 1)"
        trials = rows.data("trials", rows.known["trials"])
        by_row = rows.in_one_row(call, p=rows["mu"], y=y, n=trials)
        odds = rows.local("odds", apply("exp", apply("fmin", rows.log("mu") - rows.log1m("mu"), 650)))
        return count_tail(
            rows, y, upper, self.stan_log_zero(rows), lambda k: odds * ((trials - k + 1) / k), by_row
        )


def _tail(y: Floats, trials: Floats, p: Floats, upper: bool) -> Floats:
    inside = beta_tail(y + 1, trials - y, p, not upper)
    return np.where(y < 0, upper, np.where(y >= trials, not upper, inside))


FAMILY = Binomial
