"""Outcomes that are the parts of a whole: the columns of a multinomial or Dirichlet cbind()."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from bayescli import mathml
from bayescli.errors import UserError
from bayescli.families.base import Shape, Values
from bayescli.immutable import immutable
from bayescli.language.stan import Code
from bayescli.language.values import Floats
from bayescli.model.formulas import Formulas, OutcomeFormulas
from bayescli.model.joint.base import JointLikelihood, merged, stan_rows
from bayescli.model.likelihoods.base import Likelihood, StanPredictors
from bayescli.model.likelihoods.exported import Exported, Exporting, log_jacobian
from bayescli.model.likelihoods.independent import IndependentRows, weighted
from bayescli.model.likelihoods.notation import qualifiers
from bayescli.model.outcome import Observed
from bayescli.model.outcome.columns import Column
from bayescli.model.rows import Rows
from bayescli.stan.builder import CodeBuilder
from bayescli.stan.fragment import Fragment
from bayescli.stan.readable import for_each_row
from bayescli.terms.latent_values import LatentValues, Measured


@immutable(eq=False)
class _Part(IndependentRows):
    """One column by itself. In the equation it speaks for its whole."""

    outcome: Column

    def text(self) -> str:
        family, trials = self.outcome.family, self.outcome.left.calls.get("trials")
        scores = ", ".join(f"mu[{name}]" for name in family.columns[1:])
        inputs = [
            *[trials.children[0].text if trials else "total"] * family.discrete,
            f"softmax(0, {scores})",
        ]
        inputs += [name for name in self.outcome.links if name not in family.means]
        return f"{self.outcome.text} ~ {family.name}({', '.join(inputs)}){''.join(qualifiers(self.outcome))}"

    def mathml(self, predictors: Iterable[str]) -> mathml.Line:
        family, trials, varying = self.outcome.family, self.outcome.left.calls.get("trials"), set(predictors)
        total = mathml.of_row(mathml.words(trials.children[0].text if trials else "total"))
        scores = [mathml.of_row(mathml.symbol("mu"), name) for name in family.columns[1:]]
        inputs = [
            *[total] * family.discrete,
            mathml.SPACE.join(mathml.call("softmax", [mathml.numeral(0), *scores])),
        ]
        for name in (name for name in self.outcome.links if name not in family.means):
            inputs.append(mathml.of_row(mathml.symbol(name)) if name in varying else mathml.symbol(name))
        columns = mathml.call("", (mathml.of_row(mathml.words(name)) for name in family.columns))
        ending = map(mathml.words, qualifiers(self.outcome))
        return [*columns, mathml.operator("∼"), *mathml.call(family.title, inputs), *ending]


@immutable(eq=False)
class Compositions(JointLikelihood):
    """The columns of one whole share a namespace. Wholes, and any other outcomes, are independent."""

    @classmethod
    def learn(cls, parts: tuple[Likelihood, ...], formulas: Formulas) -> "Compositions | None":
        if formulas.rescor or not any(isinstance(part.outcome, Column) for part in parts):
            return None
        found: list[Likelihood] = []
        for part, own in zip(parts, formulas.outcomes, strict=True):
            if isinstance(part.outcome, Column):
                _refuse_unsuited(part, own)
                found += map(_Part, part.outcome.siblings())
            else:
                found.append(part)
        return cls(tuple(found))

    @cached_property
    def wholes(self) -> list[slice]:
        """Where each stands among the parts. Any other outcome is a whole by itself."""
        spaces = [part.outcome.namespace for part in self.parts]
        return [slice(first := spaces.index(own), first + spaces.count(own)) for own in dict.fromkeys(spaces)]

    def tied_to(self, number: int) -> range:
        return next(range(whole.start, whole.stop) for whole in self.wholes if number < whole.stop)

    def check_latent(self, variable: LatentValues) -> None:
        if not isinstance(variable, Measured):
            problem = f"{variable.name} needs outcomes that are independent given their predictors"
            raise UserError(variable.call.place, problem, "Take it out, or else the cbind() of a whole.")

    @np.errstate(all="ignore")
    def log_likelihood(self, observed: Sequence[Observed], values: Sequence[Values]) -> Floats:
        def of(whole: slice) -> Floats:
            part, seen, given = self.parts[whole.start], observed[whole.start], values[whole.start]
            if not isinstance(part, _Part):
                return part.log_likelihood(seen, given)
            columns = [each.modelled for each in observed[whole]]
            jacobian = (len(columns) - 1) * part.outcome.log_jacobian(
                seen
            )  # the last follows from the others
            return weighted(part.outcome.family.joint_log_density(columns, given) + jacobian, seen)

        return reduce(add, map(of, self.wholes))

    def draw(
        self, number: int, observed: Observed, values: Values, rng: np.random.Generator, shape: Shape
    ) -> Floats:
        first = self.tied_to(number).start
        return self.parts[number].draw(observed, values, rng.spawn(len(self.parts))[first], shape)

    def stan(self, rows: Rows, predictors: StanPredictors, quick: bool, safe: bool) -> list[Fragment]:
        fragments = []
        for whole in self.wholes:
            part = self.parts[whole.start]
            outcome, own = part.outcome, rows.of(whole.start, part.outcome)
            if not isinstance(outcome, Column):
                fragments += part.stan(own, predictors, quick, safe)
                continue
            own = replace(own, outcomes=rows.outcomes[whole])
            own = merged(own) if quick else own
            declared, linear = predictors(own, outcome.namespace.suffix)
            builder = CodeBuilder(safe, outcome.namespace.suffix, outcome.key("N"))
            in_stan = stan_rows(builder, outcome, own.outcomes[0], linear)
            outcome.family.stan_joint_density([seen.modelled for seen in own.outcomes], in_stan)
            fragments += [*declared, builder.fragment(f"{outcome.text} ~ {outcome.family.name}")]
        return fragments

    def exported(self, rows: Rows, export: Exporting) -> list[Exported]:
        found = []
        for whole in self.wholes:
            part, own = self.parts[whole.start], rows.outcomes[whole]
            found.append(
                _exported(part.outcome, own, export)
                if isinstance(part, _Part)
                else part.exported(own[0], export)
            )
        return found


def _exported(outcome: Column, columns: Sequence[Observed], export: Exporting) -> Exported:
    family, first, y_rep = outcome.family, columns[0], outcome.key("y_rep")
    kind = f"array[N, {len(columns)}] int" if family.discrete else f"array[N] vector[{len(columns)}]"
    values = np.column_stack([each.modelled for each in columns])
    y = export.data.declare(kind, outcome.key("y"), values, "columns: " + ", ".join(family.columns))
    distribution = family.stan_distribution(export.inputs(outcome, first))
    model, scores = export.rows(outcome, first, [[("", distribution.log_density(Code(f"{y}[n]")))]])
    draws = [f"{kind} {y_rep};", *for_each_row(export.draw(y_rep, distribution, not first.row_weights.all()))]
    return Exported(model, scores, draws, (len(columns) - 1) * log_jacobian(outcome, first))


def _refuse_unsuited(part: Likelihood, own: OutcomeFormulas) -> None:
    outcome, columns = part.outcome, {node.text for node in part.outcome.left.columns}
    if not part.merges_rows:
        problem = f"a {outcome.family.name} outcome cannot be correlated between rows in this way"
        raise UserError(own.main_as_written.place, problem, "Use group effects or a smooth of time.")
    for name in (name for name in own.names_read() if name.name in columns):
        raise UserError(name.place, f"{name.name} is also part of the outcome", "Take it off the right side.")


JOINT = Compositions
