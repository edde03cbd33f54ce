"""The report's first screen: the author's words, the leading answers, and one verdict on them."""

from collections.abc import Mapping, Sequence

from bayescli.analysis.estimates.records import DataSupport, Estimate
from bayescli.analysis.results import Results
from bayescli.errors import counted
from bayescli.outputs.findings import (
    Document,
    is_probability,
    spread_over_grid,
    value_names,
    without_outcomes,
)
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.wording import in_words
from bayescli.outputs.report.answers import no_data_lines, typeset
from bayescli.outputs.report.page import Lead, PageBlock
from bayescli.outputs.report.trust import overall_verdict
from bayescli.outputs.results_table import conditions, figures_of, interval_name
from bayescli.outputs.worded import Worded

_MOST_ANSWERS = 3
_MOST_VALUES = 6
_MOST_CURVES = 2


def opening(
    results: Results, document: Document, support: DataSupport, pictures: Sequence[Picture]
) -> list[PageBlock]:
    names = leading_questions(document)
    leads = {name: _of_answer(Worded.of(name, document), results, support) for name in names}
    blocks: list[PageBlock] = list(leads.values())
    if not leads:
        names, blocks = _main_effects(results, pictures)
    verdict = overall_verdict(document, support, names)
    paragraphs = (results.spec.report.summary or "").split("\n\n")
    summary: list[PageBlock] = [" ".join(each.split()) for each in paragraphs if each.strip()]
    # Figures that must not be used are not left to be read first.
    if document["prior_only"] or document["diagnostics"]["problems"]:
        return [verdict, *summary, *blocks]
    return [*summary, *blocks, verdict]


def leading_questions(document: Document) -> list[str]:
    """Those that say so. Otherwise the first short ones that fit: contrasts, then single values, then any."""
    asked, sizes = document["asked"], {name: len(cells) for name, cells in document["questions"].items()}
    if stated := [name for name in asked if asked[name]["lead"]]:
        return stated
    chosen: list[str] = []
    for name in sorted(asked, key=lambda name: (asked[name]["null"] is None, sizes[name] > 1)):
        if len(chosen) < _MOST_ANSWERS and sum(sizes[each] for each in (*chosen, name)) <= _MOST_VALUES:
            chosen.append(name)
    return [name for name in asked if name in chosen]


def _of_answer(answer: Worded, results: Results, support: DataSupport) -> Lead:
    asked = answer.asked
    every = without_outcomes(answer.cells, [each.name for each in results.fits[0].model.outcomes])
    cells = spread_over_grid(asked, every, _MOST_VALUES, _MOST_VALUES - 1)[:_MOST_VALUES]
    names, shared = value_names(asked, cells, len(every), " = ")
    interval = interval_name(asked["interval"], asked["interval_kind"])
    values = []
    for name, cell in zip(names, cells, strict=True):
        varies = answer.has_intervals and cell["sd"] != 0
        detail = f"{interval} {typeset(' to '.join(answer.ends(cell)))}" if varies else ""
        is_mean = varies and answer.figure_name(cell) == "mean"
        values.append((name, typeset(answer.centre(cell)), "on average; " * is_mean + detail))
    notes = [f"With {shared}."] * bool(shared)
    notes += [f"These are {len(cells)} of its {counted(len(every), 'value')}."] * (len(cells) < len(every))
    notes += no_data_lines(Worded(answer.name, asked, cells), support.without_data)
    return Lead(answer.title, _unit(answer, results), values, " ".join(notes))


def _unit(answer: Worded, results: Results) -> str:
    own = next(each for each in results.answers if each.question.name.text == answer.name)
    if answer.is_bayes_factor:
        return "Bayes factor for an effect, against none"
    outcomes = results.fits[0].model.outcomes
    outcome = next((each for each in outcomes if each.name == own.outcome), outcomes[0])
    words = in_words(own, outcome, False, results.spec.questions)
    if is_probability(answer.asked):
        return "Probability" if answer.asked["title"] else words or f"Probability that {answer.asked['ask']}"
    if told := own.question.label or words or own.question.subtitle:
        return told
    if own.on_outcome_scale:
        return f"Probability of {outcome.subject}" if outcome.event else f"In units of {outcome.name}"
    return "" if answer.asked["title"] else answer.asked["ask"]


def _main_effects(results: Results, pictures: Sequence[Picture]) -> tuple[list[str], list[PageBlock]]:
    """The coefficients that can be read alone. A curve has none, so its picture's finding stands in."""
    estimates = [each for table in results.tables for each in table.estimates]
    effects = [each for each in estimates if each.effect]
    covered = tuple(f"effect-{name}-" for each in effects if each.effect for name in each.effect.columns)
    curves = [x for x in pictures if x.section == "effects" and not f"{x.name}-".startswith(covered)]
    findings: list[PageBlock] = [Lead(x.title, "", [], x.finding) for x in curves[:_MOST_CURVES] if x.finding]
    if findings and not effects:
        return [each.name for each in estimates], findings
    most = _MOST_VALUES - 2 * len(findings)
    every = sorted(effects, key=lambda each: not (each.effect and each.effect.of_mean)) or estimates
    by_unit: dict[str, list[Estimate]] = {}
    for each in every[:most]:
        by_unit.setdefault(_unit_of_effect(each), []).append(each)
    notes = {unit: conditions(own) for unit, own in by_unit.items()}
    if len(every) > most:
        notes[[*notes][-1]] += f" Estimates, below, has {len(every) - most:,} more."
    leads = _leads(results, by_unit, notes, "Effects" if effects else "Estimates")
    return [each.name for each in (estimates if findings else every[:most])], leads + findings


def _leads(
    results: Results, by_unit: Mapping[str, list[Estimate]], notes: Mapping[str, str], title: str
) -> list[PageBlock]:
    interval, leads = interval_name(results.spec.report.interval, results.spec.report.kind), list[PageBlock]()
    for unit, own in by_unit.items():
        values = []
        for each in own:
            centre, *ends = map(typeset, figures_of(each.as_ratio or each.value, bool(each.as_ratio)))
            name = each.effect.words if each.effect else each.name
            values.append((name, centre, f"{interval} {' to '.join(ends)}"))
        leads.append(Lead(own[0].ratio.name if own[0].ratio else title, unit, values, notes[unit].strip()))
    return leads


def _unit_of_effect(estimate: Estimate) -> str:
    if estimate.ratio:
        return f"Multiplies {estimate.ratio.of}"
    return f"Change in {estimate.effect.scale}" if estimate.effect else ""
