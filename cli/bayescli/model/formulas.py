"""A spec's formulas, parsed and sorted by what each one predicts."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from bayescli import limits
from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError, listing
from bayescli.families.formulas import RightSides
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.evaluator import COMMON_FUNCTIONS, no_such_function
from bayescli.language.formula import Expansion, expand
from bayescli.language.nodes import Binary, Call, Name, Node, Sum
from bayescli.language.parser import parse
from bayescli.model.outcome import outcome_columns
from bayescli.model.outcome.syntax import NO_STRATA, read_left_side
from bayescli.spec.records import OutcomeSpec, Spec
from bayescli.terms.catalog import encodings, term_functions
from bayescli.terms.catalog.latent_series import FUNCTIONS as SERIES

# Terms of brms, mgcv and survival, and the nearest thing here.
_KNOWN_ELSEWHERE = {
    **dict.fromkeys(("ma", "arma"), "Use ar(time, p = 2): an autoregression of higher order comes close."),
    **dict.fromkeys(("te", "ti"), "Use t2(x, z), which holds the main effects too."),
    "cosy": "Use (1 | group), which makes a group's rows equally correlated, or unstr(time, group).",
    "sar": "Use car(W, gr = area).",
    "fcor": "Use (1 | gr(id, cov = A)), with a label for each row and the matrix under matrices.",
    "mmc": "Give the members one shared predictor, as in (x | mm(first, second)).",
    "mvbind": "Put it on the left, as in mvbind(a, b) ~ x.",
    "Surv": "Put the time on the left, as in time | cens(1 - status) ~ x.",
    "strata": NO_STRATA,
    **dict.fromkeys(("frailty", "cluster"), "Use a group term, as in (1 | id)."),
    "set_rescor": "Write rescor: true or rescor: false in the spec.",
}


@immutable
class OutcomeFormulas:
    """`main` is a Node, left as an expression, when it uses names that have formulas of their own."""

    left: Node
    family: Located | None
    main: Expansion | Node
    others: tuple[tuple[Name, Expansion], ...]
    main_as_written: Node

    @property
    def expansions(self) -> list[Expansion]:
        """Every right side that is a sum of terms."""
        return [side for side in (self.main, *dict(self.others).values()) if isinstance(side, Expansion)]

    @property
    def right_sides(self) -> RightSides:
        main = self.main if isinstance(self.main, Expansion) else None
        return RightSides(main, {node.name: side for node, side in self.others})

    @property
    def response(self) -> Node:
        return read_left_side(self.left).response

    def variables(self) -> list[Node]:
        """Every expression on a right side."""
        unexpanded = [] if isinstance(self.main, Expansion) else [self.main]
        return [*unexpanded, *(node for side in self.expansions for node in side.variables())]

    def names_read(self, spare_tested: bool = False) -> list[Name]:
        """On the right sides. With `spare_tested`, all but those that their term tests with is.na()."""
        parameters = {name.name for name, _ in self.others if not isinstance(self.main, Expansion)}
        names = []
        for node in self.variables():
            spared = _tested_for_missing(node) if spare_tested else set()
            names += [name for name in node.names() if name.name not in spared | parameters]
        return names


@immutable
class Formulas:
    """`rescor` is as the spec states it, and `bound` says that all the outcomes are from one mvbind()."""

    outcomes: tuple[OutcomeFormulas, ...]
    rescor: bool | None = None
    bound: bool = False

    @property
    def expansions(self) -> list[Expansion]:
        return [side for each in self.outcomes for side in each.expansions]

    def variables(self) -> list[Node]:
        return [node for each in self.outcomes for node in each.variables()]

    def left_columns(self) -> list[Name]:
        return [name for each in self.outcomes for name in outcome_columns(each.left)]

    def group_labels(self) -> set[str]:
        """The columns that only say which group or series a row is in."""
        bars, nodes = [bar for side in self.expansions for bar in side.bars], self.variables()
        groups = [node for bar in bars for node in bar.structure.members or bar.factors]
        for call in (node for node in nodes if isinstance(node, Call) and node.function in SERIES):
            groups += [node for name, node in call.named if name == "gr"] or call.positional[1:2]
        uses = Counter(name.name for each in self.outcomes for name in each.names_read())
        uses.update(name.name for name in self.left_columns())
        as_labels = Counter(node.name for node in groups if isinstance(node, Name))
        return {name for name, count in as_labels.items() if count == uses[name]}

    def columns(self, table: Table) -> list[str]:
        """The columns that the model reads. Looking them up reports any that is absent or unsound."""
        return list(dict.fromkeys(self._found(table, spare_tested=False)))

    def required_columns(self, table: Table) -> list[str]:
        """The columns that a row must have: all but those that their term tests with is.na()."""
        return list(dict.fromkeys(self._found(table, spare_tested=True)))

    def _found(self, table: Table, spare_tested: bool) -> list[str]:
        names = []
        for each in self.outcomes:
            names += [*outcome_columns(each.left, of_every_row=spare_tested), *each.names_read(spare_tested)]
        names = [name for name in names if name.name != "pi" or "pi" in table]
        for name in names:
            table.column(name.name, name.place)
        return [name.name for name in names]


def read_formulas(spec: Spec, table: Table, not_predictors: Sequence[str] = ()) -> Formulas:
    """`.` stands for every column but the outcomes' and `not_predictors`."""
    sides = [[sides_of(source) for source in each.formulas] for each in spec.outcomes]
    excluded = {*not_predictors, *(name.name for (left, _), *_ in sides for name in left.names())}
    dot = [name for name in table.columns if name not in excluded]
    read = (_read(each, own, table, dot) for each, own in zip(spec.outcomes, sides, strict=True))
    outcomes = tuple(replace(each, left=left) for each in read for left in _unbound(each.left))
    if len(outcomes) > limits.OUTCOMES:
        problem = f"the model has {len(outcomes)} outcomes; the limit is {limits.OUTCOMES}"
        raise UserError(outcomes[-1].left.place, problem, "Stack them in one column, with a label for each.")
    for each in outcomes:
        _refuse_terms_not_on_offer(each)
        _refuse_outcome_as_predictor(each)
    _refuse_circles(outcomes, spec.dataset.derive)
    return Formulas(outcomes, spec.rescor, len(outcomes) > len(spec.outcomes) == 1)


def _read(
    spec: OutcomeSpec, sides: Sequence[tuple[Node, Node]], table: Table, dot: Sequence[str]
) -> OutcomeFormulas:
    (outcome, main), *rest = sides
    others: dict[str, tuple[Name, Expansion]] = {}
    for left, right in rest:
        for name in left.children if isinstance(left, Sum) else [left]:
            if not isinstance(name, Name):
                remedy = "Start it with a parameter of the family, or a name used in the first formula."
                raise UserError(name.place, "only the first formula has an outcome", remedy)
            if name.name in table:
                problem = f'"{name.name}" is both a column of {table.name} and a parameter with a formula'
                remedy = "Rename one of them. For several outcomes, list them under outcomes."
                raise UserError(name.place, problem, remedy)
            if name.name in others:
                raise UserError(name.place, f'"{name.name}" has two formulas', "Join them into one.")
            others[name.name] = name, expand(right, dot)
    nonlinear = any(name.name in others for name in main.names())
    expanded = main if nonlinear else expand(main, dot)
    return OutcomeFormulas(outcome, spec.family, expanded, tuple(others.values()), main)


def _unbound(left: Node) -> Iterator[Node]:
    """Each outcome of mvbind(a, b), with any wrappers that follow it."""
    match left:
        case Call(function="mvbind") if left.named or len(left.positional) < 2:
            raise UserError(left.place, "mvbind() needs two or more outcomes", "Write mvbind(a, b) ~ x.")
        case Call(function="mvbind"):
            yield from left.positional
        case Binary(operator="|"):
            yield from (replace(left, left=outcome) for outcome in _unbound(left.left))
        case _:
            yield left


def sides_of(source: Located) -> tuple[Node, Node]:
    node = parse(source)
    if not (isinstance(node, Binary) and node.operator == "~"):
        raise UserError(
            node.place, "a formula needs a ~", "Write the outcome, ~, then the predictors: y ~ x + z."
        )
    return node.left, node.right


def _tested_for_missing(node: Node) -> set[str]:
    tests = [call for call in node.walk() if isinstance(call, Call) and call.function == "is.na"]
    return {name.name for test in tests for name in test.names()}


def _refuse_terms_not_on_offer(formulas: OutcomeFormulas) -> None:
    terms, functions = [*term_functions(), *encodings(), "car", "offset"], ColumnScope.function_names()
    known = {*terms, *functions, *COMMON_FUNCTIONS, "as.factor", "cs", "c"}
    for node in (node for side in formulas.expansions for node in side.variables() if isinstance(node, Call)):
        if remedy := _KNOWN_ELSEWHERE.get(node.function):
            raise UserError(node.place, f"{node.function}() terms are not supported", remedy)
        if node.function not in known:
            raise no_such_function(node, functions, terms)


def _refuse_outcome_as_predictor(formulas: OutcomeFormulas) -> None:
    for node in formulas.main.variables() if isinstance(formulas.main, Expansion) else []:
        if node.text == formulas.response.text:
            raise UserError(node.place, f"{node.text} is also the outcome", "Take it off the right side.")


def _sources(derive: Mapping[Located, Located], stops: Collection[str]) -> dict[str, set[str]]:
    """The columns that each derived one comes from. Those in `stops` stand for themselves."""
    found: dict[str, set[str]] = {}
    for name, text in derive.items():
        if name.text not in stops:
            found[name.text] = {x for own in parse(text).names() for x in found.get(own.name, {own.name})}
    return found


def _refuse_circles(outcomes: Sequence[OutcomeFormulas], derive: Mapping[Located, Located]) -> None:
    """Densities of a given b and of b given a do not multiply to a density of both."""
    named: dict[str, OutcomeFormulas] = {}
    for each in outcomes:
        parts = [node for node in read_left_side(each.left).columns[1:] if isinstance(node, Name)]
        for name in [*each.response.names()[:1], *parts]:
            if named.setdefault(name.name, each) is not each:
                raise UserError(name.place, f"{name.name} is an outcome twice", "Give it one formula.")
    # A derived column tells of the outcomes that go into it. A derived outcome follows from all its sources.
    stopping, raw = _sources(derive, named), _sources(derive, ())
    reads = {}
    for outcome, each in named.items():
        read = {x for own in each.names_read() for x in stopping.get(own.name, {own.name})}
        known = read.difference(named)
        read |= {other for other in named if raw.get(other) and raw[other] <= known}
        reads[outcome] = {other for other in read if named.get(other) is not each}
    try:
        TopologicalSorter(reads).prepare()
    except CycleError as error:
        circle = error.args[1][:-1]
        problem = f"the outcomes {listing(circle)} predict each other in a circle"
        remedy = "Keep one direction. For outcomes that only move together, use rescor: true."
        raise UserError(named[circle[0]].main_as_written.place, problem, remedy) from None
