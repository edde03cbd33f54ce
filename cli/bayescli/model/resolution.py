"""A model with its approximate terms made finer or coarser. All else about it stays as it is."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bayescli.model.model import Model
from bayescli.terms.base import Design, Term
from bayescli.terms.resolution import Resolution


def approximate_terms(model: Model) -> list[Term]:
    return [term for term in model.other_terms if term.resolution]


def resolutions_of(model: Model) -> list[Resolution]:
    return [term.resolution for term in approximate_terms(model)]


def finest(several: Iterable[Sequence[Resolution]]) -> list[Resolution]:
    """Those that serve wherever any of several models' do."""
    return [tuple(map(max, zip(*of_term, strict=True))) for of_term in zip(*several, strict=True)]


def at_resolutions(model: Model, resolutions: Sequence[Sequence[float]]) -> Model:
    """One for each approximate term. The outcomes and weights are kept, as those of a fold must be."""
    layout, scope, changed = dict(model.layout), model.scope(model.table), {}
    for term, wanted in zip(approximate_terms(model), map(tuple, resolutions), strict=True):
        if wanted != term.resolution or not term.is_sized:
            changed[term], blocks = term.at_resolution(wanted, layout)
            layout |= blocks
    if not changed:
        return model
    designs = {
        key: Design(
            (changed[term], changed[term].design(key, scope)) if term in changed else (term, own)
            for term, own in design.items()
        )
        for key, design in model.rows.designs.items()
    }
    terms = tuple(changed.get(term, term) for term in model.other_terms)
    return replace(
        model, other_terms=terms, layout=layout, rows=replace(model.rows, designs=designs, same_as=None)
    )
