"""The report of a comparison: the verdict, whether to trust it, and the models."""

import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from bayescli.analysis.comparison.records import Candidate, Comparison
from bayescli.errors import counted, listing
from bayescli.language.values import Floats
from bayescli.outputs.comparison import (
    LEGEND,
    measure_table,
    method_sentence,
    pareto_lines,
    rests_on_a_row,
    table_cells,
    verdicts,
)
from bayescli.outputs.findings import Document, version_texts
from bayescli.outputs.plots.picture import Image, Picture
from bayescli.outputs.report.bayes_factors import evidence_part
from bayescli.outputs.report.mathematics import model_lines
from bayescli.outputs.report.page import (
    Bullets,
    Callout,
    CellTable,
    CodeBlock,
    Equations,
    Facts,
    Heading,
    PageBlock,
    Section,
    Shown,
    long_table,
    page,
)

_MOST_PROBLEMS, _TELLING_ROWS = 6, 5
_LEAD, _LEAD_NOTE = ("Highest", "elpd", "Lead"), "The lead is in elpd, over the model that scores lowest."
_MEASURES = (
    "RMSE, MAE and the Brier score are errors of the held-out means: lower is better. Coverage is the share "
    "of outcomes inside their intervals. An AUC of 0.5 is no better than chance, and 1 is perfect."
)


def comparison_report(
    comparison: Comparison, pictures: Sequence[Picture], image: Image, records: Mapping[str, Document]
) -> str:
    """`records` says what each model came from, under its name, in the order of the command."""

    def shown(section: str) -> list[PageBlock]:
        return [Shown(picture, image) for picture in pictures if picture.section == section]

    candidates, pareto = [each.candidate for each in comparison.standings], pareto_lines(comparison)
    trust: list[PageBlock] = [_sampling(comparison)]
    trust += [Callout(True, "Every row's leave-one-out score is reliable.", pareto)] * bool(pareto)
    trust += [Bullets(comparison.notes)] * bool(comparison.notes)
    first, *others = verdicts(comparison)
    is_fragile = any(map(rests_on_a_row, comparison.standings))
    verdict = Callout(not (comparison.failed or comparison.time_column or is_fragile), first, others)
    scores: list[PageBlock] = [verdict, *shown("verdict"), CellTable(table_cells(comparison), note=LEGEND)]
    measures, labels = measure_table(comparison)
    scores += [CellTable(measures, labels, _MEASURES, labels)] * bool(measures)
    sections = [
        Section("Verdict", scores),
        evidence_part(comparison.evidence),
        Section("What happened", [*shown("held out"), *_origins(comparison)]),
        Section("Can it be trusted?", trust),
        Section("Row by row", [*shown("sources"), _telling_rows(comparison)]),
        Section("Models", [block for each in candidates for block in _model(each, records[each.spec.name])]),
        Section("How to reproduce it", _reproduction(comparison, records)),
    ]
    opening: list[PageBlock] = [method_sentence(comparison)]
    outcomes = listing(list(comparison.outcomes), quote="")
    return page(
        f"Which model {'forecasts' if comparison.forecasts else 'predicts'} {outcomes} best?",
        opening,
        sections,
    )


def _origins(comparison: Comparison) -> list[PageBlock]:
    if not (own := comparison.forecasts):
        return []
    sums = np.array([np.bincount(own.origin, scores) for scores in _weighted_elpd(comparison)], dtype=float)
    rows = [[name, *cells] for name, cells in zip(own.origins, _leads(comparison, sums), strict=True)]
    return [long_table([["Origin", *_LEAD], *rows], 2, "The forecasts from each origin. " + _LEAD_NOTE)]


def _telling_rows(comparison: Comparison) -> CellTable:
    elpd = _weighted_elpd(comparison)
    chosen = np.argsort(-np.ptp(elpd, axis=0), kind="stable")[:_TELLING_ROWS]
    outcomes = zip(*(own.take(chosen).texts() for own in comparison.outcomes.values()), strict=True)
    each = zip(comparison.rows[chosen], outcomes, _leads(comparison, elpd[:, chosen]), strict=True)
    rows = [
        [comparison.row_name(row), ", ".join(text or "-" for text in texts), *cells]
        for row, texts, cells in each
    ]
    return CellTable(
        [["Row", "Outcome", *_LEAD], *rows], 3, "The rows on which the models differ most. " + _LEAD_NOTE
    )


def _weighted_elpd(comparison: Comparison) -> Floats:
    return np.array([comparison.weights * each.candidate.elpd for each in comparison.standings])


def _leads(comparison: Comparison, elpd: Floats) -> list[list[str]]:
    """`elpd` has a row for each model."""
    return [
        [comparison.standings[own.argmax()].name, f"{own.max():z,.1f}", f"{np.ptp(own):,.1f}"]
        for own in elpd.T
    ]


def _sampling(comparison: Comparison) -> Callout:
    lines = [
        f"{each.name}: {problem.finding} {problem.advice}"
        for each in comparison.standings
        for problem in each.candidate.problems[:_MOST_PROBLEMS]
    ]
    if lines:
        return Callout(False, "Sampling failed its checks. Do not rely on this comparison yet.", lines)
    return Callout(True, "Sampling passed its checks in every fit.")


def _model(candidate: Candidate, record: Document) -> list[PageBlock]:
    spec = candidate.spec
    facts = {"Data": f"{counted(len(candidate.model.table), 'row')} of {record['source']}"}
    facts |= (
        {"Filter": " and ".join(text.text for text in spec.dataset.filters)} if spec.dataset.filters else {}
    )
    facts |= {"Seed": str(record["seed"])} | {
        f"Hash of the {x}": record[x] for x in ("data", "spec", "program")
    }
    priors = [
        [x.parameter, x.prior, "; ".join(filter(None, ["default" if x.is_default else "stated", x.remark]))]
        for x in candidate.model.prior_lines
    ]
    return [
        Heading(f"{spec.name}: {spec.title}" if spec.title else spec.name),
        Equations(model_lines(candidate.model)),
        long_table([["Parameter", "Prior", "Notes"], *priors], labels=3),
        CodeBlock(spec.merged),
        Facts(facts),
    ]


def _reproduction(comparison: Comparison, records: Mapping[str, Document]) -> list[PageBlock]:
    files = {each.name: each.candidate.spec.path.name for each in comparison.standings}
    command = ["bayescli", "compare", *(files[name] for name in records), *comparison.method.arguments]
    command += ["--bayes-factor"] * bool(comparison.evidence)
    for option in ("seed", "engine"):
        if len(values := {str(record[option]) for record in records.values()}) == 1:
            command += [f"--{option}", *values]
    versions = (text for record in records.values() for text in version_texts(record))
    return [
        "Save each spec above where its paths lead to the data, and run:",
        CodeBlock(shlex.join(command)),
        Facts({"Versions": ", ".join(dict.fromkeys(versions))}),
    ]
