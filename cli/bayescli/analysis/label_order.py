"""The order in which labels are listed."""

from bayescli.language.values import Value


def in_listing_order(column: Value) -> Value:
    """Labels that the fit never saw are coded after the others. Where the order is A to Z, they join it."""
    is_alphabetical = column.kind == "label" and column.order == "sorted"
    return column.relevelled(sorted(column.levels)) if is_alphabetical else column
