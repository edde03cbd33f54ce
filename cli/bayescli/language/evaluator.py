"""A syntax tree evaluated in NumPy, with R's treatment of missing values."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from bayescli import limits
from bayescli.errors import Place, UserError, nearest
from bayescli.language.arguments import bind
from bayescli.language.calendar import PARTS, periods_as_dates
from bayescli.language.elementwise import COMPARISONS, FUNCTIONS, OPERATORS, rounded
from bayescli.language.nodes import Binary, Call, Constant, Name, Node, Parenthesised, Sum, Unary
from bayescli.language.values import Floats, Value, labels, logical, numbers


class Scope(Protocol):
    """Gives meaning to names and to the functions that depend on where an expression stands."""

    def resolve(self, node: Node) -> Value | None:
        """The node's value, or None to leave it to the common rules. Every name must be resolved."""

    def function_names(self) -> list[str]: ...


class Constants:
    """The scope of an expression that names nothing."""

    def resolve(self, node: Node) -> Value | None:
        if isinstance(node, Name) and node.name != "pi":
            raise UserError(node.place, f'"{node.name}" is not a constant', "Write a number here.")
        return None

    def function_names(self) -> list[str]:
        return []


def evaluate(node: Node, scope: Scope) -> Value:
    with np.errstate(all="ignore"):
        resolved = scope.resolve(node)
        return _by_common_rules(node, scope) if resolved is None else resolved


def evaluate_numbers(node: Node, scope: Scope) -> Floats:
    return numbers_of(evaluate(node, scope), node)


def numbers_of(value: Value, node: Node) -> Floats:
    if value.kind == "label":
        remedy = f'Compare it with a label, as in {node.text} == "{next(iter(value.levels), "")}".'
        if value.numbers.ndim and periods_as_dates(value).kind == "date":
            remedy = f"For the first days of these months or quarters, write as.Date({node.text})."
        raise UserError(node.place, f"{node.text} holds labels, but numbers are needed here", remedy)
    return value.numbers


def evaluate_truths(node: Node, scope: Scope) -> Floats:
    truths = evaluate_numbers(node, scope)
    if np.any((truths != 0) & (truths != 1) & ~np.isnan(truths)):
        raise UserError(node.place, f"{node.text} is not TRUE or FALSE", "Write a comparison, such as x > 0.")
    return truths


def constant(node: Node) -> float:
    number = float(evaluate_numbers(node, Constants()))
    if np.isnan(number):
        raise UserError(node.place, f"{node.text} is not a number", "Write a number here.")
    return number


def whole_constant(node: Node, least: int, most: int) -> int:
    number = constant(node)
    if not least <= number <= most or number != int(number):
        remedy = f"Give a whole number, {least} to {most}."
        raise UserError(node.place, f"{node.text} will not do here", remedy)
    return int(number)


def choices(node: Node, scope: Scope | None = None) -> list[Value]:
    """The single values of `c(...)`, of `1:5`, or just one. Without a scope they are constants."""
    if isinstance(node, Parenthesised):
        return choices(node.inner, scope)
    if isinstance(node, Call) and node.function == "c" and not node.named:
        values: list[Value] = []
        for part in node.positional:
            values += choices(part, scope)
            _refuse_long_list(node, len(values))
        return values
    if isinstance(node, Binary) and node.operator == ":":
        first, last = (whole_constant(end, -(10**9), 10**9) for end in node.children)
        _refuse_long_list(node, abs(last - first) + 1)
        step = 1 if first <= last else -1
        return [numbers(n) for n in range(first, last + step, step)]
    return [evaluate(node, scope or Constants())]


def _refuse_long_list(node: Node, length: int) -> None:
    if length > limits.LISTED_VALUES:
        problem = f"this list passes the limit of {limits.LISTED_VALUES:,} values"
        raise UserError(node.place, problem, "Compare with its ends instead, as in x >= 1 & x <= 50000.")


def constants(node: Node, scope: Scope | None = None) -> Floats:
    values = choices(node, scope)
    if any(value.kind == "label" or value.numbers.ndim or value.missing for value in values):
        raise UserError(node.place, f"{node.text} is not a list of numbers", "Write it like c(1, 2, 3).")
    return np.array([value.numbers for value in values])


def _by_common_rules(node: Node, scope: Scope) -> Value:
    match node:
        case Constant(value=str(text)):
            return labels([text]).take(0)
        case Constant(value=None | bool() as truth):
            return logical(bool(truth), truth is None)
        case Constant(value=float(number)):
            return numbers(number)
        case Name(name="pi"):
            return numbers(np.pi)
        case Parenthesised():
            return evaluate(node.inner, scope)
        case Unary(operator="!"):
            return Value(1 - evaluate_truths(node.operand, scope), "logical")
        case Unary():
            return numbers(evaluate_numbers(node.operand, scope) * (-1 if node.operator == "-" else 1))
        case Sum():
            total = np.zeros(())
            for sign, part in node.parts:
                total = (np.add if sign == "+" else np.subtract)(total, evaluate_numbers(part, scope))
            return numbers(total)
        case Binary():
            return _operate(node, scope)
        case Call():
            return _call(node, scope)
    raise UserError(node.place, f"{node.text} has no meaning here", "Use a column's own name.")


def _operate(node: Binary, scope: Scope) -> Value:
    operator, sides = node.operator, node.children
    if operator in OPERATORS:
        return numbers(OPERATORS[operator](*(evaluate_numbers(side, scope) for side in sides)))
    if operator in COMPARISONS:
        return _compare(operator, evaluate(node.left, scope), evaluate(node.right, scope), node.place)
    if operator in ("&", "|", "||"):
        left, right = (evaluate_truths(side, scope) for side in sides)
        decisive = float(operator != "&")
        decided = (left == decisive) | (right == decisive)
        return logical(np.where(decided, decisive, 1 - decisive), ~decided & np.isnan(left + right))
    if operator == "%in%":
        return _among(evaluate(node.left, scope), choices(node.right), node.right.place)
    remedy = "Use * for a product. A list such as 1:9 can follow %in%, or pick rows and categories."
    raise UserError(node.place, f'"{operator}" has no meaning here', remedy)


def _call(call: Call, scope: Scope) -> Value:
    if call.function in _SPECIAL:
        return _SPECIAL[call.function](call, scope)
    if call.function in FUNCTIONS:
        function = FUNCTIONS[call.function]
        bound = bind(call, function.parameters)
        arguments = (evaluate_numbers(bound[name], scope) for name in function.parameters.split())
        return numbers(function.compute(*arguments))
    if call.function == "c":
        remedy = "To match several values, use x %in% c(...)."
        raise UserError(call.place, "a list has no meaning here", remedy)
    raise no_such_function(call, scope.function_names())


def no_such_function(call: Call, own: Sequence[str], terms: Sequence[str] = ()) -> UserError:
    """`own` are the scope's functions, and `terms` those of a formula, if the call is a term of one."""
    known = dict.fromkeys([*own, *COMMON_FUNCTIONS])
    every = (
        f"The terms are {', '.join(terms)}. " * bool(terms) + f"The functions here are {', '.join(known)}."
    )
    close = nearest(call.function, [*terms, *known])
    remedy = _INSTEAD.get(call.function) or (f"{close} {every}" if close.endswith("?") else every)
    return UserError(call.place, f'no function "{call.function}" here', remedy)


def _part_of_date(call: Call, scope: Scope) -> Value:
    node = bind(call, "x")["x"]
    if (value := periods_as_dates(evaluate(node, scope))).kind != "date":
        problem = f"{call.function}() needs dates, but {node.text} holds {value.kind}s"
        raise UserError(node.place, problem, "Give it a column of dates such as 2024-12-31.")
    return PARTS[call.function](value.numbers)


def _as_date(call: Call, scope: Scope) -> Value:
    node = bind(call, "x")["x"]
    if (value := periods_as_dates(evaluate(node, scope))).kind != "date":
        problem = f"{node.text} does not hold months or quarters, such as 2024-01, Jan 2024 or 2024-Q1"
        remedy = 'Whole dates need no as.Date(). Write one as text, as in day - "2024-12-31".'
        raise UserError(node.place, problem, remedy)
    return value


def _ifelse(call: Call, scope: Scope) -> Value:
    bound = bind(call, "test yes no")
    test = evaluate_truths(bound["test"], scope)
    yes, no = evaluate(bound["yes"], scope), evaluate(bound["no"], scope)
    if "label" in (yes.kind, no.kind):
        yes, no = _shared_levels(yes, no)
    chosen = np.where(np.isnan(test), np.nan, np.where(test == 1, yes.numbers, no.numbers))
    kinds = {side.kind for side in (yes, no) if side.numbers.ndim or not side.missing}
    return replace(yes, numbers=chosen, kind=kinds.pop()) if len(kinds) == 1 else numbers(chosen)


def _as_numeric(call: Call, scope: Scope) -> Value:
    value = evaluate(bind(call, "x")["x"], scope)
    if value.kind != "label":
        return numbers(value.numbers)
    try:
        coding = dict(value.coding)
        meanings = [float(coding.get(level, level)) for level in value.levels]
        return numbers(np.array([*meanings, np.nan])[value.codes])
    except ValueError:
        if value.order == "sorted":
            remedy = "State their order under dataset.levels to number them from 1, or use recode."
            if periods_as_dates(value).kind == "date":
                remedy = "For the first days of these months or quarters, write as.Date() instead."
            raise UserError(call.place, "these labels are not numbers", remedy) from None
        return numbers(value.numbers + 1)


def _round(call: Call, scope: Scope) -> Value:
    bound = bind(call, "x", "digits")
    digits = whole_constant(bound["digits"], -15, 15) if "digits" in bound else 0
    return numbers(rounded(evaluate_numbers(bound["x"], scope), digits))


_LEVELS = "List the labels in order under dataset.levels; the first is the reference."
# What to write for the functions that R's users often put in a formula.
_INSTEAD = {
    **dict.fromkeys(("relevel", "ordered", "as.ordered"), _LEVELS),
    "interaction": "Write a:b, as in 0 + a:b or (1 | a:b).",
    "C": "Choose a column's coding under dataset.contrasts.",
    "cs": "cs() is a whole term of the first formula, under sratio, cratio or acat: y ~ cs(x * z).",
    "plogis": "Write inv_logit().",
    "qlogis": "Write logit().",
    "as.integer": "Write as.numeric(), or floor().",
    "difftime": "Subtract one date from the other, which gives days.",
    **dict.fromkeys(("wday", "weekdays", "dayofweek"), "Write weekday()."),
    **dict.fromkeys(("lag", "shift"), "Under dataset.derive, write lag(x, 1, time = day, by = store)."),
    "diff": "Under dataset.derive, write x - lag(x, 1, time = day, by = store).",
}
_SPECIAL: dict[str, Callable[[Call, Scope], Value]] = {
    "I": lambda call, scope: evaluate(bind(call, "x")["x"], scope),
    "is.na": lambda call, scope: logical(evaluate(bind(call, "x")["x"], scope).missing),
    "ifelse": _ifelse,
    "as.numeric": _as_numeric,
    "as.Date": _as_date,
    "round": _round,
    **dict.fromkeys(PARTS, _part_of_date),
}
COMMON_FUNCTIONS = (*FUNCTIONS, *_SPECIAL)


def _compare(operator: str, left: Value, right: Value, place: Place) -> Value:
    if right.numbers.ndim == 0:
        right = as_kind_of(right, left, place)
    elif left.numbers.ndim == 0:
        left = as_kind_of(left, right, place)
    elif (left.kind == "label") != (right.kind == "label"):
        raise UserError(place, "this compares labels with numbers", "Convert one side with as.numeric().")
    if left.kind == "label" and left.levels != right.levels:
        left, right = _shared_levels(left, right)
    if left.kind == "label" and operator not in ("==", "!=") and left.order == "sorted":
        raise UserError(place, "these labels have no order", "State one under dataset.levels, or use %in%.")
    return logical(COMPARISONS[operator](left.numbers, right.numbers), left.missing | right.missing)


def _among(value: Value, choices: list[Value], place: Place) -> Value:
    """R's %in%: never missing, and a missing value matches NA."""
    wanted = [as_kind_of(choice, value, place) for choice in choices]
    if value.kind == "label" and not value.numbers.ndim:
        wanted = [choice.relevelled(value.levels) for choice in wanted]
    lists_missing = any(choice.missing for choice in choices)
    return logical(np.isin(value.numbers, [w.numbers for w in wanted]) | (value.missing & lists_missing))


def as_kind_of(single: Value, other: Value, place: Place) -> Value:
    """One constant, read as the other value's kind. A label that can never match is taken for a typo."""
    if single.missing or "label" not in (single.kind, other.kind):
        return single
    text = single.texts()[0] or ""
    if other.kind == "label":
        if coded := [
            label for label, code in other.coding if single.kind != "label" and code == single.numbers
        ]:
            text, single = coded[0], Value(np.zeros(()), "label", (coded[0],))
        if text not in other.levels and other.numbers.ndim:
            raise UserError(place, f'there is no label "{text}"', nearest(text, other.levels))
        return single.relevelled(other.levels) if other.numbers.ndim else single
    try:
        if other.kind == "date":
            return Value(np.asarray(np.datetime64(text, "s").astype(float) / 86_400), "date")
        return Value(np.asarray(float({"TRUE": "1", "FALSE": "0"}.get(text, text))), other.kind)
    except ValueError:
        wanted = 'a date such as "2024-12-31"' if other.kind == "date" else "a number"
        raise UserError(place, f'"{text}" is compared with a {other.kind}', f"Write {wanted}.") from None


def _shared_levels(first: Value, second: Value) -> tuple[Value, Value]:
    """Both as labels with the same levels. A stated order is kept if it covers them all."""
    sides = first.as_labels(), second.as_labels()
    levels = sorted({*sides[0].levels, *sides[1].levels})
    stated = [side for side in (first, second) if side.order != "sorted" and len(side.levels) == len(levels)]
    order = stated[0].order if stated else "sorted"
    shared = stated[0].levels if stated else tuple(levels)
    left, right = (Value(side.relevelled(shared).numbers, "label", shared, order) for side in sides)
    return left, right
