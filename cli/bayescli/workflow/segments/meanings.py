"""What a segment's rows decide about the meaning of its figures: reference labels, centres, knots.

Where segments differ in these, one name stands for different quantities, and the table must say so.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields, is_dataclass

import numpy as np

from bayescli.errors import listing
from bayescli.immutable import immutable
from bayescli.language.columns import Frozen
from bayescli.language.nodes import Node
from bayescli.outputs.numbers import significant
from bayescli.spec.records import Spec
from bayescli.terms.encoding import Encoding
from bayescli.workflow.prepare import Prepared
from bayescli.workflow.segments.specs import with_dependent_questions
from bayescli.workflow.stored.folder import digest

_STATISTIC = re.compile(r"(\w+) at \S+ in (.+)", re.DOTALL)


@immutable
class Meaning:
    """Of one variable. `key` is equal where the meaning is. It `decides` these parameters and questions."""

    words: str
    key: str
    decides: frozenset[str]


def meanings_of(prepared: Prepared) -> dict[str, Meaning]:
    learned: dict[str, list[tuple[str, str]]] = {}
    for variable, words, key in _learned(prepared):
        learned.setdefault(variable, []).append((words, key))
    model = prepared.model
    rows = digest(model.table.source_rows.tobytes())
    # Such as a baseline hazard's weights, which are of splines on this fit's own knots.
    own_terms = {
        block.kind: Meaning("has a meaning only within one fit", rows, frozenset(decided))
        for block in model.layout.values()
        if (decided := with_dependent_questions(block.not_for_tables, prepared.spec))
    }
    return own_terms | {
        variable: Meaning(
            ", ".join(dict.fromkeys(words for words, _ in found)),
            " ".join(key for _, key in found),
            frozenset(_decided_by(variable, prepared)),
        )
        for variable, found in learned.items()
    }


def unlike(meanings: Collection[Mapping[str, Meaning]]) -> list[str]:
    """The variables whose meaning is not the same in all of these."""
    variables = dict.fromkeys(variable for own in meanings for variable in own)
    return [name for name in variables if len({own[name].key for own in meanings if name in own}) > 1]


def _learned(prepared: Prepared) -> Iterator[tuple[str, str, str]]:
    """A variable, something that was learned about it in words, and the same exactly."""
    model = prepared.model
    effects = model.coefficients.all_effects
    factors = [factor for effect in effects for factor in effect.factors]
    for factor in factors:
        yield from ((factor.node.text, *found) for found in _of_encoding(factor))
    yield from _statistics(model.frozen)
    derived: dict[str, list[tuple[str, str]]] = {}
    for step in prepared.dataset.recipe.derivations:
        inherited = [found for name in step.inputs for found in derived.get(name, [])]
        derived[step.name] = [*inherited, *((words, key) for _, words, key in _statistics(step.frozen))]
    yield from ((name, *found) for name in model.columns for found in derived.get(name, []))
    for outcome in model.outcomes:
        if categories := outcome.family.categories:
            yield outcome.name, f"the categories are {listing(categories)}", ascii(categories)
    # A label may have slopes outside the coefficients, as in sd(arm[B]|site).
    slopes = " ".join(name for block in model.layout.values() for name in block.columns or block.names)
    for name in sorted(set(model.columns) - {factor.node.text for factor in factors}):
        levels = model.table.columns[name].levels
        if levels and f"{name}[" in slopes and f"{name}[{levels[0]}]" not in slopes:
            yield name, f'the reference is "{levels[0]}"', levels[0]


def _of_encoding(factor: Encoding) -> Iterator[tuple[str, str]]:
    if factor.labelled and factor.reads_alone:
        if len(factor.names()) < len(factor.levels):
            yield f'the reference is "{factor.levels[0]}"', factor.levels[0]
    elif factor.levels:
        yield f"the labels are {listing(factor.levels)}", ascii(factor.levels)
    elif arrays := list(_arrays_in(factor)):
        yield "the basis is learned from its own rows", digest(b"".join(arrays))


def _arrays_in(part: object) -> Iterator[bytes]:
    """Such as knots, however deep in an encoding they lie."""
    if isinstance(part, np.ndarray):
        yield part.tobytes()
    elif isinstance(part, tuple | list):
        for each in part:
            yield from [each.hex().encode()] if isinstance(each, float) else _arrays_in(each)
    elif is_dataclass(part) and not isinstance(part, Node):
        for field in fields(part):
            yield from _arrays_in(getattr(part, field.name))


def _statistics(frozen: Frozen) -> Iterator[tuple[str, str, str]]:
    """One that is taken within groups means the same wherever the group is, so it is left out."""
    for key, value in frozen.items():
        if not isinstance(value, np.ndarray | np.floating | float):
            continue
        numbers, statistic = np.ravel(value).tolist(), _STATISTIC.fullmatch(key)
        name, variable = statistic.groups() if statistic else ("breaks", key)
        shown = listing([significant(number, 4) for number in numbers], quote="")
        yield variable, f"{name} {shown}", " ".join(f"{number:.12g}" for number in numbers)


def _decided_by(variable: str, prepared: Prepared) -> set[str]:
    """Its own parameters, those of what it is multiplied with, and the intercepts. An outcome's are all."""
    model, spec = prepared.model, prepared.spec
    names = [name for block in model.layout.values() if block.main for name in block.names]
    if any(_mentions(formula.text.partition("~")[0], variable) for formula in spec.formulas):
        return {*names, *(question.name.text for question in spec.questions)}
    products = model.coefficients.all_effects
    partners = [f for effect in products if _mentions(effect.name, variable) for f in effect.factors]
    # A smooth's parameters are named without its options.
    words = {variable, "Intercept", "threshold", *(n.partition("[")[0] for f in partners for n in f.names())}
    is_linear = not model.nonlinear
    own = [name for name in names if not is_linear or any(_mentions(name, word) for word in words)]
    # Predictions do not depend on how a variable is coded, unless the cases are given in the coded units.
    is_derived = any(step.name == variable for step in prepared.dataset.recipe.derivations)
    units = [variable, *_tables_that_give(variable, spec)] if is_derived else []
    return with_dependent_questions([*own, *units], spec)


def _tables_that_give(column: str, spec: Spec) -> set[str]:
    tables = spec.newdata.items()
    found = {
        name
        for name, table in tables
        if table.file
        or any(n.text == column for n in (*(table.rows or table.grid or ()), *table.set, *table.cross))
    }
    while more := {name for name, table in tables if table.origin and table.origin.text in found} - found:
        found |= more
    return found


def _mentions(text: str, variable: str) -> bool:
    """However either is spaced."""
    text, variable = ("".join(each.split()) for each in (text, variable))
    return bool(re.search(rf"(?<![\w.]){re.escape(variable)}(?![\w.])", text))
