"""What a reader should know about how the outcome was understood."""

from bayescli.model.outcome.observed import CENSORING, EXACT, Observed
from bayescli.model.outcome.syntax import LeftSide
from bayescli.model.outcome.transform import Transform


def outcome_notes(
    left: LeftSide, name: str, two_labels: tuple[str, ...], transform: Transform, observed: Observed
) -> list[str]:
    notes = []
    if two_labels:
        notes.append(f'The event modelled is {name} = "{two_labels[1]}", against "{two_labels[0]}".')
    if observed.censoring is not None:
        counts = {kind: int((observed.censoring == code).sum()) for kind, code in CENSORING.items()}
        parts = [f"{n:,} {kind}-censored" for kind, n in counts.items() if n and CENSORING[kind] != EXACT]
        notes.append(f"Rows: {counts['none']:,} observed exactly, {', '.join(parts) or 'none censored'}.")
    if observed.weights is not None:
        total = f"{observed.weights.sum():,.10g}"
        notes.append(f"The weights sum to {total} over {len(observed):,} rows, and count as {total} rows.")
    if transform.steps and (
        scaled := [c.text for key, c in left.calls.items() if key in ("se", "cens", "trunc")]
    ):
        notes.append(f"{' + '.join(scaled)} is read on the scale of {left.written.text}, not of {name}.")
    return notes
