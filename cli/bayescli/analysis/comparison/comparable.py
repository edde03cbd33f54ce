"""Whether scores can be compared: they must be of the same data, measured in the same way. And caveats."""

from collections.abc import Sequence

import numpy as np

from bayescli.analysis.comparison.records import LEAST_DIFFERENCE, Candidate, Method
from bayescli.analysis.loo.metrics import no_density_reason, outcome_values, without_density
from bayescli.analysis.scoring.records import Units
from bayescli.errors import Place, UserError, listing
from bayescli.language.values import Floats, Mask, number_text
from bayescli.model.model import Model
from bayescli.model.outcome.observed import INTERVAL
from bayescli.model.outcome.transform import Step, Transform

_SAME_OUTCOME = (
    "Compare models of one column of one file. To transform it, write the transform in the formula, "
    "as in log(y) ~ x, so that it can be allowed for."
)
_NO_DENSITY = (
    "Give both models the same transform. Or give that value a probability in both: with a family for "
    "counts, with hurdle_gamma or hurdle_lognormal, or with cens()."
)
_FEW = 100
# Logs of ratios of slopes. Rounding alone gives a little, as it does to counts from 1 under log(y).
_STEEP, _STEEP_IF_SHIFTED = np.log(2), np.log(1.1)


def refuse_incomparable(first: Model, name: str, other: Model, place: Place, scored: Mask) -> None:
    """Both hold the same rows. `name` is the first model's, and `place` is in the other's spec."""
    ours, theirs = ({own.outcome.name: own for own in model.by_outcome} for model in (first, other))
    if len(ours) == len(theirs) == 1:
        theirs = dict.fromkeys(ours, other)  # a lone outcome may be a copy under another name
    if ours.keys() != theirs.keys():
        problem = f"this model predicts {listing(list(theirs))}, but {name} predicts {listing(list(ours))}"
        raise UserError(place, problem, "A row's outcomes are scored together, so give both the same ones.")
    for outcome, own in ours.items():
        if _tied_to(first, own) != _tied_to(other, theirs[outcome]):
            problem = f"this model and {name} do not take {outcome} as a share of the same whole"
            remedy = "Shares that add up to 1 have a density of one number fewer. Give both the same cbind()."
            raise UserError(place, problem, remedy)
        _refuse_other_measure(own, name, theirs[outcome], place, scored)


def _tied_to(model: Model, own: Model) -> set[str]:
    """The other outcomes from which a continuous one follows exactly."""
    others = (each for each in model.outcomes if each is not own.outcome and not each.family.discrete)
    return {each.name for each in others if each.namespace == own.outcome.namespace}


def _refuse_other_measure(first: Model, name: str, other: Model, place: Place, scored: Mask) -> None:
    """Of one outcome."""

    def refuse(differs: Mask, what: str, remedy: str) -> None:
        if (differs := differs & scored).any():
            what += f" for {other.joint.label}" * bool(other.joint.label)
            problem = f"this model and {name} {what}, in {other.table.name_rows(differs)}"
            raise UserError(place, problem, remedy)

    one, two = first.rows.observed, other.rows.observed
    refuse(_outcomes_differ(first, other, scored), "have different outcomes", _SAME_OUTCOME)
    refuse(
        _apart(one.row_weights, two.row_weights), "have different weights", "Give both the same weights()."
    )
    scored = scored & (one.row_weights > 0)
    if (trials := _trials(first)) is not None and (others := _trials(other)) is not None:
        refuse(trials != others, "have different numbers of trials", "Give both the same trials().")
    censoring = _apart(_censoring(first), _censoring(other)).sum(axis=0) > 0
    refuse(censoring, "are censored differently", "Give both the same cens().")
    remedy = (
        "A density changes with the outcome's unit and a probability does not, so neither is the higher. "
        "Use two families for counts or categories, or two for measurements with the same treatment of zeros."
    )
    mixed = first.outcome.is_density(one) != other.outcome.is_density(two)
    refuse(mixed, "would set a density against a probability", remedy)
    remedy = (
        "The times are coarse, and one model scores the stretch that an event fell in, but the other an "
        "instant. Give both the stretches as intervals, with cens(c, upper)."
    )
    refuse(_is_stretch(first) != _is_stretch(other), "read tied times differently", remedy)
    # Under one and the same transform the slopes cancel, whatever they are.
    if first.outcome.transform != other.outcome.transform:
        for model in (first, other):
            if (rows := scored & without_density(model)).any():
                problem = (
                    f"between this model and {name} the verdict would depend on the unit of "
                    f"{model.outcome.name}: {no_density_reason(model, rows)}"
                )
                raise UserError(place, problem, _NO_DENSITY)
    if _unbounded(first) != _unbounded(other):
        for model in (first, other):
            if (rows := _on_a_spike(model, scored)).any():
                value, outcome = number_text(model.rows.observed.y[rows][0]), model.outcome
                problem = (
                    f"between this model and {name} the transform would pick the winner: {outcome.name} is "
                    f"{value} in {model.table.name_rows(rows)}, where {outcome.text} from the "
                    f"{outcome.family.name} family can make the density as high as one likes"
                )
                raise UserError(place, problem, _NO_DENSITY)


def _is_stretch(model: Model) -> Mask:
    """The rows whose density is a mean over a stretch before their value."""
    observed = model.rows.observed
    since = model.outcome.family.since(observed.modelled, observed.known.get("lb", 0.0))
    return (since < observed.modelled) & ~observed.censored


def _unbounded(model: Model) -> Transform:
    """To the whole real line. A family with bounds can pile its density against them, as a log can."""
    steps, bounds = model.outcome.transform.steps, model.outcome.family.bounds
    return Transform(steps if bounds[0] < 0 else (*steps, Step("logit" if bounds[1] == 1 else "log")))


@np.errstate(all="ignore")
def _on_a_spike(model: Model, scored: Mask) -> Mask:
    """The rows at an end of the data, such as the zeros under log(y + 0.001), if the slope there decides.

    n equal rows say nothing of the density on a finer scale than the stretch that holds the next n. What
    they gain from a slope above its average over that stretch is the transform's doing, not the model's.
    """
    observed, transform = model.rows.observed, _unbounded(model)
    dense = scored & model.outcome.is_density(observed)
    values, place = np.unique(observed.y[dense], return_inverse=True)
    if len(values) > 1 and transform.curves:
        counts = np.bincount(place, observed.row_weights[dense])
        is_shifted = any(step.shift for step in transform.steps[: transform.steps.index(transform.curves[0])])
        for y, n in ((values, counts), (values[::-1], counts[::-1])):
            ends = y[[0, min(len(y) - 1, np.searchsorted(n.cumsum(), 2 * n[0]))]]
            gain = transform.log_jacobian(ends)[0] - np.log(np.ptp(transform.forward(ends)) / np.ptp(ends))
            is_steep = gain > _STEEP_IF_SHIFTED if is_shifted else gain > _STEEP and n[0] > 1
            if is_steep and n[0] * gain >= LEAST_DIFFERENCE:
                return dense & (observed.y == y[0])
    return np.zeros(len(observed), dtype=bool)


def _apart(one: Floats, two: Floats) -> Mask:
    return ~np.isclose(one, two, rtol=1e-9, atol=0)


def _outcomes_differ(first: Model, other: Model, scored: Mask) -> Mask:
    """The same labels may be coded in another order, and the same codes may have other labels."""
    differs = _apart(first.rows.observed.y, other.rows.observed.y)
    if not ((differs & scored).any() and (first.outcome.labels or other.outcome.labels)):
        return differs
    one, two = (outcome_values(model, scored).texts() for model in (first, other))
    return np.array(one, dtype=object) != np.array(two, dtype=object)


def _trials(model: Model) -> Floats | None:
    """None for a family that has no trials, such as the Poisson: it gives the same counts a probability."""
    observed, family = model.rows.observed, model.outcome.family
    single = family.discrete and family.bounds == (0, 1)
    return np.ones(len(observed)) if single and observed.trials is None else observed.trials


def _censoring(model: Model) -> Floats:
    """Each row's kind of censoring and its interval's other end, on the raw outcome's scale."""
    observed, transform = model.rows.observed, model.outcome.transform
    kind = observed.row_censoring
    with np.errstate(all="ignore"):
        end = np.where(kind == INTERVAL, transform.inverse(observed.known.get("y2", kind)), 0)
    return np.stack([kind if transform.increasing else np.where(kind == INTERVAL, kind, -kind), end])


def unscaled_outcomes(models: Sequence[Model], scored: Mask) -> list[str]:
    """Those that lack a density in some row, and so are scored on their transform's scale."""
    margins = (own for model in models for own in model.by_outcome)
    return [own.outcome.name for own in margins if without_density(own)[scored].any()]


def caveats(
    candidates: Sequence[Candidate],
    method: Method,
    weights: Floats,
    units: Units | None,
    unscaled: Sequence[str],
) -> list[str]:
    notes = []
    if len(names := [outcome.name for outcome in candidates[0].model.outcomes]) > 1:
        notes.append(f"A row's outcomes ({listing(names, quote='')}) are scored together.")
    if (weights != 1).any():
        notes.append(f"By their weights, the {len(weights):,} rows scored count as {weights.sum():,.10g}.")
    for outcome in (outcome for outcome in candidates[0].model.outcomes if outcome.name in unscaled):
        notes.append(
            f"The scores are on the scale of {outcome.text}, as that gives {outcome.name} itself no density "
            "in some rows. They cannot be set beside those of a model with another transform."
        )
    for candidate in candidates:
        name = candidate.spec.name
        notes += [
            f"{name} models {outcome.text}; its scores are on the scale of {outcome.name} itself."
            for outcome in candidate.model.outcomes
            if outcome.name not in unscaled and outcome.transform.steps
            if not (outcome.family.discrete or outcome.family.takes_columns)
        ]
        if method.kind in ("loo", "kfold"):
            notes += [f"In {name}: {x}" for part in candidate.model.joint.parts for x in part.scoring_notes()]
        if method.kind == "group" and _has_coefficients_for(candidate.model, method.column):
            notes.append(
                f"{name} has a coefficient for each {method.column}. That of a held-out group "
                f"comes from its prior alone; (1 | {method.column}) would learn from the other groups."
            )
    if grouped := _grouping_factors(candidates) * (method.kind in ("loo", "kfold")):
        notes.append(
            f"This measures how well new rows of known groups are predicted ({listing(grouped, quote='')}). "
            "For new groups, use --cv group:COLUMN."
        )
    if method.kind == "time":
        notes.append(
            "A forecast is given the later rows' predictors as they turned out, but no later outcome."
        )
    if units and method.kind != "group":
        notes.append(
            f"The standard errors are taken over the {units.count:,} {units.noun}, not over the rows."
        )
    count, noun = (weights.sum(), "rows") if units is None else (units.count, units.noun)
    if count < _FEW:
        notes.append(f"With only {count:.3g} {noun}, the standard errors may be too small.")
    return notes


def _has_coefficients_for(model: Model, column: str) -> bool:
    factors = (f for effect in model.coefficients.all_effects for f in effect.factors)
    return any(f.levels and f.steady and [n.name for n in f.node.names()] == [column] for f in factors)


def _grouping_factors(candidates: Sequence[Candidate]) -> list[str]:
    return sorted({e.grouping.name for each in candidates for e in each.model.groups})
