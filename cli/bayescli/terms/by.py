"""`by =` in a smooth or a Gaussian process: a number that multiplies the curve, or a curve for each label."""

from bayescli import limits
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope, known_labels
from bayescli.language.nodes import Call, Node
from bayescli.language.values import Floats
from bayescli.terms.encoding import finite_numbers, levels_of, present


@immutable(eq=False)
class By:
    """What multiplies a curve: a number, or being in one level."""

    node: Node
    levels: tuple[str, ...] = ()
    level: int = 0

    def multiplier(self, scope: ColumnScope) -> Floats:
        if not self.levels:
            return finite_numbers(self.node, scope)
        return 1.0 * (known_labels(present(self.node, scope), self.levels, self.node).codes == self.level)


def curves_by(call: Call, by: Node | None, scope: ColumnScope) -> dict[str, By | None]:
    """The name of each curve that a call stands for, and its multiplier."""
    if by is None:
        return {call.text: None}
    if (value := present(by, scope)).kind == "number":
        return {call.text: By(by)}
    if len(levels := levels_of(value, by)) > limits.CURVES:
        problem = f"{by.text} has {len(levels):,} labels, so as many curves; the limit is {limits.CURVES}"
        raise UserError(by.place, problem, f"Fit one curve, and let its slope vary: (x | {by.text}).")
    return {f"{call.text}[{level}]": By(by, levels, n) for n, level in enumerate(levels)}
