"""Values of different kinds brought together, so that they can be compared or chosen between."""

import numpy as np

from bayescli.errors import Place, UserError, nearest
from bayescli.language.elementwise import COMPARISONS
from bayescli.language.values import Value, logical


def compare(operator: str, left: Value, right: Value, place: Place) -> Value:
    if right.numbers.ndim == 0:
        right = as_kind_of(right, left, place)
    elif left.numbers.ndim == 0:
        left = as_kind_of(left, right, place)
    elif (left.kind == "label") != (right.kind == "label"):
        raise UserError(place, "this compares labels with numbers", "Convert one side with as.numeric().")
    if left.kind == "label" and left.levels != right.levels:
        left, right = shared_levels(left, right)
    if left.kind == "label" and operator not in ("==", "!=") and left.order == "sorted":
        raise UserError(place, "these labels have no order", "State one under dataset.levels, or use %in%.")
    return logical(COMPARISONS[operator](left.numbers, right.numbers), left.missing | right.missing)


def among(value: Value, choices: list[Value], place: Place) -> Value:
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


def shared_levels(first: Value, second: Value) -> tuple[Value, Value]:
    """Both as labels with the same levels. A stated order is kept if it covers them all."""
    sides = first.as_labels(), second.as_labels()
    levels = sorted({*sides[0].levels, *sides[1].levels})
    stated = [side for side in (first, second) if side.order != "sorted" and len(side.levels) == len(levels)]
    order = stated[0].order if stated else "sorted"
    shared = stated[0].levels if stated else tuple(levels)
    left, right = (Value(side.relevelled(shared).numbers, "label", shared, order) for side in sides)
    return left, right
