"""The report of one fit: the answers, whether to trust them, and how they were made."""

import shlex
from collections.abc import Mapping, Sequence

from bayescli.analysis.results import Results
from bayescli.errors import counted
from bayescli.outputs.document import Document
from bayescli.outputs.findings import by_column, rows_dropped, version_texts
from bayescli.outputs.plots.picture import Picture, heading_from
from bayescli.outputs.report.answers import answer_blocks, parameter_table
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
from bayescli.outputs.report.trust import verdicts

_MOST_PRIORS = 60
_PROGRAM = "As it was run, and as in model.stan."
_SHORTENED = (
    "An address can hold a secret, so only its host and file name are shown. "
    "Put the whole address back, or put the file in a folder and set BAYESCLI_DATA to it."
)
_PRIOR_ONLY = "Everything here comes from the priors alone: the outcome's values were not fitted."


def fit_report(results: Results, pictures: Sequence[Picture], document: Document) -> str:
    """`document` is results.json, so that the two never disagree."""
    shown = {picture.name: Shown(picture, results.spec.report.image) for picture in pictures}

    def pictures_of(section: str) -> list[PageBlock]:
        return [each for each in shown.values() if each.picture.section == section]

    checks, answers = verdicts(document), answer_blocks(document, shown)
    effects = Section("Effects", pictures_of("effects"))
    estimates = Section("Estimates", [parameter_table(document), *pictures_of("parameters")])
    trust = Section("Can it be trusted?", [*checks, *pictures_of("checks")])
    # With no question asked, the effects and estimates are the answers.
    findings = (
        [Section("Answers", answers), trust, effects, estimates] if answers else [effects, estimates, trust]
    )
    sections = [
        *findings,
        Section("Model", _model(results, document)),
        Section("Data", [*_rows(results, document), *pictures_of("data")]),
        Section("Stan program", [_PROGRAM, CodeBlock(results.fits[0].program.code)]),
        Section("How to reproduce it", _reproduction(results, document)),
    ]
    return page(
        results.spec.title or heading_from(results.spec.name), _opening(document, checks[0]), sections
    )


def _opening(document: Document, sampling: Callout) -> list[PageBlock]:
    formulas = "; ".join(" ".join(formula.split()) for formula in document["formula"])
    blocks: list[PageBlock] = [
        f"{formulas} · {document['family']} family · {counted(document['rows']['used'], 'row')}"
    ]
    blocks += [Callout(False, _PRIOR_ONLY)] * document["prior_only"]
    return blocks + [Callout(False, sampling.headline)] * (not sampling.passed)


def _model(results: Results, document: Document) -> list[PageBlock]:
    priors = document["priors"]
    rows = [
        [
            p["parameter"],
            p["prior"],
            "; ".join(filter(None, ["default" if p["is_default"] else "stated", p["remark"]])),
        ]
        for p in priors[:_MOST_PRIORS]
    ]
    rest = f"results.json has the other {len(priors) - len(rows):,}." * (len(priors) > len(rows))
    return [
        Equations(model_lines(results.fits[0].model)),
        f"With each parameter at its {'prior' if document['prior_only'] else 'posterior'} mean:",
        CodeBlock("\n".join(document["equation"])),
        Heading("Priors"),
        CellTable([["Parameter", "Prior", "Notes"], *rows], labels=3, note=rest),
    ]


def _rows(results: Results, document: Document) -> list[PageBlock]:
    rows = document["rows"]
    dropped = rows_dropped(rows)
    facts = {"Source": results.dataset.table.name, "Rows read": f"{rows['read']:,}"}
    if rows["filtered_out"]:
        facts["Filtered out"] = f"{rows['filtered_out']:,}"
    facts["Dropped for missing values"] = f"{dropped:,}{_in_brackets(rows['missing'])}"
    facts["Rows used"] = f"{rows['used']:,}"
    if rows["imputations"]:
        facts["Imputations"] = f"{rows['imputations']}, fitted one by one and pooled"
    if rows["imputed"]:
        facts["Values imputed"] = f"{sum(rows['imputed'].values()):,}{_in_brackets(rows['imputed'])}"
    return [Facts(facts), *([Bullets(document["notes"])] if document["notes"] else [])]


def _in_brackets(counts: Mapping[str, int]) -> str:
    return f" ({by_column(counts)})" if counts else ""


def _reproduction(results: Results, document: Document) -> list[PageBlock]:
    record, spec, attempt = document["record"], results.spec, document["diagnostics"]["attempts"][-1]
    command = ["bayescli", "fit", spec.path.name, "--seed", str(record["seed"]), "--engine", record["engine"]]
    facts = {
        "Chains": f"{record['chains']} of {record['draws']:,} draws, after {attempt['warmup']:,} of warm-up",
        "Sampler": ", ".join(f"{name} {attempt[name]}" for name in ("adapt_delta", "max_treedepth", "thin")),
        "Versions": ", ".join(version_texts(record)),
        **{
            f"Hash of the {name}": record[name]
            for name in ("data", "newdata", "imputations", "spec", "program")
            if record.get(name)
        },
    }
    return [
        f"Save this spec as {spec.path.name}, where its paths lead to the data:",
        CodeBlock(spec.merged),
        *[_SHORTENED] * ("url: " in spec.merged),
        "Then run:",
        CodeBlock(shlex.join(command + ["--prior-only"] * document["prior_only"])),
        Facts(facts),
    ]
