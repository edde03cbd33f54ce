"""Which of a model's outcomes the prediction of another rests on."""

from collections.abc import Collection, Iterable
from functools import cached_property

from bayescli.dataset.expressions import Recipe
from bayescli.dataset.lags import Lag
from bayescli.dataset.sources import reachable
from bayescli.immutable import immutable
from bayescli.language.nodes import Node, names_in
from bayescli.model.model import Model


def right_sides(model: Model) -> list[Node]:
    """Every expression of columns that its predictors read."""
    nodes = [node for predictor in model.predictors.values() for node in predictor.expansion.variables()]
    return nodes + [node for formula in model.nonlinear.values() for node in formula.covariates.values()]


@immutable(eq=False)
class Dependence:
    """`model` has all the outcomes."""

    model: Model
    recipe: Recipe | None

    @cached_property
    def reads(self) -> dict[str, set[str]]:
        """The columns in each outcome's formulas."""
        return {own.outcome.name: set(names_in(right_sides(own))) for own in self.model.by_outcome}

    @property
    def lags(self) -> list[Lag]:
        return list(self.recipe.lags.values()) if self.recipe else []

    def with_sources(
        self, columns: Iterable[str], through: Collection[str] = (), lags: bool = True
    ) -> set[str]:
        """These columns and all that they come from. It stops at an outcome, unless it goes `through` it."""
        inputs: dict[str, Iterable[str]] = {lag.name: lag.x.inputs for lag in self.lags if lags}
        if self.recipe:
            inputs |= {name: lookup.by for lookup in self.recipe.lookups for name in lookup.added}
            inputs |= {step.name: step.inputs for step in self.recipe.repeatable()}
        inputs |= {name: read if name in through else () for name, read in self.reads.items()}
        return reachable(columns, list(inputs.items()))

    def upstream(self, outcome: str, drawn: Collection[str], lags: bool = True) -> list[str]:
        """Those of the `drawn` outcomes that this one reads, if only by way of others of them."""
        found = self.with_sources(self.reads[outcome], drawn, lags)
        return [name for name in self.reads if name in found and name in drawn]

    def feedback(self) -> list[Lag]:
        """The lags by which an outcome bears on its own later values."""
        return [lag for lag in self.lags if lag.name in self.with_sources(lag.x.inputs, self.reads)]
