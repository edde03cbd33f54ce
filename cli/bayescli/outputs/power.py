"""A design's power for the terminal, as JSON, and as a CSV table."""

from typing import Any

import numpy as np

from bayescli.analysis.power.records import Power, Size
from bayescli.errors import listing
from bayescli.outputs.csv_table import csv_bytes
from bayescli.outputs.numbers import percentage
from bayescli.outputs.text import aligned, section, sections


def power_summary(power: Power) -> str:
    return sections(
        section(f"{power.spec.name}: {criterion(power)}", _table(power)),
        section("Truths", [truths(power), _holds(power)]),
        section("Notes", [*power.notes, *_on_troubles(power)]),
    )


def criterion(power: Power) -> str:
    claim, least = power.request.success, percentage(power.request.probability)
    return f"the share of studies that give {claim} a probability above {least}"


def truths(power: Power) -> str:
    request = power.request
    source = "the fit to the dataset" if request.from_fit else "the spec's priors"
    ending = f" Follow-up ends at {request.follow_up:g}." if request.follow_up is not None else ""
    if not request.assumptions:
        return f"Each study's parameters are a draw from {source}.{ending}"
    return f"Assumed: {'; '.join(request.assumptions)}. Any other parameter is drawn from {source}.{ending}"


def _holds(power: Power) -> str:
    if power.holds == 0:
        return "The claim is false under every truth, so these shares are rates of false alarms."
    if power.holds == 1:
        return "The claim holds under every truth."
    share = min(max(power.holds, 0.001), 0.999)
    return f"The claim holds under {share:.1%} of the truths, which is what a very large study would reach."


def _table(power: Power) -> list[str]:
    unit = [f"groups of {power.unit}"] * bool(power.unit)
    rows = [["rows", *unit, "power", "error", "95% interval", "studies", "failed", "unconverged"]]
    for each in power.sizes:
        counts = (f"{count:,}" for count in (each.simulations, each.failed, each.unconverged))
        shares = f"{each.power:.1%}", f"{each.error:.1%}", "{:.1%} to {:.1%}".format(*each.interval)
        rows.append([f"{each.rows:,.0f}", *(f"{each.groups:,}" for _ in unit), *shares, *counts])
    return aligned(rows, labels=0)


def _on_troubles(power: Power) -> list[str]:
    notes = ["The error is the Monte Carlo error. Four times the --simulations would halve it."]
    if any(each.failed for each in power.sizes):
        notes.append("A study that failed counts as no success.")
    if any(each.unconverged for each in power.sizes):
        notes.append("An unconverged fit failed the checks of sampling. Its answer is still counted.")
    return notes


def warning(power: Power) -> str:
    """Empty if every figure can be relied on."""
    rows = [f"{each.rows:,.0f}" for each in power.sizes if not each.is_reliable]
    text = f"do not rely on the power for {listing(rows, '')} rows: over 1 in 10 fits had trouble."
    return text * bool(rows)


def _figures(size: Size) -> dict[str, Any]:
    lower, upper = size.interval
    shares = {"power": size.power, "mcse": size.error, "lower": lower, "upper": upper}
    counts = {name: getattr(size, name) for name in ("simulations", "successes", "failed", "unconverged")}
    return {"rows": size.rows, "groups": size.groups, **shares, **counts}


def power_document(power: Power) -> dict[str, Any]:
    request = power.request
    return {
        "success": request.success,
        "probability": request.probability,
        "from": "fit" if request.from_fit else "priors",
        "assume": request.assumptions,
        "follow_up": request.follow_up,
        "groups_of": power.unit,
        "seed": power.spec.sampling.seed,
        "claim_holds": power.holds,
        "sizes": [_figures(each) for each in power.sizes],
        "notes": power.notes,
    }


def power_csv(power: Power) -> bytes:
    rows = [_figures(each) for each in power.sizes]
    names = [name for name, value in rows[0].items() if value is not None]
    return csv_bytes([(name, np.array([row[name] for row in rows])) for name in names])
