"""What a family reads of its outcome's formulas, and the predictors that it makes of them."""

from collections.abc import Mapping
from dataclasses import field

from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.formula import Expansion
from bayescli.language.nodes import Node


@immutable(eq=False)
class RightSides:
    """`main` is the first formula's, unless that is nonlinear. `others` are by the name on their left."""

    main: Expansion | None = None
    others: Mapping[str, Expansion] = field(default_factory=dict)


@immutable(eq=False)
class Setting:
    """What surrounds the outcome's column: the rows, the wrappers' expressions and the right sides."""

    scope: ColumnScope
    arguments: Mapping[str, Node]
    sides: RightSides


@immutable(eq=False)
class MeanFormula:
    """The terms of one of a family's `means`. `intercept_block` stands in for its intercept.

    Terms may also be dealt to one of its `parameters`. Then `patterns` and `absorbed_by` are a `Predictor`'s.
    """

    expansion: Expansion
    intercept_block: str | None = None
    prefix: str = ""
    patterns: tuple[str, ...] = ()
    absorbed_by: tuple[int, ...] = ()
