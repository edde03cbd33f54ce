"""How the groups of a term hang together, as gr(), mm() and car() say it."""

from typing import Literal

from bayescli import limits
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.nodes import Call, Constant, Name, Node


@immutable
class Structure:
    """`members` and `weights` are those of mm(), and `type` is that of car()."""

    kind: Literal["independent", "by", "cov", "mm", "car"] = "independent"
    by: Node | None = None
    matrix: Name | None = None
    members: tuple[Node, ...] = ()
    weights: tuple[Node, ...] = ()
    type: str = ""

    @property
    def matrix_name(self) -> str:
        return self.matrix.name if self.matrix else ""

    def written(self, groups: str) -> str:
        """Around the text of its groups, in one spelling."""
        if self.members:
            weights = f",weights=cbind({','.join(each.text for each in self.weights)})" * bool(self.weights)
            return f"mm({','.join(each.text for each in self.members)}{weights})"
        if self.type:
            return f'car({self.matrix_name},gr={groups},type="{self.type}")'
        option = self.by or self.matrix
        return f"gr({groups},{self.kind}={option.text})" if option else groups


def read_gr(call: Call) -> tuple[Node, Structure]:
    """Also the groups, as they would stand after a bar."""
    bound = bind(call, "g", "by cov")
    if "by" in bound and "cov" in bound:
        raise UserError(call.place, "gr() cannot have both by and cov", "Keep one of them.")
    if "cov" in bound:
        return bound["g"], Structure("cov", matrix=_matrix_name(bound["cov"]))
    return bound["g"], Structure("by", by=bound["by"]) if "by" in bound else Structure()


def read_mm(call: Call) -> Structure:
    members, given = call.positional, bind(Call(call.place, "mm", (), call.named), "", "weights")
    if not 2 <= len(members) <= limits.MEMBERS:
        problem = f"mm() takes from 2 to {limits.MEMBERS} columns of groups"
        raise UserError(call.place, problem, "Write it like mm(first, second).")
    match given.get("weights"):
        case None:
            return Structure("mm", members=members)
        case Call(function="cbind", positional=weights, named=()) if len(weights) == len(members):
            return Structure("mm", members=members, weights=weights)
    problem = f"mm() needs a weight for each of its {len(members)} members"
    raise UserError(given["weights"].place, problem, "Write weights = cbind(w1, w2), in the members' order.")


def read_car(call: Call) -> tuple[Node, Structure]:
    """Also the areas."""
    bound = bind(call, "M gr", "type")
    matrix, kind = _matrix_name(bound["M"]), bound.get("type", Constant(call.place, "bym2"))
    if isinstance(kind, Constant) and kind.value in ("bym2", "icar"):
        return bound["gr"], Structure("car", matrix=matrix, type=str(kind.value))
    raise UserError(kind.place, f"car() has no type {kind.text}", 'Write type = "bym2" or type = "icar".')


def _matrix_name(node: Node) -> Name:
    if not isinstance(node, Name):
        remedy = "Name its file under matrices, as in A: related.csv, and write that name without quotes."
        raise UserError(node.place, f"{node.text} is not the name of a matrix", remedy)
    return node
