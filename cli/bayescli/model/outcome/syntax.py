"""The left side of a formula, taken apart: the outcome, and the wrappers after its bar."""

from collections.abc import Mapping

from bayescli.errors import UserError, nearest
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.evaluator import constant
from bayescli.language.nodes import Binary, Call, Name, Node, Sum

# Each wrapper's required and optional arguments, and the name under which each is kept.
_WRAPPERS = {
    "trials": ("x", "", {"x": "trials"}),
    "weights": ("x", "", {"x": "weights"}),
    "se": ("x", "sigma", {"x": "se", "sigma": "sigma"}),
    "cens": ("x", "y2", {"x": "censoring", "y2": "y2"}),
    "trunc": ("", "lb ub", {"lb": "lb", "ub": "ub"}),
    "thres": ("", "x gr", {"x": "thresholds", "gr": "item"}),
    "mi": ("", "", {}),
}
_UNSUPPORTED = ("mvbind", "me", "rate", "subset", "index", "dec", "cat", "vint", "vreal")
NO_STRATA = (
    "A cox model has one baseline hazard. For one in each stratum, fit each by itself with dataset.filter. "
    "Or split the follow-up into periods with trunc(lb = start), and write stratum * period."
)


@immutable(eq=False)
class LeftSide:
    """`arguments` holds the wrappers' expressions, and the later columns of cbind(): of two, "failures"."""

    written: Node
    response: Node
    calls: Mapping[str, Call]
    arguments: Mapping[str, Node]
    keeps_sigma: bool
    gaps: Call | None = None  # mi(), which is not among `calls` as no family reads it

    @property
    def columns(self) -> tuple[Node, ...]:
        """Of cbind(), if that is what is written."""
        return (
            self.written.children
            if isinstance(self.written, Call) and self.written.function == "cbind"
            else ()
        )

    @property
    def stated_total(self) -> Node | None:
        """The `n` of `cbind(y, n - y)`."""
        match self.arguments.get("failures"):
            case Sum(parts=(("+", total), ("-", taken))) if taken.text == self.response.text:
                return total
        return None


def read_left_side(node: Node) -> LeftSide:
    written, calls = node, {}
    if isinstance(node, Binary) and node.operator == "|":
        written, calls = node.left, _calls(node.right)
    _refuse_unsupported(written, is_response=True)
    if (gaps := calls.pop("mi", None)) and gaps.children:
        remedy = "Write mi() for gaps, and se(x, sigma = TRUE) for an outcome that is measured with error."
        raise UserError(gaps.place, "after the bar, mi() takes no argument", remedy)
    arguments: dict[str, Node] = {}
    for name, call in calls.items():
        required, optional, kept_as = _WRAPPERS[name]
        if "gr" not in (bound := bind(call, required, optional)) and name == "thres":
            raise UserError(call.place, "thres() names no items", "Write thres(gr = item).")
        if not bound:
            raise UserError(
                call.place, "trunc() has no bound", "Write trunc(lb = 0), trunc(ub = 100), or both."
            )
        arguments |= {kept_as[key]: argument for key, argument in bound.items()}
    keeps_sigma = bool(constant(arguments.pop("sigma"))) if "sigma" in arguments else "se" not in calls
    if not (isinstance(written, Call) and written.function == "cbind"):
        return LeftSide(written, written, calls, arguments, keeps_sigma, gaps)
    if gaps:
        raise UserError(gaps.place, "mi() does not go with cbind()", "Take it out: such rows are dropped.")
    if len(written.positional) > 2 and not written.named:
        others = {f"column {number}": node for number, node in enumerate(written.positional[1:], 2)}
        return LeftSide(written, written.positional[0], calls, arguments | others, keeps_sigma)
    pair = bind(written, "successes failures")
    return LeftSide(
        written, pair["successes"], calls, arguments | {"failures": pair["failures"]}, keeps_sigma
    )


def outcome_columns(node: Node, of_every_row: bool = False) -> list[Name]:
    """Only rows censored to an interval need its upper end."""
    left = read_left_side(node)
    arguments = [argument for key, argument in left.arguments.items() if key != "y2" or not of_every_row]
    return [name for part in (left.response, *arguments) for name in part.names()]


def _calls(node: Node) -> dict[str, Call]:
    calls: dict[str, Call] = {}
    for sign, part in node.parts if isinstance(node, Sum) else [("+", node)]:
        if sign != "+" or not isinstance(part, Call):
            remedy = "After the bar, join wrappers with +, as in y | cens(censored) + weights(w)."
            raise UserError(part.place, f"{part.text} is not a wrapper of the outcome", remedy)
        _refuse_unsupported(part)
        if part.function not in _WRAPPERS:
            raise UserError(part.place, f'no wrapper "{part.function}"', nearest(part.function, _WRAPPERS))
        if part.function in calls:
            raise UserError(part.place, f"{part.function}() is given twice", "Keep one.")
        calls[part.function] = part
    return calls


def _refuse_unsupported(node: Node, is_response: bool = False) -> None:
    if isinstance(node, Call) and node.function == "Surv":
        remedy = "Write time | cens(1 - status): cens() takes 1 for a censored row, the opposite of Surv()."
        raise UserError(node.place, "Surv() is not supported", remedy)
    if isinstance(node, Call) and node.function == "bhaz":
        raise UserError(node.place, "brms's bhaz() is not supported", NO_STRATA)
    if isinstance(node, Call) and node.function in ("me", "mi") and is_response:
        remedy = "Write y | mi() for an outcome with gaps, or y | se(x, sigma = TRUE) for one with errors."
        raise UserError(node.place, f"{node.function}() cannot stand round an outcome", remedy)
    if isinstance(node, Call) and node.function in _UNSUPPORTED:
        remedy = f"An outcome may take {', '.join(f'{name}()' for name in _WRAPPERS)}."
        raise UserError(node.place, f"brms's {node.function}() is not supported", remedy)
