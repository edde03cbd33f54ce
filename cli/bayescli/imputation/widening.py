"""Wider formulas for imputing beside several outcomes.

A formula that leaves out another's predictor is a sound regression by itself. But gaps that were filled by it
would make the outcome unrelated to that predictor, and that would bias the other formula's slopes.
"""

from dataclasses import replace

import numpy as np

from bayescli.imputation.gaps import Gaps
from bayescli.imputation.outcomes import downstream, sources
from bayescli.language.formula import Expansion
from bayescli.language.nodes import Call, Name, Node
from bayescli.model.formulas import Formulas


def widened(gaps: Gaps, formulas: Formulas) -> tuple[Gaps, Formulas]:
    """Each outcome's formula gains the predictors that it lacks, but for those that depend on the outcome.

    Under rescor, what a formula leaves out may be all that identifies the model, so nothing is added.
    """
    in_groupings = {name for grouping in gaps.groupings for name in grouping}
    usable = [name for name in gaps.predictors if name not in in_groupings and _varies(gaps, name)]
    sides, outcomes = list(gaps.sides), list(formulas.outcomes)
    for number, (own, side) in enumerate(zip(formulas.outcomes, gaps.sides, strict=True)):
        if formulas.rescor or not isinstance(own.main, Expansion):
            continue
        later = side.gives | downstream(sides, side.gives)
        added = [
            n for n in usable if n not in side.reads and later.isdisjoint([n, *gaps.dataset.sources_of(n)])
        ]
        terms = [(_term(gaps, Name(own.main_as_written.place, name)),) for name in added]
        outcomes[number] = replace(own, main=replace(own.main, products=(*own.main.products, *terms)))
        sides[number] = replace(side, reads=side.reads.union(added, sources(gaps.dataset, added)))
    if [each.reads for each in sides] == [each.reads for each in gaps.sides]:
        return gaps, formulas
    return replace(gaps, sides=tuple(sides)), replace(formulas, outcomes=tuple(outcomes))


def _varies(gaps: Gaps, name: str) -> bool:
    numbers = gaps.table.columns[name].numbers[gaps.fitted]
    return len(np.unique(numbers[~np.isnan(numbers)])) > 1 and not np.isinf(numbers).any()


def _term(gaps: Gaps, name: Name) -> Node:
    if name.name not in gaps.labelled:
        return name
    text = f"factor({name.name})"
    return Call(replace(name.place, text=text, span=(0, len(text))), "factor", (name,), ())
