"""Which recorded figures a new fit does not reproduce."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from bayescli.analysis.monte_carlo import Batching, sampler_convergence
from bayescli.analysis.results import Answer, Results
from bayescli.analysis.summaries import main_names
from bayescli.analysis.verification.figures import RecordedAndNew, bayes_factor_gap, gaps, moment_gaps
from bayescli.analysis.verification.records import Gap, Moved, Verdict
from bayescli.model.fitted import Fitted

Document = Mapping[str, Any]

# The chance of any false alarm. It is far below the promised 1 in 100, as the errors are only estimates.
_FALSE_ALARMS = 0.0005
# With fewer effective draws, a change of half a posterior sd can pass for Monte Carlo error.
_ESS_NEEDED = 200
_FEW_IMPUTATIONS, _LEAST_MISSING_INFORMATION = 10, 0.2
_INPUTS = ("data", "newdata", "spec", "program", "seed", "engine")
_IN_WORDS = {"newdata": "a newdata file", "program": "the Stan program"}


def verdict_on(recorded: Document, now: Document, results: Results) -> Verdict:
    """`now` is the results.json of `results`."""
    before, after = recorded["record"], now["record"]
    # The same inputs give other imputations only with other versions of the libraries, or on other machines.
    same_inputs = all(before[key] == after[key] for key in ("data", "spec"))
    same_inputs |= "imputed_from" in after and before.get("imputed_from") == after["imputed_from"]
    redrawn = same_inputs and bool(after["imputations"]) and before["imputations"] != after["imputations"]
    batching = Batching(len(results.fits), redrawn)
    found = [
        (name, pair.recorded["sd"], gaps(pair, batching)) for name, pair in _pairs(recorded, now, results)
    ]
    found += _checksum_gaps(recorded, now, results, batching)
    found += _bayes_factor_gaps(recorded, now, results)
    # Earlier releases also scored the rows with an imputed predictor.
    loos = [side["loo"] for side in (recorded, now)]
    if all(loos) and not redrawn and not (results.imputed and loos[0]["rows"] != loos[1]["rows"]):
        found.append(("LOO", None, [_elpd_gap(recorded, now)]))
    figures = sum(len(each) for *_, each in found)
    sets, batches = batching.shape(now["diagnostics"]["draws"])
    # Pooling two runs' errors adds degrees of freedom.
    allowed = _allowance(figures, sets * (batches - 1) * (1 if redrawn else 1.5))
    if redrawn and len(results.fits) < _FEW_IMPUTATIONS:
        shrink = _allowance(figures, math.inf) / allowed
        found = [
            (name, sd, _bounded(each, shrink, _error_bound(name, sd, results))) for name, sd, each in found
        ]
        allowed *= shrink
    errors = [gap.errors for _, _, each in found for gap in each]
    beyond = [Moved(name, sd, tuple(gap for gap in each if gap.errors > allowed)) for name, sd, each in found]
    moved = sorted((each for each in beyond if each.gaps), key=lambda m: -max(gap.errors for gap in m.gaps))
    mismatches = tuple(_mismatches(recorded, now, results.fits))
    inputs = tuple(_changed_inputs(before, after))
    worst, defaults = max(errors, default=0.0), tuple(_changed_defaults(recorded, now))
    return Verdict(figures, allowed, worst, tuple(moved), mismatches, inputs, defaults, redrawn)


def _allowance(figures: int, freedom: float) -> float:
    """Student's t with Bonferroni's correction."""
    return -float(scipy.special.stdtrit(freedom, _FALSE_ALARMS / 2 / max(figures, 1)))


def _error_bound(name: str, sd: float | None, results: Results) -> float:
    """Of the gap in a main parameter's mean. A few imputations cannot tell their own variation, but its share
    of the posterior variance seldom passes that of the incomplete rows.
    """
    if not (sd and name in main_names(results.fits[0].posterior)):
        return math.inf
    imputations, draws = len(results.fits), results.draws_of(name)
    seen = draws.reshape(imputations, -1).mean(axis=1).var(ddof=1) / (draws.var() or 1)
    incomplete = sum(results.imputed.values()) / len(results.fits[0].model.table)
    return sd * math.sqrt(2 * min(1, max(seen, incomplete, _LEAST_MISSING_INFORMATION)) / imputations)


def _bounded(found: list[Gap], shrink: float, bound: float) -> list[Gap]:
    """Estimated errors are widened to suit a normal allowance, but a mean's or an sd's not past `bound`."""
    moved = {gap.figure: abs(gap.now - gap.recorded) / bound for gap in found if gap.figure in ("mean", "sd")}
    return [replace(gap, errors=max(shrink * gap.errors, moved.get(gap.figure, 0))) for gap in found]


def _pairs(recorded: Document, now: Document, results: Results) -> Iterator[tuple[str, RecordedAndNew]]:
    interval, count = recorded["interval"], recorded["diagnostics"]["draws"]
    pair = partial(RecordedAndNew, recorded_draws=count, is_hdi=interval["kind"] == "hdi")
    for name, cell in now["parameters"].items():
        if (old := recorded["parameters"].get(name)) is not None:
            yield name, pair(old, cell, results.draws_of(name), interval=interval["probability"])
    for answer in results.answers:
        name = answer.question.name.text
        before, after = recorded["questions"].get(name, []), now["questions"][name]
        if _same_rows(before, after) and not answer.bayes_factors:
            own = partial(pair, interval=recorded["asked"][name]["interval"])
            for old, new, draws in zip(before, after, answer.draws, strict=True):
                yield _label(answer, new), own(old, new, draws.astype(float))


def _label(answer: Answer, cell: Document) -> str:
    which = [str(cell["row"])] * (answer.rows > 1) + [cell["category"]] * bool(answer.categories)
    return answer.question.name.text + f"[{', '.join(which)}]" * bool(which)


def _bayes_factor_gaps(
    recorded: Document, now: Document, results: Results
) -> Iterator[tuple[str, None, list[Gap]]]:
    for answer in (answer for answer in results.answers if answer.bayes_factors):
        before, after = (side["questions"].get(answer.question.name.text, []) for side in (recorded, now))
        for old, new in zip(before, after, strict=True) if _same_rows(before, after) else ():
            yield _label(answer, new), None, [bayes_factor_gap(old, new)]


def _checksum_gaps(
    recorded: Document, now: Document, results: Results, batching: Batching
) -> Iterator[tuple[str, float, list[Gap]]]:
    for each in results.checksums:
        before, after = recorded["effects"].get(each.name), now["effects"][each.name]
        if not (before and before["names"] == after["names"]):
            continue
        for place, draws in enumerate(each.draws):
            old, new = ({f: sums[place] for f, sums in side["checksums"].items()} for side in (before, after))
            yield f"checksum {place + 1} of {each.name}", old["sd"], moment_gaps(old, new, draws, batching)


def _same_rows(before: list[Document], after: list[Document]) -> bool:
    def same(old: Any, new: Any) -> bool:
        are_numbers = isinstance(old, float | int) and isinstance(new, float | int)
        return math.isclose(old, new, abs_tol=1e-12) if are_numbers else old == new

    return len(before) == len(after) and all(
        old["category"] == new["category"]
        and ("value" in old) == ("value" in new)
        # A plot adds its columns to the labels, and changing it changes no result.
        and all(same(value, new["labels"].get(name, value)) for name, value in old["labels"].items())
        for old, new in zip(before, after, strict=True)
    )


def _elpd_gap(recorded: Document, now: Document) -> Gap:
    """The error is a generous guess, from the effective parameters and the rows with a high Pareto k."""
    variance = 0.0
    for side in (recorded, now):
        loo, counts = side["loo"], side["loo"]["pareto_k"]
        draws = min(
            side["diagnostics"][name] or math.inf for name in ("min_ess_bulk", "min_ess_tail", "draws")
        )
        variance += 4 * max(loo["p_loo"] or 0, 1) / draws + 0.2 * counts["high"] + 4 * counts["very_high"]
    old, new = (math.nan if side["loo"]["elpd"] is None else side["loo"]["elpd"] for side in (recorded, now))
    return Gap("elpd", old, new, float(np.nan_to_num(abs(old - new) / math.sqrt(variance))))


def _mismatches(recorded: Document, now: Document, fits: Sequence[Fitted]) -> Iterator[str]:
    if (old := recorded["rows"]["used"]) != (new := now["rows"]["used"]):
        yield f"{new:,} rows are used; {old:,} were recorded"
    # Of the sampler alone: with imputations, a low ESS comes from their number and varies widely by chance.
    old, new = recorded["diagnostics"]["min_ess_bulk"], np.fmin.reduce(sampler_convergence(fits).ess_bulk)
    if old and new and new < min(_ESS_NEEDED, old / 4):
        yield f"the refit is too imprecise to confirm the record: its ESS is {new:,.0f}, and was {old:,.0f}"
    for noun in ("parameter", "question"):
        before, after = recorded[f"{noun}s"], now[f"{noun}s"]
        yield from (f"the {noun} {name} is gone" for name in before if name not in after)
        yield from (f"the {noun} {name} is not in the record" for name in after if name not in before)
    for name, effects in now["effects"].items():
        if recorded["effects"].get(name, effects)["names"] != effects["names"]:
            counts = f"{effects['count']:,} now, {recorded['effects'][name]['count']:,} then"
            yield f"the {effects['kind']}s of {name} are not those that were recorded ({counts})"
    for name, cells in now["questions"].items():
        if not _same_rows(recorded["questions"].get(name, cells), cells):
            yield f"the question {name} has other rows or categories than were recorded"


def _changed_defaults(recorded: Document, now: Document) -> Iterator[str]:
    """A default's numbers follow the data and the model. If those changed, only a new distribution counts."""
    same_inputs = recorded["record"]["data"] == now["record"]["data"] and all(
        recorded[key] == now[key] for key in ("formula", "family")
    )
    before, after = (
        {line["parameter"]: line["prior"] for line in side["priors"] if line["is_default"]}
        for side in (recorded, now)
    )
    for name, new in after.items():
        old = before.get(name, new)
        if old != new and (same_inputs or old.partition("(")[0] != new.partition("(")[0]):
            yield f"{name} had {old} and now has {new}"


def _changed_inputs(before: Document, after: Document) -> Iterator[str]:
    for key in _INPUTS:
        words = _IN_WORDS.get(key, f"the {key}")
        if before[key] != after[key]:
            yield f"{words} ({before[key]} to {after[key]})" if key in ("seed", "engine") else words
    for name, version in after["versions"].items():
        if (old := before["versions"].get(name)) != version:
            yield f"the version of {name if name != 'engine' else 'Stan'} ({old} to {version})"
