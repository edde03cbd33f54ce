"""What a table of cases means by a group that it leaves out, or that the fit never saw."""

from collections.abc import Sequence

from bayescli.dataset.cases import Cases
from bayescli.errors import Located, UserError, nearest
from bayescli.language.nodes import Node
from bayescli.model.effects import Effects
from bayescli.spec.tables import GroupMeaning
from bayescli.terms.grouping import Group, Grouping

_CHOICES = "set groups to new (a fresh group), typical (effects of zero) or average (over all groups)"


def meaning_of(grouping: Grouping, unknown: Sequence[Group], cases: Cases) -> GroupMeaning:
    if isinstance(cases.groups, str):
        return cases.groups
    stated = {key.text: meaning for key, meaning in (cases.groups or {}).items()}
    for name in _names(grouping):
        if name in stated:
            return stated[name]
    raise _unexplained(grouping, unknown[0], cases)


def check_factors(cases: Cases, effects: Sequence[Effects]) -> None:
    known = [name for each in effects if each.grouping for name in _names(each.grouping)]
    for key in cases.groups or ():
        if isinstance(key, Located) and key.text not in known:
            remedy = nearest(key.text, known) or "It has no group terms: take groups out."
            raise UserError(key.place, f'the model has no groups of "{key.text}"', remedy)


def _names(grouping: Grouping) -> list[str]:
    """The names that a term answers to: its own first, then its factors' from the innermost."""
    return [grouping.name, *(name for factor in reversed(grouping.factors) for name in _spellings(factor))]


def _spellings(factor: Node) -> list[str]:
    return [factor.text, *(name.name for name in factor.names())]


def _unexplained(grouping: Grouping, group: Group, cases: Cases) -> UserError:
    table = cases.table.name
    if None in group:
        factor = grouping.factors[group.index(None)].text
        return UserError(cases.place, f"{table} does not give {factor}", f"Give it, or {_CHOICES}.")
    label = ":".join(map(str, group))
    problem = f'{table} has the {grouping.name} "{label}", which the fit never saw'
    return UserError(cases.place, problem, f"{nearest(label, grouping.labels)} Or {_CHOICES}.")
