"""`unstr(time, g)`: a free correlation between each pair of a group's occasions."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
from markupsafe import Markup

from bayescli import limits, mathml
from bayescli.errors import UserError, counted
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope, known_labels
from bayescli.language.nodes import Call
from bayescli.language.stan import Code, number
from bayescli.language.values import Floats, Indices, Value
from bayescli.parameters.blocks import Blocks, ParameterBlock
from bayescli.parameters.namespace import Namespace
from bayescli.parameters.prior import Prior
from bayescli.parameters.stated import PriorKey, StatedPriors
from bayescli.stan.builder import CodeBuilder
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, render
from bayescli.terms.encoding import present
from bayescli.terms.series.structure import Structure, learn_series

_ADVICE = "The data say little about {name}: give cortime the prior lkj(4), or use ar() in place of unstr()."


@immutable(eq=False)
class Unstructured(Structure):
    occasions: tuple[str, ...]
    namespace: Namespace

    @classmethod
    def learn(cls, call: Call, scope: ColumnScope, namespace: Namespace) -> "Unstructured":
        bound = bind(call, "time gr")
        time, series = bound["time"], learn_series(bound["gr"], scope)
        labelled = present(time, scope).as_labels()
        occasions = tuple(labelled.levels[code] for code in np.unique(labelled.codes))
        if not 2 <= len(occasions) <= limits.OCCASIONS:
            found = counted(len(occasions), "occasion")
            problem = f"{time.text} has {found}; unstr() takes 2 to {limits.OCCASIONS}"
            raise UserError(time.place, problem, "Give the column that names the visits, or use ar().")
        if len(series.groups) in (1, len(scope.table)):
            problem = (
                f"{series.name} has {'only one group' if len(series.groups) == 1 else 'a group for each row'}"
            )
            raise UserError(bound["gr"].place, problem, "Give the column that names who was measured.")
        return cls(call, time, series, namespace.key("cortime"), occasions, namespace)

    @property
    def _root(self) -> str:
        return f"{self.key}_root"

    def places(self, scope: ColumnScope, series: Value | None) -> Indices:
        return known_labels(present(self.time, scope), self.occasions, self.time).codes

    def block(self, stated: StatedPriors) -> ParameterBlock:
        qualified = self.namespace.qualified
        names = tuple(qualified(f"cortime({a},{b})") for a, b in combinations(self.occasions, 2))
        keys: list[PriorKey] = [(name, "a parameter") for name in names if len(names) == 1]
        keys += [(key, "a class of parameters") for key in self.namespace.prior_keys("cortime")]
        prior = stated.find(names[0], keys, ["lkj"]) or Prior("lkj", (1.0,))
        return ParameterBlock(
            self.key, "cortime", names, np.zeros(len(names)), (prior,), qualified("cortime"), advice=_ADVICE,
            is_correlation=True, is_scale=True, rank=1,
        )  # fmt: skip

    def correlation(self, parameters: Floats, places: Indices) -> Floats:
        count = len(self.occasions)
        pairs, (above, beside) = np.zeros((count, count), dtype=np.intp), np.triu_indices(count, 1)
        pairs[above, beside] = pairs[beside, above] = np.arange(1, len(above) + 1)
        return np.vstack([np.ones(parameters.shape[1]), parameters]).T[:, pairs[np.ix_(places, places)]]

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        block, every = program.layout[self.key], np.arange(len(self.occasions))
        [prior] = block.priors

        def root(point: Blocks) -> Floats:
            return np.linalg.cholesky(self.correlation(point[self.key], every)[0])

        density = f"lkj_corr_cholesky_lpdf({self._root} | {number(prior.arguments[0])})"
        program.add_log_prior(prior.key or block.shared_name, density)
        yield render(
            "unstructured", {}, {self._root: root}, key=self.key, size=len(every), label=self.call.text
        )

    def at_point(self, variables: Mapping[str, Floats]) -> Mapping[str, Floats]:
        return {self.key: variables[self._root] @ variables[self._root].T}

    def stan_covariances(
        self, builder: CodeBuilder, patterns: Sequence[Indices]
    ) -> tuple[Code, list[Indices]]:
        count, entries = len(self.occasions), Code(f"to_vector(tcrossprod({self._root}))")
        return builder.define(f"vector[{count**2}]", "covariances", entries), [
            count * places[:, None] + places for places in patterns
        ]

    def text(self) -> str:
        return f"correlated freely over {self.time.text} within {self.series.name}"

    def mathml(self, value: Markup, scale: Markup) -> list[list[Markup]]:
        normal = mathml.call(
            "MVNormal", [mathml.numeral(0), mathml.words(self.namespace.qualified("cortime"))]
        )
        own = mathml.below(value, mathml.words(self.series.name))
        return [
            [own + mathml.operator("∼"), *normal, mathml.words(f", with an entry for each {self.time.text}")]
        ]
