"""Successes whose probability varies from row to row about mu, with precision phi."""

from dataclasses import replace

import numpy as np

from bayescli.families.base import Parameter, Sample, Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.catalog.beta import beta_shapes, stan_beta_shapes
from bayescli.families.counts import Successes, log_choose, log_rising, stan_log_rising
from bayescli.families.parameter import shape_parameter
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class BetaBinomial(Successes):
    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        """Centred where overdispersion starts to show: many trials can reveal a large phi."""
        return (shape_parameter("phi", 2 * max(sample.average(sample.known["trials"]), 1) ** 0.5),)

    def log_density(self, y: Floats, values: Values) -> Floats:
        (a, b), trials = beta_shapes(values), values["trials"]
        return (
            log_rising(a, y)
            + log_rising(b, trials - y)
            - log_rising(values["phi"], trials)
            + log_choose(trials, y)
        )

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return rng.binomial(values["trials"].astype(np.int64), rng.beta(*beta_shapes(values), shape)).astype(
            float
        )

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return np.minimum(_summed(y, values, upper, power=0), 1)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        return _summed(y, values, upper, power=1)

    def log_zero(self, values: Values) -> Floats:
        return log_rising(beta_shapes(values)[1], values["trials"]) - log_rising(
            values["phi"], values["trials"]
        )

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        (a, b), trials = stan_beta_shapes(inputs), inputs.trials

        def log_tail(y: Code, upper: bool) -> Code:
            arguments = (trials - y - 1, trials, b, a) if upper else (y, trials, a, b)
            return apply("log", apply("beta_binomial_up_to", *arguments))

        return replace(inputs.named("beta_binomial", "-++", trials, a, b), log_tail=log_tail)

    def stan_density(self, rows: StanRows) -> None:
        (a, b), trials = stan_beta_shapes(rows), rows.known["trials"]
        for start, name, counts in ((a, "successes", rows.y), (b, "failures", trials - rows.y)):
            if "phi" in rows.linear:
                stan_log_rising(start, name, counts, rows)
            else:  # four times as quick, and a lone phi stays far below 1e12, where this loses its digits
                rows.add(apply("lgamma", start + rows.data(name, counts)) - apply("lgamma", start))
        stan_log_rising(rows["phi"], "trials", trials, rows, -1)
        rows.leave_out(lambda: log_choose(rows.known["trials"], rows.y))

    def stan_log_zero(self, rows: StanRows) -> Code:
        (a, b), trials = stan_beta_shapes(rows), rows.data("trials", rows.known["trials"])
        return apply("lbeta", a, b + trials) - apply("lbeta", a, b)

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        (a, b), trials = stan_beta_shapes(rows), rows.data("trials", rows.known["trials"])
        above = "beta_binomial_up_to({n} - {y} - 1, {n}, {b}, {a})"
        call = above if upper else "beta_binomial_up_to({y}, {n}, {a}, {b})"
        by_row = rows.in_one_row(call, y=rows.as_integers(y), n=rows.as_integers(trials), a=a, b=b)
        return rows.each("chance", by_row)


def _summed(y: Floats, values: Values, upper: bool, power: int) -> Floats:
    """The sum of count ^ power * P(count) over a tail, from its far end, each term from the one before."""
    (a, b), trials = beta_shapes(values), values["trials"]
    a, b, last = (b, a, trials - y - 1) if upper else (a, b, np.minimum(y, trials))
    log_mass = log_rising(b, trials) - log_rising(values["phi"], trials)
    total = np.zeros(np.broadcast_shapes(log_mass.shape, last.shape))
    for step in range(int(last.max(initial=-1)) + 1):
        total += np.where(step <= last, (trials - step if upper else step) ** power * np.exp(log_mass), 0)
        log_mass = log_mass + np.log((trials - step) * (step + a) / ((step + 1) * (trials - step - 1 + b)))
    return total


FAMILY = BetaBinomial
