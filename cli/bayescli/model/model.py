"""A model: its outcome, predictors and priors, learned once, and the rows that it is to be fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from bayescli.dataset.table import Table
from bayescli.families.base import Values
from bayescli.language.columns import ColumnScope, Frozen
from bayescli.language.values import Floats
from bayescli.model.effects import Effects
from bayescli.model.lazy import Lazy
from bayescli.model.nonlinear import Nonlinear
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.predictor import Blocks, Design, Predictor
from bayescli.model.priors.coordinates import centred_design
from bayescli.model.priors.resolve import Priors, steps_name
from bayescli.model.rows import Rows
from bayescli.model.structure import Structure

BlockKind = Literal["coefficient", "threshold", "steps", "family", "sd", "cor", "group effect", "wiggle"]
# Too many to list or check one by one. All other kinds are the main parameters.
SINGLE_EFFECTS = ("group effect", "wiggle")


@dataclass(frozen=True)
class Block:
    kind: BlockKind
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Model:
    """`columns` are the table's columns that it reads. With `prior_only` the likelihood is left out.

    `population` is `table` together with rows that have no outcome, if questions about the data cover any.
    """

    outcome: Outcome
    structure: Structure
    priors: Priors
    frozen: Frozen
    columns: tuple[str, ...]
    table: Table
    rows: Rows
    prior_only: bool = False
    population: Table | None = None

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return self.structure.predictors

    @property
    def effects(self) -> tuple[Effects, ...]:
        return self.structure.effects

    @property
    def nonlinear(self) -> Nonlinear | None:
        return self.structure.nonlinear

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """The parameters that users see, in the order they are shown, under their names in Stan."""
        coefficients = [p.qualified(name) for p in self.predictors for _, name in p.columns]
        thresholds = [f"threshold[{n + 1}]" for n in range(self.outcome.thresholds)]
        found: list[tuple[str, BlockKind, list[str]]] = [
            ("threshold", "threshold", thresholds),
            ("b", "coefficient", coefficients),
        ]
        for predictor in self.predictors:
            for steps in predictor.steps:
                name = predictor.qualified(steps_name(predictor, steps))
                found.append((steps.block, "steps", [f"{name}[{level}]" for level in steps.levels[1:]]))
        for effects in self.effects:
            found += [
                (effects.key("sd"), "sd", effects.sd_names()),
                (effects.key("cor"), "cor", effects.cor_names()),
            ]
        found += [(name, "family", [name]) for name in self.priors.family]
        found += [
            (e.key("r"), "group effect" if e.grouping else "wiggle", e.effect_names()) for e in self.effects
        ]
        return {key: Block(kind, tuple(names)) for key, kind, names in found if names or key == "b"}

    @property
    def kinds(self) -> list[BlockKind]:
        """Of each parameter, in order."""
        return [block.kind for block in self.blocks.values() for _ in block.names]

    @cached_property
    def start(self) -> dict[str, Floats]:
        """One plausible draw, with no group effects, on the coordinates that the priors are on."""
        priors = self.priors
        values: dict[str, Floats] = {key: np.zeros(len(block.names)) for key, block in self.blocks.items()}
        values |= {key: np.full(len(values[key]), 1 / len(values[key])) for key in priors.steps}
        values |= {e.key("sd"): np.array(priors.effects[e.number].start) for e in self.effects}
        values |= {name: np.array([start]) for name, (_, start) in priors.family.items()}
        values["b"] = priors.coefficients.start
        if self.outcome.thresholds:
            level = np.mean(self.rows.offset("mu"))
            values["threshold"] = self.outcome.start_thresholds(self.rows.observed) + level
        return {key: value[:, None] for key, value in values.items()}

    @cached_property
    def centred(self) -> Rows:
        """The rows, re-expressed so that the coordinates which the priors are on serve as coefficients."""
        designs = {p.key: centred_design(self.priors, p, self.rows.designs[p.key]) for p in self.predictors}
        return replace(self.rows, designs=designs)

    @cached_property
    def centred_distinct(self) -> Rows:
        return self.centred.only(self.rows.distinct.first)

    def scope(self, table: Table) -> ColumnScope:
        return ColumnScope(table, self.frozen)

    def on(self, table: Table) -> "Model":
        """The same terms and priors on other rows: a fold, or another imputation."""
        return replace(self, table=table, rows=read_rows(self.structure, self.outcome, self.scope(table)))

    def observing(self, observed: Observed) -> "Model":
        """The same rows with another outcome: a simulated one."""
        return replace(self, rows=replace(self.rows, observed=observed))

    def linear(self, designs: Mapping[str, Design], blocks: Blocks) -> Mapping[str, Floats]:
        """Each predictor's value, shaped (draws, rows)."""
        return Lazy(designs, lambda key: self.structure.by_key[key].value(designs[key], blocks))

    def values(
        self, linear: Mapping[str, Floats], covariates: Mapping[str, Floats], blocks: Blocks
    ) -> Values:
        """The family's parameters, from the predictors' values."""
        constant = self.constants(blocks)
        if not (nonlinear := self.nonlinear):
            return self.outcome.values(linear=linear, constant=constant)
        with_mean = Lazy(
            [*linear, "mu"], lambda k: nonlinear.value(covariates, linear) if k == "mu" else linear[k]
        )
        return self.outcome.values(linear=with_mean, constant=constant)

    def constants(self, blocks: Blocks) -> dict[str, Floats]:
        """The family's parameters that are the same in every row."""
        constant = {name: blocks[name].T for name in self.priors.family}
        if self.outcome.thresholds:
            constant["threshold"] = blocks["threshold"][:, :, None]
        return constant

    def values_on(self, rows: Rows, blocks: Blocks) -> Values:
        return self.values(self.linear(rows.designs, blocks), rows.covariates, blocks)


def read_rows(structure: Structure, outcome: Outcome, scope: ColumnScope) -> Rows:
    designs = {predictor.key: predictor.design(scope) for predictor in structure.predictors}
    return Rows(
        designs, structure.nonlinear.design(scope) if structure.nonlinear else {}, outcome.observe(scope)
    )
