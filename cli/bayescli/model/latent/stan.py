"""The true values in Stan: each is a centre, plus a scale times a standard deviate.

The centre and scale come from its measurement or its own model. In a tuned program the deviate is itself
standardised by what the row's outcomes say of it, which takes out the funnel between it and their noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import numpy as np

from bayescli.families.links import LOG, LOGIT
from bayescli.families.stan_distribution import StanInputs
from bayescli.language.stan import Code, apply, code
from bayescli.language.values import Floats, Indices
from bayescli.model.latent.guide import guide_of
from bayescli.model.latent.variables import is_normal, latent_terms, outcome_number, variables_of
from bayescli.model.model import Model
from bayescli.model.outcome import Outcome
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks
from bayescli.stan import declarations
from bayescli.stan.builder import RowData
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.readable import ReadableRows
from bayescli.terms.latent_values import LatentValues, Measured


def stan_latent(model: Model, program: ProgramContext) -> Iterator[Fragment]:
    """It reads every other parameter, so comes after them all."""
    variables = variables_of(model)
    for each in variables:
        if isinstance(each, Measured):
            yield from measurements(each, program)
        elif len(each.rows):
            data = {f"stand_in_{each.key}": each.stand_ins, f"spread_{each.key}": float(each.spread)}
            yield render("missing", data, key=each.key, name=each.name, size=len(each.rows))
    waiting = [each for each in variables if len(each.rows)]
    while waiting:
        each = waiting.pop(0)
        yield from _Writer(model, each, waiting).fragments(bool(program.tuning) and not model.prior_only)


def measurements(each: Measured, program: ProgramContext) -> Iterator[Fragment]:
    for block in (program.layout[each.mean_key], program.layout[each.sd_key]):
        program.add_prior(block.names[0], block.key, block.priors)
        yield declarations.scalar(block.key, block.priors[0])
    arrays = {"stand_in": each.stand_ins, "error": each.errors, "exact": each.exact}
    data = {f"{name}_{each.key}": array for name, array in arrays.items() if len(array)}
    yield render("measured", data, key=each.key, name=each.name, size=len(each.rows), exact=len(each.exact))


@dataclass
class _Writer:
    """The statements that settle one variable, on its rows. The `later` ones are still at their centres."""

    model: Model
    variable: LatentValues
    later: list[LatentValues]
    statements: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        key, designs = self.variable.key, self.model.centred.designs.values()
        term, design = next(
            (t, own) for d in designs for t, own in latent_terms(d) if [v.key for v in t.variables] == [key]
        )
        # Cross-validation leaves some rows out. Their values then affect nothing.
        present = np.flatnonzero(np.asarray(design.index))
        self.places: Indices = np.asarray(design.index)[present] - 1
        self.fitted_rows: Indices = term.rows[self.places]
        self.rows: Rows = self.model.centred.take(present)
        self.data = RowData(f"_of_{key}")

    def fragments(self, guided: bool) -> Iterator[Fragment]:
        variable, key, size = self.variable, self.variable.key, len(self.variable.rows)
        at, density, evidence = "", None, []
        if len(self.places) not in (0, size):
            at = self.data.gathered("", "place", self.places, variable.name).text
        if len(self.places) and not isinstance(variable, Measured):
            density = self._own_model(at)
        before, self.statements = self.statements, []
        if guided and len(self.places) and not density:
            evidence = [found for n in range(len(self.model.outcomes)) if (found := self._evidence(n, at))]
        if len(self.places):
            yield self.data.fragment(len(self.places))

        def start(point: Blocks) -> Floats:
            return np.zeros(size)

        name = f"{'u' if evidence else 'z'}_{key}"
        fragment = render(
            "latent", {}, {name: start}, key=key, name=variable.name, size=size, at=at, before=before,
            guiding=self.statements, evidence=evidence, density=density, rows=self.data.size,
        )  # fmt: skip
        yield replace(fragment, standardised=(name,))

    def _own_model(self, at: str) -> dict[str, str] | None:
        """Sets the centres and scales of gaps. Unless they are normal, also gives their value and density."""
        outcome, key = self.model.outcomes[outcome_number(self.variable, self.model)], self.variable.key
        family = outcome.family
        own = {name: self._vector(name, self._parameter(outcome, name)) for name in outcome.links}
        link = LOGIT if family.bounds == (0, 1) else LOG if family.bounds[0] == 0 else None
        centre = own["mu"]
        if link and not family.exponentiates:
            centre = apply(link.name, centre)
        dispersion = outcome.dispersion
        scale = apply("pow", own[dispersion.name], dispersion.variance_power / 2) if dispersion else code(1)
        scale = own[family.noise] if family.noise else self._vector("scale", scale)
        self.statements += [f"{key}{at} = {centre};", f"scale_{key}{at} = {scale};"]
        if is_normal(outcome):
            return None
        free = Code(f"{key}{at}", per_row=True)
        modelled = link.stan_inverse(free) if link else free
        slopes = apply("log", Code(f"scale_{key}{at}", per_row=True))
        slopes += apply("log", modelled) if link else 0
        slopes += apply("log1m", modelled) if link is LOGIT else 0
        inputs = StanInputs(ReadableRows(), outcome.links, {}, own, one_row=False)
        density = f"{family.stan_distribution(inputs).log_density(modelled)} + sum({slopes})"
        return {"log": density, "value": outcome.transform.stan_inverse(modelled).text}

    def _evidence(self, number: int, at: str) -> tuple[Code, Code] | None:
        """What one outcome adds to the deviates' precision, and to their precision times their mean."""
        outcome, data = self.model.outcomes[number], self.data
        if not (guide := guide_of(outcome, self.rows.outcomes[number])):
            return None
        if (slope := self._slope(outcome, self.variable)) is None:
            return None
        slope = self._vector(f"slope_{number + 1}", slope * Code(f"scale_{self.variable.key}{at}", True))
        parts = [data.numbers("variance", guide.fixed, outcome.name)] if guide.fixed.any() else []
        if guide.dispersion:
            power = apply("pow", self._parameter(outcome, guide.dispersion), guide.power)
            parts.append(data.times(power, "factor", guide.factor, outcome.name))
        for other in self.later:
            if (theirs := self._slope(outcome, other)) is not None:
                places = np.minimum(np.searchsorted(other.rows, self.fitted_rows), len(other.rows) - 1)
                scale = data.gathered(f"scale_{other.key}", f"place_{other.key}", places, other.name)
                parts.append(apply("square", theirs * scale))
        weight = data.times(slope / reduce(add, parts), "used", guide.used, outcome.name)
        weight = self._vector(f"weight_{number + 1}", weight)
        residual = data.numbers("reading", guide.reading, outcome.name) - self._predictor(outcome.key("mu"))
        return weight * slope, weight * residual

    def _slope(self, outcome: Outcome, variable: LatentValues) -> Code | None:
        for term, design in latent_terms(self.rows.designs[outcome.key("mu")]):
            if [each.key for each in term.variables] == [variable.key]:
                return term.stan_slope(design, self.data)
        return None

    def _parameter(self, outcome: Outcome, name: str) -> Code:
        key = outcome.key(name)
        if name == "mu" and (formula := outcome.nonlinear):
            linear = {k: self._vector(k, self._predictor(k)) for k in formula.keys.values()}
            fragment, value = formula.stan(
                f"{key}_{self.variable.key}", self.rows.covariates, linear, self.data
            )
            self.statements += fragment.blocks["model"].splitlines()
            return outcome.links[name].stan_inverse(value)
        return (
            outcome.links[name].stan_inverse(self._predictor(key)) if key in self.rows.designs else Code(key)
        )

    def _predictor(self, key: str) -> Code:
        summands = [part for t, own in self.rows.designs[key].items() for part in t.stan(key, own, self.data)]
        return reduce(add, summands or [code(0)])

    def _vector(self, name: str, value: Code) -> Code:
        size, name = self.data.size, f"own_{name}"
        self.statements.append(
            f"vector[{size}] {name} = {value if value.per_row else f'rep_vector({value}, {size})'};"
        )
        return Code(name, per_row=True)
