"""A first formula that is an ordinary expression of columns and of other predictors."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from bayescli.language.columns import ColumnScope
from bayescli.language.evaluator import evaluate_numbers
from bayescli.language.nodes import Name, Node
from bayescli.language.values import Floats, Value, numbers
from bayescli.terms.encoding import finite_numbers


@dataclass(frozen=True, eq=False)
class Nonlinear:
    """`keys` gives the predictor that each name stands for."""

    node: Node
    keys: Mapping[str, str]

    @cached_property
    def covariates(self) -> dict[str, Node]:
        """The largest pieces that read the data and no parameter, by their text. Stan gets them as data."""
        found, waiting = {}, [self.node]
        while waiting:
            node = waiting.pop()
            if any(name.name in self.keys for name in node.names()):
                waiting.extend(reversed(node.children))
            elif node.names():
                found[node.text] = node
        return found

    def design(self, scope: ColumnScope) -> dict[str, Floats]:
        return {text: finite_numbers(node, scope) for text, node in self.covariates.items()}

    def value(self, covariates: Mapping[str, Floats], linear: Mapping[str, Floats]) -> Floats:
        parameters = {name: linear[key] for name, key in self.keys.items()}
        return evaluate_numbers(self.node, _Inputs(covariates, parameters))


@dataclass(frozen=True)
class _Inputs:
    covariates: Mapping[str, Floats]
    parameters: Mapping[str, Floats]

    def resolve(self, node: Node) -> Value | None:
        if isinstance(node, Name) and node.name in self.parameters:
            return numbers(self.parameters[node.name])
        return numbers(self.covariates[node.text]) if node.text in self.covariates else None

    def function_names(self) -> list[str]:
        return []
