"""The report of a comparison: the verdict, whether to trust it, and the models."""

import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from bayescli.analysis.comparison.records import Candidate, Comparison
from bayescli.errors import counted, listing
from bayescli.outputs.comparison import (
    LEGEND,
    measure_table,
    method_sentence,
    pareto_lines,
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
    page,
)

_MOST_PROBLEMS, _TELLING_ROWS = 6, 5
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
    verdict = Callout(not (comparison.failed or comparison.time_column), first, others)
    scores: list[PageBlock] = [verdict, *shown("verdict"), CellTable(table_cells(comparison), note=LEGEND)]
    measures, labels = measure_table(comparison)
    scores += [CellTable(measures, labels, _MEASURES)] * bool(measures)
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
    sums = [
        np.bincount(own.origin, comparison.weights * each.candidate.elpd) for each in comparison.standings
    ]
    rows = [
        [name, f"{count:,}", *(f"{elpd:z,.1f}" for elpd in scores)]
        for name, count, *scores in zip(own.origins, np.bincount(own.origin), *sums, strict=True)
    ]
    headings = [f"Last {comparison.method.column} fitted", "Rows", *(x.name for x in comparison.standings)]
    return [CellTable([headings, *rows], note="Each model's elpd, from each origin.")]


def _telling_rows(comparison: Comparison) -> CellTable:
    elpd = np.array([comparison.weights * each.candidate.elpd for each in comparison.standings])
    chosen = np.argsort(-np.ptp(elpd, axis=0), kind="stable")[:_TELLING_ROWS]
    outcomes = [[text or "" for text in own.take(chosen).texts()] for own in comparison.outcomes.values()]
    scores = [[f"{x:z,.2f}" for x in own[chosen]] for own in elpd]
    rows = zip(map(str, comparison.rows[chosen]), *outcomes, *scores, strict=True)
    headings = ["Row", *comparison.outcomes, *(each.name for each in comparison.standings)]
    return CellTable([headings, *rows], note="Each model's elpd, in the rows on which they differ most.")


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
        CellTable([["Parameter", "Prior", "Notes"], *priors], labels=3),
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
