"""Whether a fit can be trusted: one verdict on its leading answers, and then each check by itself."""

from collections.abc import Sequence

from bayescli.analysis.estimates.records import DataSupport
from bayescli.analysis.results import Results
from bayescli.errors import counted, listing
from bayescli.outputs.findings import (
    Document,
    divergences_text,
    doubtful_rows,
    failed_check_lines,
    failed_checks,
    misfits,
    outcome_parts,
    passed_checks_line,
    scope_of_figures,
)
from bayescli.outputs.numbers import decimals, significant
from bayescli.outputs.plots.picture import heading_from
from bayescli.outputs.report.page import Callout, CellTable, PageBlock, long_table
from bayescli.outputs.terminal import misfit_lines, problem_lines

_SAMPLING_FAILED = "Sampling failed its checks, so these answers cannot be relied on."
_PRIOR_ONLY = "Everything here comes from the priors alone: the {} values were not fitted."
_MOST_COLUMNS, _MOST_FAULTS = 12, 3
_FAULTS = {
    "shape": "The model misses a pattern in {y} along {x}.",
    "spread": "The spread of {y} changes with {x} in a way that the model misses.",
    "hazards": "The effect of {x} on the hazard of {y} changes over time.",
    "distribution": "The model's family does not suit the values of {x}.",
    "autocorrelation": "The model's errors for {y} are correlated along {x}.",
}

# Whether it casts doubt on the leading answers, and a sentence.
_Finding = tuple[bool, str]


def overall_verdict(document: Document, support: DataSupport, leading: Sequence[str]) -> Callout:
    """`leading` names the questions or parameters that stand beside it."""
    has_failed = bool(document["diagnostics"]["problems"])
    if document["prior_only"]:
        whose = "outcomes'" if "outcomes" in document else "outcome's"
        return Callout(False, _PRIOR_ONLY.format(whose), [_SAMPLING_FAILED] * has_failed)
    if has_failed:
        return Callout(False, _SAMPLING_FAILED, ["The other checks rest on the same draws."])
    findings = [
        *_of_model(document, leading),
        _of_rows(document, support, leading),
        _of_priors(document, leading),
    ]
    doubts, rest = ([text for bad, text in findings if text and bad is wanted] for wanted in (True, False))
    rest = [" ".join(["Sampling passed its checks.", *rest])]
    if doubts:
        return Callout(False, "Treat these answers with caution.", [" ".join(doubts), *rest])
    return Callout(True, "No check casts doubt on these answers.", rest)


def _titles(names: Sequence[str], document: Document) -> str:
    asked = document["asked"]
    titles = [asked[name]["title"] or heading_from(name) if name in asked else name for name in names]
    return listing(titles, most=3)


def _which(names: Sequence[str], leading: Sequence[str], document: Document) -> str:
    return "these answers" if len(names) == len(leading) else _titles(names, document)


def _of_model(document: Document, leading: Sequence[str]) -> list[_Finding]:
    """A model that is wrong anywhere may be wrong for any answer. Extrapolation concerns one question."""
    failed, found = failed_checks(document), list[_Finding]()
    beyond = list(dict.fromkeys(each["about"] for each in failed if each["name"] == "extrapolation"))
    if misfits(document):
        found.append((True, "The model fits the data worse than their plain average does."))
    if faults := _faults([each for each in failed if each["name"] != "extrapolation"]):
        found.append((True, " ".join([*faults, "So these answers or their intervals may be off."])))
    elif not found and any(each["name"] != "extrapolation" for each in document["checks"]):
        found.append((False, "The model passed its checks against the data."))
    if own := [name for name in beyond if name in leading]:
        found.append((True, f"The data do not reach the cases behind {_which(own, leading, document)}."))
    elif beyond:
        found.append((False, "Only answers further down reach beyond the data."))
    return found


def _faults(failed: Sequence[Document]) -> list[str]:
    """A sentence for each kind of check and each outcome, up to a few."""
    columns: dict[tuple[str, str], list[str]] = {}
    for each in failed:
        columns.setdefault((each["name"], each["outcome"] or "the outcome"), []).append(each["about"])
    sentences = [
        _FAULTS[name].format(y=outcome, x=listing(own, quote="", most=3))
        for (name, outcome), own in columns.items()
    ]
    return sentences[:_MOST_FAULTS] + ["Other checks failed too."] * (len(sentences) > _MOST_FAULTS)


def _of_rows(document: Document, support: DataSupport, leading: Sequence[str]) -> _Finding:
    if not (count := doubtful_rows(document["loo"])):
        return False, "" if document["loo"]["withheld"] else "No row has undue influence."
    opening = f"{counted(count, 'row')} {'is' if count == 1 else 'are'} influential"
    if own := [name for name in leading if support.leans.get(name) == "moved"]:
        return True, f"{opening}, enough to change {_which(own, leading, document)}."
    if own := [name for name in leading if name not in support.leans]:
        return True, f"{opening}, and may change {_which(own, leading, document)}."
    if own := [name for name in leading if support.leans[name]]:
        return False, f"{opening}: much of the evidence for {_which(own, leading, document)} lies there."
    return False, f"{opening}, with no sign that any one changes these answers."


def _of_priors(document: Document, leading: Sequence[str]) -> _Finding:
    verdicts = {each["name"]: each["verdict"] for each in document["sensitivity"]}
    if own := [name for name in leading if verdicts.get(name)]:
        return True, f"The priors sway {_which(own, leading, document)}."
    others = [name for name, verdict in verdicts.items() if verdict]
    if not others:
        return False, "Nothing that was checked leans on the priors."
    opening = f"The priors sway {_titles(others, document)}"
    if own := [name for name in leading if name not in verdicts]:
        return True, f"{opening}, and may sway {_which(own, leading, document)}."
    return False, f"{opening}, but not these answers."


def trust_blocks(results: Results, document: Document, support: DataSupport) -> list[PageBlock]:
    found: list[PageBlock] = [_sampling(document["diagnostics"]), *_model_checks(document)]
    if document["loo"]:
        if misfit := misfit_lines(document):
            found.append(Callout(False, "The model fits these rows worse than their plain average.", misfit))
        found.append(_prediction(document))
        found += [_influential_rows(results, support)] if len(support.influential) else []
    return found + ([_sensitivity(document["sensitivity"])] if document["sensitivity"] else [])


def _sampling(found: Document) -> Callout:
    retries, diverged = len(found["attempts"]) - 1, divergences_text(found)
    figures = (
        f"{found['draws']:,} draws in {counted(found['chains'], 'chain')}, by {found['method']}"
        f"{f', at attempt {retries + 1}' * bool(retries)}{diverged and '; ' + diverged}. "
        f"R-hat is at most {found['max_rhat']:.3f}, and the effective sample size at least "
        f"{found['min_ess_bulk']:,.0f} (bulk) and {found['min_ess_tail']:,.0f} (tail)."
    )
    if found["problems"]:
        return Callout(False, _SAMPLING_FAILED, [figures, *problem_lines(found["problems"])])
    return Callout(True, "Sampling passed its checks.", [figures])


def _model_checks(document: Document) -> list[Callout]:
    passed = passed_checks_line(document)
    if failed := failed_checks(document):
        headline = f"The model failed {counted(len(failed), 'check')} against the data."
        return [Callout(False, headline, [*failed_check_lines(failed), *passed])]
    return [Callout(True, "The model passed its checks against the data.", passed)] * bool(passed)


def _prediction(document: Document) -> Callout:
    loo, counts = document["loo"], document["loo"]["pareto_k"]
    elpd, se, p_loo = (decimals(loo[name], 1).replace("-", "−") for name in ("elpd", "se", "p_loo"))
    together = ", of a row's outcomes together," * ("outcomes" in document)
    score, fits = f"Leave-one-out elpd{together} is {elpd} (se {se}), with {p_loo} effective parameters.", []
    for name, part in outcome_parts(document).items():
        fit = [f"RMSE is {significant(part['rmse'])}"] if part["rmse"] is not None else []
        if r_squared := part["r_squared"]:
            fit.append(f"Bayesian R² is {significant(r_squared['median'], 2)}")
        fits += [f"For {name}, " * bool(name) + f"{'; '.join(fit)}{scope_of_figures(part)}."] * bool(fit)
    lines = [" ".join([score, *fits])]
    if loo["withheld"]:
        lines = [f"That is because {loo['withheld']}.", *fits]
        return Callout(False, "This fit has no leave-one-out elpd.", lines)
    if high := doubtful_rows(loo):
        lines.append(f"Pareto k is above {counts['limit']:.2g} there, so the elpd may be too high.")
        return Callout(False, f"The fit leans heavily on {counted(high, 'row')}.", lines)
    return Callout(True, "No single row has undue influence.", lines)


def _influential_rows(results: Results, support: DataSupport) -> CellTable:
    assert results.metrics
    model, k = results.fits[0].model, results.metrics.scores.pareto_k
    table = model.table.take(support.influential)
    every = [
        x for x in dict.fromkeys([*(each.name for each in model.outcomes), *model.columns]) if x in table
    ]
    columns = [table.columns[name].texts() for name in every[:_MOST_COLUMNS]]
    rows = [
        [str(number), decimals(own, 2), *(text or "" for text in texts)]
        for number, own, *texts in zip(
            table.row_names(slice(None)), k[support.influential], *columns, strict=True
        )
    ]
    notes = ["Rows are numbered as in the data, from 1."]
    if len(rows) < (results.metrics.scores.pareto_k > results.metrics.scores.k_limit).sum():
        notes.append(f"These are the {len(rows)} with the highest Pareto k.")
    notes += [f"These are {_MOST_COLUMNS} of the model's {len(every):,} columns."] * (
        len(every) > len(columns)
    )
    if leaning := [name for name, leans in support.leans.items() if leans == "moved"]:
        notes.append(f"Leaving out one of them would change {listing(leaning, most=40)}.")
    return long_table([["Row", "Pareto k", *every[:_MOST_COLUMNS]], *rows], note=" ".join(notes))


def _sensitivity(sensitivities: list[Document]) -> Callout:
    method = "The check makes the priors a little stronger and weaker, and sees what moves."
    if not (flagged := [each for each in sensitivities if each["verdict"]]):
        return Callout(True, "Nothing that was checked leans on the priors.", [method])
    by_cause: dict[str, list[str]] = {}
    for each in flagged:
        cause = f"{each['verdict']}, most of all from the prior on {each['most_sensitive_to']}"
        by_cause.setdefault(cause, []).append(each["name"])
    lines = [f"{', '.join(names)}: {cause}." for cause, names in by_cause.items()]
    return Callout(False, "Some results lean on the priors.", [*lines, method])
