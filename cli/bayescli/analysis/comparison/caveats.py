"""What a reader should know before trusting a comparison."""

from collections.abc import Sequence

from bayescli.analysis.comparison.records import Candidate, Method
from bayescli.errors import listing
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model

_FEW = 100


def caveats(
    candidates: Sequence[Candidate],
    method: Method,
    weights: Floats,
    groups: Indices | None,
    has_density: bool,
) -> list[str]:
    notes = []
    if (weights != 1).any():
        notes.append(f"By their weights, the {len(weights):,} rows scored count as {weights.sum():,.10g}.")
    if not has_density:
        outcome = candidates[0].model.outcome
        notes.append(
            f"The scores are on the scale of {outcome.text}, as that gives {outcome.name} itself no density "
            "in some rows. They cannot be set beside those of a model with another transform."
        )
    for candidate in candidates:
        name, outcome = candidate.spec.name, candidate.model.outcome
        if has_density and outcome.transform.steps and not outcome.family.discrete:
            notes.append(
                f"{name} models {outcome.text}; its scores are on the scale of {outcome.name} itself."
            )
        if method.kind == "group" and _has_coefficients_for(candidate.model, method.column):
            notes.append(
                f"{name} has a coefficient for each {method.column}. That of a held-out group "
                f"comes from its prior alone; (1 | {method.column}) would learn from the other groups."
            )
    if grouped := _grouping_factors(candidates) * (method.kind != "group"):
        notes.append(
            f"This measures how well new rows of known groups are predicted ({listing(grouped, quote='')}). "
            "For new groups, use --cv group:COLUMN."
        )
    units, noun = (weights.sum(), "rows") if groups is None else (groups.max() + 1, "groups")
    if units < _FEW:
        notes.append(f"With only {units:.3g} {noun}, the standard errors may be too small.")
    return notes


def _has_coefficients_for(model: Model, column: str) -> bool:
    factors = (f for own in model.coefficients.effects.values() for effect in own for f in effect.factors)
    return any(f.levels and f.steady and [n.name for n in f.node.names()] == [column] for f in factors)


def _grouping_factors(candidates: Sequence[Candidate]) -> list[str]:
    return sorted({e.grouping.name for each in candidates for e in each.model.groups})
