"""The report of one fit: the answers, whether to trust them, and how they were made."""

import re
import shlex
from collections.abc import Mapping, Sequence

from bayescli import limits
from bayescli.analysis.estimates.records import DataSupport
from bayescli.analysis.results import Results
from bayescli.errors import counted, listing
from bayescli.outputs.document import Document
from bayescli.outputs.findings import by_column, family_names, filter_text, rows_dropped, version_texts
from bayescli.outputs.plots.picture import Picture, heading_from
from bayescli.outputs.report.answers import answer_blocks
from bayescli.outputs.report.mathematics import model_lines
from bayescli.outputs.report.opening import opening
from bayescli.outputs.report.page import (
    Bullets,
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
from bayescli.outputs.report.trust import trust_blocks
from bayescli.outputs.results_table import written_tables

_SHORTENED = (
    "An address can hold a secret, so only its host and file name are shown. "
    "Put the whole address back, or put the file in a folder and set BAYESCLI_DATA to it."
)
_IN_MEMORY = (
    "A name such as <data> stands for a table that was given in Python. "
    "Save it with to_parquet(), and put that file's path in its place."
)


def fit_report(results: Results, pictures: Sequence[Picture], document: Document) -> str:
    """`document` is results.json, so that the two never disagree."""
    shown = {picture.name: Shown(picture, results.spec.report.image) for picture in pictures}

    def pictures_of(section: str) -> list[PageBlock]:
        return [each for each in shown.values() if each.picture.section == section]

    assert results.support
    support = results.support()
    answers = answer_blocks(
        document, shown, support.without_data, [each.name for each in results.fits[0].model.outcomes]
    )
    effects = Section("Effects", pictures_of("effects"))
    estimates = Section("Estimates", [*_results_tables(results, document), *pictures_of("parameters")])
    trust = Section("Can it be trusted?", [*trust_blocks(results, document, support), *pictures_of("checks")])
    # With no question asked, the effects and estimates are the answers.
    findings = (
        [Section("Answers", answers), trust, effects, estimates] if answers else [effects, estimates, trust]
    )
    sections = [
        *findings,
        Section("Model", _model(results, document)),
        Section("Data", [*_rows(results, document, support), *pictures_of("data")]),
        Section("Stan program", ["As it was run.", CodeBlock(results.fits[0].program.code)]),
        Section("How to reproduce it", _reproduction(results, document)),
    ]
    title = results.spec.title or heading_from(results.spec.name)
    return page(title, opening(results, document, support, pictures), sections)


def _results_tables(results: Results, document: Document) -> list[PageBlock]:
    blocks: list[PageBlock] = []
    for table in written_tables(results, document):
        blocks += [
            *[Heading(table.title)] * bool(table.title),
            long_table(table.rows, note=" ".join(table.notes)),
        ]
    return blocks


def _model(results: Results, document: Document) -> list[PageBlock]:
    priors, names = document["priors"], family_names(document)
    notes = ("; ".join(filter(None, [("stated", "default")[p["is_default"]], p["remark"]])) for p in priors)
    rows = [[p["parameter"], p["prior"], note] for p, note in zip(priors, notes, strict=True)]
    formulas = "; ".join(" ".join(formula.split()) for formula in document["formula"])
    families = f"{', '.join(names)} {'families' if len(names) > 1 else 'family'}"
    return [
        f"{formulas} · {families} · {counted(document['rows']['used'], 'row')}",
        Equations(model_lines(results.fits[0].model)),
        f"With each parameter at its {'prior' if document['prior_only'] else 'posterior'} mean:",
        CodeBlock("\n".join(document["equation"])),
        Heading("Priors"),
        long_table([["Parameter", "Prior", "Notes"], *rows], labels=3),
    ]


def _rows(results: Results, document: Document, support: DataSupport) -> list[PageBlock]:
    rows = document["rows"]
    dropped = rows_dropped(rows)
    facts = {"Source": results.dataset.table.name, "Rows read": f"{rows['read']:,}"}
    if kept := filter_text(rows):
        facts["Filter"] = kept
    if kept or rows["filtered_out"]:
        facts["Filtered out"] = f"{rows['filtered_out']:,}"
    facts["Dropped for missing values"] = f"{dropped:,}{_in_brackets(rows['missing'])}"
    facts["Rows used"] = f"{rows['used']:,}"
    if rows["imputations"]:
        facts["Imputations"] = f"{rows['imputations']}, fitted one by one and pooled"
    if rows["imputed"]:
        facts["Values imputed"] = f"{sum(rows['imputed'].values()):,}{_in_brackets(rows['imputed'])}"
    for name, labels in support.without_data.items():
        facts[f"No data for {name}"] = listing(labels, quote="", most=limits.REPORT_ROWS)
    return [Facts(facts), *([Bullets(document["notes"])] if document["notes"] else [])]


def _in_brackets(counts: Mapping[str, int]) -> str:
    return f" ({by_column(counts)})" if counts else ""


def _reproduction(results: Results, document: Document) -> list[PageBlock]:
    record, spec, attempt = document["record"], results.spec, document["diagnostics"]["attempts"][-1]
    file = f"{spec.called}.yaml" if spec.called else spec.path.name
    command = ["bayescli", "fit", file, "--seed", str(record["seed"]), "--engine", record["engine"]]
    settings = [
        f"{name} {attempt[name]}" for name in ("adapt_delta", "max_treedepth", "thin") if attempt[name]
    ]
    facts = {
        "Chains": f"{record['chains']} of {record['draws']:,} draws, after {attempt['warmup']:,} of warm-up",
        "Sampler": ", ".join([attempt["method"], *settings]),
        "Versions": ", ".join(version_texts(record)),
    }
    hashed = ("data", "newdata", "imputations", "spec", "program")
    facts |= {f"Hash of the {name}": record[name] for name in hashed if record.get(name)}
    return [
        f"Save this spec as {file}, where its paths lead to the data:",
        CodeBlock(spec.merged),
        *[_SHORTENED] * ("url: " in spec.merged),
        *[_IN_MEMORY] * bool(re.search(r"<(data|table \d+)>", spec.merged)),
        "Then run:",
        CodeBlock(shlex.join(command + ["--prior-only"] * document["prior_only"])),
        Facts(facts),
    ]
