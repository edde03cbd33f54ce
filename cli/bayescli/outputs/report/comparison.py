"""The report of a comparison: the verdict, whether to trust it, and the models."""

import shlex
from collections.abc import Mapping, Sequence

from bayescli.analysis.comparison.records import Candidate, Comparison
from bayescli.errors import listing
from bayescli.outputs.comparison import LEGEND, method_sentence, pareto_lines, table_cells, verdicts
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

_MOST_PROBLEMS = 6


def comparison_report(
    comparison: Comparison, pictures: Sequence[Picture], image: Image, records: Mapping[str, Document]
) -> str:
    """`records` says what each model came from, under its name, in the order of the command."""
    first, *sources = (Shown(picture, image) for picture in pictures)
    sampling, candidates = _sampling(comparison), [each.candidate for each in comparison.standings]
    pareto = pareto_lines(comparison)
    trust: list[PageBlock] = [sampling]
    trust += [Callout(True, "Every row's leave-one-out score is reliable.", pareto)] * bool(pareto)
    trust += [Bullets(comparison.notes)] * bool(comparison.notes)
    sections = [
        Section("Verdict", [*verdicts(comparison), first, CellTable(table_cells(comparison), note=LEGEND)]),
        evidence_part(comparison.evidence),
        Section("Can it be trusted?", trust),
        Section("Row by row", sources),
        Section("Models", [block for each in candidates for block in _model(each, records[each.spec.name])]),
        Section("How to reproduce it", _reproduction(comparison, records)),
    ]
    opening: list[PageBlock] = [method_sentence(comparison)]
    opening += [Callout(False, sampling.headline)] * (not sampling.passed)
    outcomes = listing(list(comparison.outcomes), quote="")
    return page(f"Which model predicts {outcomes} best?", opening, sections)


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
    facts = {"Seed": str(record["seed"])} | {
        f"Hash of the {x}": record[x] for x in ("data", "spec", "program")
    }
    return [
        Heading(f"{spec.name}: {spec.title}" if spec.title else spec.name),
        Equations(model_lines(candidate.model)),
        CodeBlock(spec.merged),
        Facts(facts),
    ]


def _reproduction(comparison: Comparison, records: Mapping[str, Document]) -> list[PageBlock]:
    files = {each.name: each.candidate.spec.path.name for each in comparison.standings}
    command = ["bayescli", "compare", *(files[name] for name in records), "--cv", str(comparison.method)]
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
