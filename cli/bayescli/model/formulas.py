"""A spec's formulas, parsed and sorted by what each one predicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError
from bayescli.language.formula import Expansion, expand
from bayescli.language.nodes import Binary, Call, Name, Node, Sum
from bayescli.language.parser import parse
from bayescli.model.outcome import outcome_columns
from bayescli.terms.catalog import encodings, term_functions

# Of brms, mgcv and survival. They are refused by name, unless the catalog has them.
_KNOWN_ELSEWHERE = "mvbind me mi mm mmc gp ar ma arma cs cosy car sar fcor unstr t2 te ti gr Surv"


@dataclass(frozen=True)
class Formulas:
    """`main` is a Node, left as an expression, when it uses names that have formulas of their own."""

    outcome: Node
    main: Expansion | Node
    others: tuple[tuple[Name, Expansion], ...]
    main_as_written: Node

    @property
    def expansions(self) -> list[Expansion]:
        """Every right side that is a sum of terms."""
        return [side for side in (self.main, *dict(self.others).values()) if isinstance(side, Expansion)]

    def variables(self) -> list[Node]:
        """Every expression on a right side."""
        unexpanded = [] if isinstance(self.main, Expansion) else [self.main]
        return [*unexpanded, *(node for side in self.expansions for node in side.variables())]

    def columns(self, table: Table) -> list[str]:
        """The columns that the model reads. Looking them up reports any that is absent or unsound."""
        return list(dict.fromkeys(self._found(table, spare_tested=False)))

    def required_columns(self, table: Table) -> list[str]:
        """The columns that a row must have: all but those that their term tests with is.na()."""
        return list(dict.fromkeys(self._found(table, spare_tested=True)))

    def _found(self, table: Table, spare_tested: bool) -> list[str]:
        parameters = {name.name for name, _ in self.others if not isinstance(self.main, Expansion)}
        names = outcome_columns(self.outcome, of_every_row=spare_tested)
        for node in self.variables():
            spared = _tested_for_missing(node) if spare_tested else set()
            names += [name for name in node.names() if name.name not in spared | parameters]
        names = [name for name in names if name.name != "pi" or "pi" in table]
        for name in names:
            table.column(name.name, name.place)
        return [name.name for name in names]


def read_formulas(sources: Sequence[Located], table: Table, not_predictors: Sequence[str] = ()) -> Formulas:
    """`.` stands for every column but the outcome's and `not_predictors`."""
    (outcome, main), *rest = (_sides(source) for source in sources)
    excluded = {*not_predictors, *(name.name for name in outcome.names())}
    dot = [name for name in table.columns if name not in excluded]
    others: dict[str, tuple[Name, Expansion]] = {}
    for left, right in rest:
        for name in left.children if isinstance(left, Sum) else [left]:
            if not isinstance(name, Name):
                remedy = "Start it with a parameter of the family, or a name used in the first formula."
                raise UserError(name.place, "only the first formula has an outcome", remedy)
            if name.name in table:
                problem = f'"{name.name}" is both a column of {table.name} and a parameter with a formula'
                raise UserError(name.place, problem, "Rename one of them. A spec has one outcome.")
            if name.name in others:
                raise UserError(name.place, f'"{name.name}" has two formulas', "Join them into one.")
            others[name.name] = name, expand(right, dot)
    nonlinear = any(name.name in others for name in main.names())
    formulas = Formulas(outcome, main if nonlinear else expand(main, dot), tuple(others.values()), main)
    _refuse_terms_not_on_offer(formulas)
    _refuse_outcome_as_predictor(formulas)
    return formulas


def _sides(source: Located) -> tuple[Node, Node]:
    node = parse(source)
    if not (isinstance(node, Binary) and node.operator == "~"):
        raise UserError(
            node.place, "a formula needs a ~", "Write the outcome, ~, then the predictors: y ~ x + z."
        )
    return node.left, node.right


def _tested_for_missing(node: Node) -> set[str]:
    tests = [call for call in node.walk() if isinstance(call, Call) and call.function == "is.na"]
    return {name.name for test in tests for name in test.names()}


def _refuse_terms_not_on_offer(formulas: Formulas) -> None:
    offered = [*term_functions(), *encodings(), "offset"]
    for node in (node for side in formulas.expansions for node in side.variables() if isinstance(node, Call)):
        if node.function in _KNOWN_ELSEWHERE.split() and node.function not in offered:
            remedy = f"The terms on offer are groups, {'(), '.join(offered)}() and expressions."
            raise UserError(node.place, f"{node.function}() terms are not supported", remedy)


def _refuse_outcome_as_predictor(formulas: Formulas) -> None:
    for node in formulas.main.variables() if isinstance(formulas.main, Expansion) else []:
        if node.text == formulas.outcome.text:
            raise UserError(node.place, f"{node.text} is also the outcome", "Take it off the right side.")
