"""The right side of a formula expanded into terms, by R's rules."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bayescli import limits
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.evaluator import whole_constant
from bayescli.language.nodes import Binary, Call, Constant, Name, Node, Parenthesised, Sum, Unary
from bayescli.language.structures import Structure, read_car, read_gr, read_mm

Product = tuple[Node, ...]
_Terms = dict[frozenset[str], None]


def columns_of(factors: Product) -> tuple[str, ...]:
    return tuple(name.name for factor in factors for name in factor.names())


@immutable
class Bar:
    """`(varying | factors)`. Bars with one `tie` and the same factors are correlated with each other.

    car() is one too, in which only the intercept varies.
    """

    varying: "Expansion"
    factors: Product
    correlated: bool
    tie: str | None
    node: Node
    structure: Structure = field(default_factory=Structure)

    @property
    def groups_text(self) -> str:
        return self.structure.written(":".join(factor.text for factor in self.factors))

    def variables(self) -> list[Node]:
        own = self.structure
        if own.members:  # Their gaps drop no row, as if is.na() tested them: the term sees to those.
            read: list[Node] = [Call(n.place, "is.na", (n,), ()) for n in (*own.members, *own.weights)]
        else:
            read = [*self.factors, *([own.by] if own.by else [])]
        return [*self.varying.variables(), *read]


@immutable
class Expansion:
    """`centred` is false for `0 + Intercept`, whose prior is for predictors at zero."""

    intercept: bool
    centred: bool
    products: tuple[Product, ...]
    bars: tuple[Bar, ...]
    offsets: tuple[Node, ...]

    def variables(self) -> list[Node]:
        """Every expression that is read from the data."""
        in_bars = [node for bar in self.bars for node in bar.variables()]
        return [*(node for product in self.products for node in product), *in_bars, *self.offsets]


def expand(node: Node, dot: Sequence[str] = ()) -> Expansion:
    """`dot` lists the columns that `.` stands for."""
    expander = _Expander(dot)
    terms = expander.terms(node, adding=True)
    named_intercept = frozenset(["Intercept"]) in terms and not expander.intercept
    if named_intercept:
        del terms[frozenset(["Intercept"])]
    products = sorted(expander.products(terms), key=len)
    intercept = expander.intercept or named_intercept
    return Expansion(intercept, not named_intercept, tuple(products), (*expander.bars,), (*expander.offsets,))


@dataclass
class _Expander:
    dot: Sequence[str]
    of_groups: bool = False
    intercept: bool = True
    variables: dict[str, Node] = field(default_factory=dict)
    bars: list[Bar] = field(default_factory=list)
    offsets: list[Node] = field(default_factory=list)

    def products(self, terms: _Terms) -> list[Product]:
        order = {text: position for position, text in enumerate(self.variables)}
        return [tuple(self.variables[text] for text in sorted(term, key=order.__getitem__)) for term in terms]

    def terms(self, node: Node, adding: bool | None = None) -> _Terms:
        """`adding` is None inside a product, where an intercept, an offset or a bar cannot stand."""
        match node:
            case Parenthesised(inner=Binary(operator="|" | "||") as bar) if adding:
                self.bars.extend(_bars(bar))
                return {}
            case Parenthesised():
                return self.terms(node.inner, adding)
            case Sum():
                return self._sum(node.parts, adding)
            case Unary(operator="+" | "-"):
                return self._sum([(node.operator, node.operand)], adding)
            case Constant(value=float(number)) if number in (0, 1) and adding is not None:
                self.intercept = adding == (number == 1)
                return {}
            case Constant():
                remedy = "Put arithmetic in I(), as in I(x / 2)."
                raise UserError(node.place, f"{node.text} is not a term", remedy)
            case Call(function="offset"):
                if not adding:
                    raise UserError(node.place, "an offset can only be added", "Write + offset(...).")
                self.offsets.append(bind(node, "x")["x"])
                return {}
            case Call(function="car"):
                if not adding:
                    raise UserError(node.place, "car() can only be added", "Write + car(W, gr = area).")
                areas, structure = read_car(node)
                intercept = Expansion(True, True, (), (), ())
                self.bars.append(Bar(intercept, _labelled(areas), False, None, node, structure))
                return {}
            case Call(function="gr" | "mm") if not self.of_groups:
                remedy = f"Write it after the bar, as in (1 | {node.function}(...))."
                raise UserError(node.place, f"{node.function}() belongs in a group term", remedy)
            case Name(name="."):
                return self._variables([Name(node.place, name) for name in self.dot])
            case Binary(operator="*" | ":" | "/" | "^" | "%in%"):
                return self._combine(node)
            case Binary(operator="|" | "||"):
                remedy = "Add it in brackets of its own, as in y ~ x + (1 | g)."
                raise UserError(node.place, "a group term cannot stand here", remedy)
        return self._variables([node])

    def _variables(self, nodes: Sequence[Node]) -> _Terms:
        for node in nodes:
            self.variables.setdefault(node.text, node)
        return {frozenset([node.text]): None for node in nodes}

    def _sum(self, parts: Sequence[tuple[str, Node]], adding: bool | None) -> _Terms:
        total: _Terms = {}
        for sign, part in parts:
            terms = self.terms(part, adding if sign == "+" or adding is None else not adding)
            if sign == "+":
                total |= terms
            elif terms and not terms.keys() & total.keys():
                remedy = f"Check its spelling. For a difference, write I(... - {part.text})."
                raise UserError(part.place, f"{part.text} is removed, but it is not among the terms", remedy)
            else:
                total = {term: None for term in total if term not in terms}
        return total

    def _combine(self, node: Binary) -> _Terms:
        left = self.terms(node.left)
        if node.operator == "^":
            if len(left) == 1:
                problem = f"in a formula, {node.text} means only {node.left.text}"
                raise UserError(node.place, problem, f"For a power, write I({node.text}).")
            power = left
            for _ in range(whole_constant(node.right, 1, 20) - 1):
                power = power | _crossed(left, power, node)
            return power
        right = self.terms(node.right)
        if node.operator == "/":
            return left | _crossed({frozenset().union(*left): None}, right, node)
        if node.operator == "%in%":
            return _crossed(left, {frozenset().union(*right): None}, node)
        return (left | right if node.operator == "*" else {}) | _crossed(left, right, node)


def _crossed(left: _Terms, right: _Terms, node: Node) -> _Terms:
    crossed: _Terms = {}
    for first in left:
        crossed |= {first | second: None for second in right}
        if len(crossed) > limits.MODEL_COLUMNS:
            problem = f"this makes more than the limit of {limits.MODEL_COLUMNS:,} model columns"
            raise UserError(node.place, problem, "Use fewer interactions.")
    return crossed


def _bars(node: Binary) -> list[Bar]:
    left, tie = node.left, None
    if isinstance(node.left, Binary) and node.left.operator == "|":
        left, tie = node.left.left, node.left.right.text
    varying, expander = expand(left), _Expander((), of_groups=True)
    products = sorted(expander.products(expander.terms(node.right, adding=True)), key=len)
    if varying.bars or varying.offsets or expander.bars or expander.offsets or not products:
        raise UserError(node.place, "this is not a group term", "Write it like (1 + x | g) or (1 | a/b).")
    if not (varying.intercept or varying.products):
        raise UserError(node.place, "nothing varies in this group term", "Write it like (1 | g).")
    varying = replace(varying, centred=True)
    found = (each for product in products for each in _structured(product))
    return [Bar(varying, factors, node.operator == "|", tie, node, structure) for factors, structure in found]


def _structured(product: Product) -> list[tuple[Product, Structure]]:
    """The factors that the right of a bar stands for, once gr() or mm() is unwrapped."""
    match product:
        case [Call(function="mm") as call]:
            structure = read_mm(call)
            return [(structure.members, structure)]
        case [Call(function="gr") as call]:
            groups, structure = read_gr(call)
            products = [_labelled(groups)] if structure.matrix else expand(groups).products
            if not products:
                raise UserError(groups.place, f"{groups.text} names no groups", "Give a column.")
            return [(factors, structure) for factors in products]
    for node in (node for node in product if isinstance(node, Call) and node.function in ("gr", "mm")):
        remedy = "Give it a term of its own. gr() may hold a product, as in gr(a:b, by = arm)."
        raise UserError(node.place, f"{node.function}() cannot be nested or crossed here", remedy)
    return [(product, Structure())]


def _labelled(node: Node) -> Product:
    """The one factor whose labels are a matrix's."""
    if [len(product) for product in expand(node).products] != [1]:
        raise UserError(node.place, "a matrix needs one column of groups", "Give the column with its labels.")
    return (node,)
