"""A formula's left side and a family's name, to an Outcome."""

from bayescli.errors import Located, UserError, listing
from bayescli.families.base import Family
from bayescli.families.catalog import family_class, family_names
from bayescli.families.formulas import RightSides, Setting
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Node
from bayescli.language.values import Value
from bayescli.model.outcome.columns import learn_columns
from bayescli.model.outcome.family_syntax import read_family
from bayescli.model.outcome.outcome import Outcome
from bayescli.model.outcome.syntax import LeftSide, read_left_side
from bayescli.model.outcome.transform import learn_transform
from bayescli.parameters.namespace import Namespace


def learn_outcome(
    node: Node, family: Located | None, scope: ColumnScope, number: int = 0, sides: RightSides | None = None
) -> Outcome:
    """One of several outcomes has a `number`, from 1."""
    left, chosen = read_left_side(node), read_family(family or Located("gaussian"))
    _refuse_foreign_wrappers(left, chosen)
    if chosen.takes_columns:
        return learn_columns(left, chosen, scope, number)
    raw, transform = learn_transform(left.response, scope)
    value = scope.column(raw)
    chosen = chosen.learn(value, raw).in_setting(Setting(scope, left.arguments, sides or RightSides()))
    if number:
        chosen.namespace = Namespace(raw.names()[0].name, f"_y{number}")
    if not (labels := chosen.categories) and value.kind == "label":
        labels = _two_labels(value, raw, chosen, left)
    if transform.steps and (labels or (chosen.discrete and transform.curves)):
        problem = f"a {chosen.name} outcome cannot be transformed like this"
        raise UserError(left.response.place, problem, f"Use {raw.text} itself, or derive a new column.")
    outcome = Outcome(chosen, left, raw, transform, labels)
    # Reading the rows here also reports a fault in the outcome before any in the terms.
    learned = chosen.with_sample(outcome.sample(outcome.observe(scope), 0.0))
    return Outcome(learned, left, raw, transform, labels)


def _refuse_foreign_wrappers(left: LeftSide, family: Family) -> None:
    used: dict[str, Node] = {**left.calls}
    if left.columns and not family.takes_columns:
        if len(left.columns) > 2:
            problem = f"cbind() of {len(left.columns)} columns does not go with the {family.name} family"
            remedy = "Use multinomial for counts, dirichlet for shares, or mvbind() for separate outcomes."
            raise UserError(left.written.place, problem, remedy)
        if "trials" in left.calls:
            raise UserError(
                left.calls["trials"].place, "cbind() already gives the trials", "Use one or the other."
            )
        used["trials"] = left.written
    for name, node in used.items():
        if name not in family.wrappers:
            takers = [other for other in family_names() if name in family_class(other).wrappers]
            problem = f"{node.text} does not go with the {family.name} family"
            raise UserError(
                node.place, problem, f"Take it out, or set family to one of {listing(takers, '')}."
            )


def _two_labels(value: Value, raw: Node, family: Family, left: LeftSide) -> tuple[str, ...]:
    levels = value.without_empty_levels().levels
    single_trials = "trials" in family.wrappers and "failures" not in left.arguments
    if not (single_trials or (family.discrete and family.bounds == (0, 1))):
        remedy = (
            "Use family bernoulli for two labels, categorical for more, or cumulative if they are ordered."
        )
        problem = f"{raw.text} holds labels ({listing(levels)}), but the {family.name} family needs numbers"
        coded = f" For the numbers behind the labels, write as.numeric({raw.text})." * bool(value.coding)
        raise UserError(raw.place, problem, remedy + coded)
    if set(levels) <= {"0", "1"}:
        return ("0", "1")
    if len(levels) != 2:
        problem = f"the {family.name} family needs two labels, but {raw.text} has {listing(levels)}"
        more = "Use family categorical, or recode it to two."
        raise UserError(raw.place, problem, more if len(levels) > 2 else "State both under dataset.levels.")
    return levels
