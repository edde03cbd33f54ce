"""What questions are asked of: one fit, and the tables of cases."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Cases
from bayescli.errors import UserError, listing, nearest
from bayescli.immutable import immutable
from bayescli.language.nodes import Call, Constant, Member, Name, Node
from bayescli.model.fitted import Fitted, Posterior
from bayescli.model.lazy import Lazy
from bayescli.model.model import Model
from bayescli.model.prediction.scenario import DrawSource, Scenario


@immutable(eq=False)
class QuestionContext:
    """In a rehearsal there are no draws yet: everything is looked up, and stand-ins are computed with."""

    source: DrawSource
    dataset: Dataset
    tables: Mapping[str, Cases]
    is_rehearsal: bool = False

    @property
    def draws(self) -> int:
        return self.source.posterior.draws

    def scenario(self, table: Node, outcome: Node | None, call: Node) -> Scenario:
        scenarios, names = self._scenarios, [each.name for each in self.source.model.outcomes]
        if outcome is None and len(names) > 1:
            remedy = f'Say which, as in outcome = "{names[-1]}".'
            raise UserError(call.place, f"this model has the outcomes {listing(names)}", remedy)
        if (name := names[0] if outcome is None else word(outcome)) not in names:
            raise UserError(
                (outcome or call).place, f'the model has no outcome "{name}"', nearest(name, names)
            )
        return scenarios[names.index(name)][self.table_named(table)]

    def parts_of_whole(self, table: Node) -> dict[str, Scenario]:
        """Each outcome's scenario if they are all the columns of one whole, and else none."""
        outcomes = self.source.model.outcomes
        if len(outcomes) == 1 or len({each.namespace for each in outcomes}) > 1:
            return {}
        return {
            each.name: own[self.table_named(table)]
            for each, own in zip(outcomes, self._scenarios, strict=True)
        }

    @cached_property
    def _scenarios(self) -> list[Mapping[str, Scenario]]:
        def of(source: DrawSource) -> Mapping[str, Scenario]:
            return Lazy(self.tables, lambda name: Scenario(source, self.tables[name]))

        return list(map(of, self.source.by_outcome))

    def table_named(self, node: Node) -> str:
        if not isinstance(node, Name) or node.name not in self.tables:
            remedy = f"{nearest(node.text, self.tables)} Tables are listed under newdata."
            raise UserError(node.place, f'there is no table "{node.text}"', remedy)
        cases = self.tables[node.name]
        if not len(cases.table):
            raise UserError(cases.place, f"{cases.table.name} has no rows", "Widen its filter.")
        return node.name


def sources_of(fits: Sequence[Fitted], seed: int) -> list[DrawSource]:
    return [DrawSource(fit.model, fit.posterior, seed, number, len(fits)) for number, fit in enumerate(fits)]


def unfitted(model: Model) -> DrawSource:
    """Its one draw is all NaN, which is out of no parameter's range."""
    blocks = {key: np.full((len(block.names), 1), np.nan) for key, block in model.layout.items()}
    return DrawSource(model, Posterior(model.layout, blocks, {}, {"lp__": np.zeros((1, 1))}), seed=0)


def word(node: Node) -> str:
    """A name, with or without quotes."""
    return node.value if isinstance(node, Constant) and isinstance(node.value, str) else node.text


def option(node: Node | None, known: Sequence[str]) -> str:
    """The first is the default."""
    if node and word(node) not in known:
        raise UserError(node.place, f"{node.text} will not do here", f"Choose from {listing(known)}.")
    return word(node) if node else known[0]


def flag(node: Node | None) -> bool:
    return option(node, ("FALSE", "TRUE")) == "TRUE"


def is_written_out(node: Node) -> bool:
    """Whether it holds constants alone, and so may be a list."""
    return not any(isinstance(part, Name | Member) or _asks_alone(part) for part in node.walk())


def _asks_alone(node: Node) -> bool:
    """As icc() and means(dose = 1) do, which name nothing."""
    return isinstance(node, Call) and node.function in ("icc", "means")
