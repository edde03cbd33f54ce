"""Proportional hazards: a row's hazard is mu times a baseline, which is a mixture of splines in time."""

from collections.abc import Iterator, Mapping
from copy import copy
from functools import reduce

import numpy as np
from markupsafe import Markup

from bayescli import mathml
from bayescli.errors import NOWHERE, UserError, counted
from bayescli.families.base import Family, Sample, Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.baseline_hazard import BaselineHazard
from bayescli.families.formulas import Setting
from bayescli.families.links import LOG, log1m_exp
from bayescli.families.positives import above_zero
from bayescli.families.ratios import Ratio
from bayescli.families.risk_sets import RiskSet
from bayescli.families.support import POSITIVES
from bayescli.language.nodes import Node
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats, Value
from bayescli.parameters.blocks import Blocks, ParameterBlock
from bayescli.parameters.prior import Prior
from bayescli.parameters.stated import PriorKey, StatedPriors
from bayescli.stan.context import ProgramContext
from bayescli.stan.declarations import simplex
from bayescli.stan.fragment import Fragment


class Cox(Family):
    """`sbhaz` holds the splines' weights, which sum to 1, and mu is about the number of events in a row.

    Many events at one of the `tied` times did not happen at one instant, and an instant's density would
    shrink the hazard ratios. Each gets the mean density since the event time before, `tied_since`.
    """

    links, support, mu_range = (LOG,), POSITIVES, (0, np.inf)
    closed_tails = far_tails = proportional_hazards = True
    place = NOWHERE
    baseline: BaselineHazard
    tied: Floats
    tied_since: Floats

    def learn(self, outcome: Value, node: Node) -> "Cox":
        learned = copy(self)
        learned.place = node.place
        return learned

    def in_setting(self, setting: Setting) -> "Cox":
        if setting.sides.main and not setting.sides.main.intercept:
            problem = "a cox model needs its intercept, which is the level of the baseline hazard"
            raise UserError(self.place, problem, "Take out the 0 + or - 1.")
        return self

    def with_sample(self, sample: Sample) -> "Cox":
        start, end = (risks := RiskSet.of(sample)).span
        if not risks.ended.any() or end <= start:
            problem = "no row has an event after a time at risk, so there is no baseline hazard to estimate"
            raise UserError(self.place, problem, "cens() takes 1 for a censored row, and 0 for an event.")
        learned = copy(self)
        learned.baseline, learned.follow_up = BaselineHazard.learn(risks), (start or -np.inf, end)
        learned.tied, learned.tied_since = risks.heavy_ties()
        return learned

    def ratio(self, parameter: str) -> Ratio | None:
        return Ratio("Hazard ratio", "the hazard, which the model takes to hold at every time")

    def notes(self) -> list[str]:
        note = (
            f"Many events are tied at {counted(len(self.tied), 'time')}. Each of those counts as having "
            "happened at some point since the event time before."
        )
        return [note] * bool(len(self.tied))

    def scale(self, sample: Sample) -> tuple[float, float]:
        counted_rows = sample.where(sample.weights > 0)
        return counted_rows.of(1.0 * RiskSet.of(sample).ended).on_link_scale(LOG)[0], 1.0

    def blocks(self, sample: Sample, stated: StatedPriors) -> list[ParameterBlock]:
        own, count = self.namespace, len(self.baseline)
        keys: list[PriorKey] = [(key, "a class of parameters") for key in own.prior_keys("sbhaz")]
        prior = stated.find("sbhaz", keys, ["dirichlet"]) or Prior("dirichlet", (1.0,))
        if len(prior.arguments) not in (1, count):
            remedy = f"Give dirichlet() one number, or {count}."
            raise UserError(prior.place, f"the baseline hazard has {counted(count, 'spline')}", remedy)
        names = tuple(own.qualified(f"sbhaz[{n + 1}]") for n in range(count))
        block = ParameterBlock(
            own.key("sbhaz"), "baseline weight", names, self._rough_weights(sample), (prior,),
            own.qualified("sbhaz"), rank=1, advice='Steady {name} with the prior sbhaz: "dirichlet(2)".',
            not_for_tables=(*names, own.qualified("Intercept")),
        )  # fmt: skip
        return [block]

    def _rough_weights(self, sample: Sample) -> Floats:
        """With no predictors, a spline's weight is its share of the events."""
        risks = RiskSet.of(sample)
        rates, weights = self.baseline.rates(risks.latest[risks.ended]), risks.weights[risks.ended]
        shares = np.ones(len(self.baseline))
        for _ in range(5):
            shares = 1 + shares * (weights / np.maximum(rates @ shares, 1e-300) @ rates)
        return shares / shares.sum()

    def constants(self, blocks: Blocks) -> dict[str, Floats]:
        return {f"sbhaz{n}": row[:, None] for n, row in enumerate(blocks[self.namespace.key("sbhaz")])}

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        yield simplex(program.layout[self.namespace.key("sbhaz")], program)

    def mathml_inputs(self, parameters: Mapping[str, Markup]) -> Mapping[str, Markup]:
        return {**parameters, "sbhaz": mathml.symbol("sbhaz")}

    def equations(self) -> list[mathml.Line]:
        k, at = mathml.symbol("k"), mathml.applied("", mathml.symbol("t"))
        spline = mathml.below(mathml.symbol("sbhaz"), k) + mathml.SPACE + mathml.below(mathml.symbol("M"), k)
        total = mathml.of_row(mathml.symbol("mu")) + mathml.below(mathml.operator("∑"), k) + spline + at
        left = mathml.of_row(mathml.symbol("hazard")) + at + mathml.operator("=")
        return [[left, total, mathml.words(f", over {counted(len(self.baseline), 'M-spline')}")]]

    def log_hazard(self, y: Floats, values: Values) -> Floats:
        return values.log("mu") + np.log(self._mixed(self.baseline.rates(y), values))

    def residual_variance(self, values: Values) -> Floats | None:
        """Of the log of the baseline's cumulative hazard at the event."""
        return np.array(np.pi**2 / 6)

    def log_density(self, y: Floats, values: Values) -> Floats:
        density = self.log_hazard(y, values) + self.log_tail(y, values, True)
        since = self.since(y, values.known.get("lb", 0.0))
        if not (since < y).any():
            return density
        before, gained = self.baseline.cumulative(since), self.baseline.cumulative(y)
        chance = log1m_exp(-values["mu"] * self._mixed(gained - before, values))
        return np.where(
            since < y, chance - values["mu"] * self._mixed(before, values) - np.log(y - since), density
        )

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        log_survival = -values["mu"] * self._mixed(self.baseline.cumulative(y), values)
        return log_survival if upper else log1m_exp(log_survival)

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return np.exp(self.log_tail(y, values, upper))

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        """Hazards that add up are risks that compete, so the time is the earliest of one from each spline."""
        times = (
            self.baseline.time_of(n, rng.standard_exponential(shape) / (values["mu"] * weight))
            for n, weight in enumerate(self._weights(values))
        )
        return above_zero(reduce(np.minimum, times))

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        """The splines' values at each time are data."""
        data, suffix, baseline, mu = inputs.data, inputs.suffix, self.baseline, inputs["mu"]
        sbhaz, size = Code(self.namespace.key("sbhaz")), len(baseline)

        def mixed(name: str, splines: Floats, label: str) -> Code:
            return Code(f"{data.declare(f'matrix[N, {size}]', name, splines, label)}[n] * {sbhaz}", binding=1)

        def log_tail(y: Code, upper: bool) -> Code:
            name = y.text.removesuffix("[n]")
            label = "each spline's integral up to the time that it is named after"
            log_survival = -mu * mixed(f"cumulative_{name}", baseline.cumulative(data.arrays[name]), label)
            return log_survival if upper else apply("log1m_exp", log_survival)

        def log_density(y: Code) -> Code:
            times = data.arrays[y.text.removesuffix("[n]")]
            rate = mixed(f"splines{suffix}", baseline.rates(times), "the M-splines at each row's time")
            density = inputs.predictor() + apply("log", rate) + log_tail(y, True)
            if not ((since := self.since(times, inputs.known.get("lb", 0.0))) < times).any():
                return density
            start = inputs.column(
                "since", since, "a tied event happened after this time; others have their own"
            )
            between = apply("log_diff_exp", log_tail(start, True), log_tail(y, True)) - apply(
                "log", y - start
            )
            return Code(f"({start} < {y}\n  ? {between}\n  : {density})")

        data.define("distributions/cox")
        grid = baseline.grid
        table = (
            data.declare(f"vector[{len(grid)}]", f"time_grid{suffix}", grid, "times, for drawing y_rep"),
            data.declare(
                f"matrix[{len(grid)}, {size}]",
                f"cumulative_grid{suffix}",
                baseline.cumulative(grid),
                "each spline's integral up to those",
            ),
        )
        return StanDistribution(log_density, log_tail, apply("cox_rng", mu, sbhaz, *map(Code, table)))

    def stan_density(self, rows: StanRows) -> None:
        since = self.since(rows.y, rows.known.get("lb", 0.0))
        if (alone := since == rows.y).any():
            some = rows.where(alone, "untied")
            some.add(some.log("mu"))
            some.add(apply("log", self._stan_mixed("rates", some, self.baseline.rates(some.y))))
        rows.add(self._stan_log_survival(rows, before := self.baseline.cumulative(since)))
        if not alone.all():
            some = rows.where(~alone, "tied")
            gained = self.baseline.cumulative(some.y) - before[~alone]
            some.add(apply("log1m_exp", self._stan_log_survival(some, gained)))

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        log_survival = self._stan_log_survival(rows, self.baseline.cumulative(rows.builder.data[y.text]))
        return log_survival if upper else apply("log1m_exp", log_survival)

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        log_survival = self.stan_log_tail(rows, y, True)
        return apply("exp", log_survival) if upper else -apply("expm1", log_survival)

    def since(self, y: Floats, entries: Floats | float) -> Floats:
        """From when each event may have happened."""
        if not len(self.tied):
            return y
        place = np.minimum(np.searchsorted(self.tied, y), len(self.tied) - 1)
        return np.where(self.tied[place] == y, np.maximum(self.tied_since[place], entries), y)

    def _weights(self, values: Values) -> list[Floats]:
        return [values[f"sbhaz{n}"] for n in range(len(self.baseline))]

    def _mixed(self, splines: Floats, values: Values) -> Floats:
        weights = self._weights(values)
        if splines.ndim == weights[0].ndim == 2:  # a time for each row, and weights for each draw
            return (splines @ np.hstack(weights).T).T
        return sum((splines[..., n] * weight for n, weight in enumerate(weights)), np.zeros(()))

    def _stan_mixed(self, name: str, rows: StanRows, splines: Floats) -> Code:
        matrix = rows.builder.declare(
            f"matrix[{rows.size}, {len(self.baseline)}]", name + rows.label, splines
        )
        return rows.local(f"baseline_{name}", matrix * Code(self.namespace.key("sbhaz")))

    def _stan_log_survival(self, rows: StanRows, splines: Floats) -> Code:
        return -(rows["mu"] * self._stan_mixed("cumulative", rows, splines))


FAMILY = Cox
