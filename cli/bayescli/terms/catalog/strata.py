"""`(x | gr(g, by = arm))`: groups whose sds and correlations depend on a label of the group."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli import limits
from bayescli.errors import UserError, listing
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.values import Floats
from bayescli.terms.base import Learning, Predictor, TermDesign
from bayescli.terms.by import By
from bayescli.terms.catalog.groups import Groups
from bayescli.terms.encoding import levels_of, present
from bayescli.terms.fixed_effects import matrix_of
from bayescli.terms.grouping import Grouping, groups_of
from bayescli.terms.varying import Varying


@immutable(eq=False)
class Stratum(Groups):
    """The groups under one label, as a term that is zero in all other rows. `everyone` has all the groups.

    A group keeps its own effects whatever label a case gives it: the label only places new groups.
    """

    kind, separable = "by", False

    by: By
    everyone: Grouping

    @classmethod
    def of(cls, varying: Varying, learning: Learning) -> Iterator["Stratum"]:
        factors, node = varying.bar.factors, varying.bar.structure.by
        assert node is not None
        index, groups = groups_of(factors, learning.scope, may_leave_out=False)
        everyone, value = Grouping(factors, tuple(groups)), present(node, learning.scope)
        value = replace(value.as_labels(), order="file")  # a declared label with no rows has no groups
        levels = levels_of(value, node)
        if len(levels) > limits.STRATA:
            problem = f"{node.text} has {len(levels):,} labels; the limit for by is {limits.STRATA}"
            raise UserError(node.place, problem, "Use a column with a few labels, such as a trial's arms.")
        under = np.zeros((len(groups), len(levels)), dtype=bool)
        under[index, value.relevelled(levels).codes] = True
        for group in np.flatnonzero(under.sum(axis=1) > 1):
            labels = listing([levels[n] for n in np.flatnonzero(under[group])])
            problem = f'the {everyone.name} "{everyone.labels[group]}" is under {labels} of {node.text}'
            remedy = (
                f"Each group needs one label. If these groups differ, write {everyone.name}:{node.text};"
                f" if not, (0 + {node.text} | {everyone.name}) gives each label an sd."
            )
            raise UserError(node.place, problem, remedy)
        for number, level in enumerate(levels):
            own = Grouping(factors, tuple(groups[n] for n in np.flatnonzero(under[:, number])))
            own.refuse_lone_group(f'where {node.text} is "{level}"')
            effects = varying.gaussian_block(learning, len(own.groups), f"{own.name} in {level}")
            yield cls(varying.predictors, effects, own, varying, By(node, levels, number), everyone)

    def claims(self) -> list[tuple[object, ...]]:
        return [] if self.by.level else super().claims()

    @cached_property
    def columns(self) -> list[tuple[Predictor, str]]:
        return [(predictor, f"{name}:{self._label}") for predictor, name in self.varying.columns]

    @property
    def sd_prior_name(self) -> str:
        return f"sd({self._label}|{self.grouping.name})"

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        found, unknown = self.everyone.locate(scope)
        index = self.grouping.numbered(found, [*self.everyone.groups, *unknown])[0]
        is_new, is_own = found >= len(self.everyone.groups), index < self.effects.levels
        if unknown:
            index = np.where(is_new, found - len(self.everyone.groups) + self.effects.levels, index)
            is_own |= is_new & (self.by.multiplier(scope) > 0)
        values = matrix_of(self.varying.effects[predictor], scope) * is_own[:, None]
        return TermDesign(values, index * is_own, tuple(unknown))

    def inputs(self, design: TermDesign, weights: Floats) -> tuple[Floats, Floats]:
        own = design.values.any(axis=1)
        return design.values[own], weights[own]

    @property
    def _label(self) -> str:
        return f"{self.by.node.text}[{self.by.levels[self.by.level]}]"


TERM = Stratum
