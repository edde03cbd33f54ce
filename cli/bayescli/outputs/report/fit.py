"""The report of one fit: the answers, whether to trust them, and how they were made."""

import shlex
from collections.abc import Mapping, Sequence

from bayescli.analysis.results import Results
from bayescli.errors import counted
from bayescli.outputs.document import Document
from bayescli.outputs.findings import (
    by_column,
    doubtful_rows,
    family_names,
    first_flagged,
    outcome_parts,
    rows_dropped,
    version_texts,
)
from bayescli.outputs.numbers import decimals, significant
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
from bayescli.outputs.terminal import misfit_lines, problem_lines

_MOST_PRIORS = 60
_PROGRAM = "As it was run, and as in model.stan."
_SHORTENED = (
    "An address can hold a secret, so only its host and file name are shown. "
    "Put the whole address back, or put the file in a folder and set BAYESCLI_DATA to it."
)
_PRIOR_ONLY = "Everything here comes from the priors alone: the {} values were not fitted."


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
    names, whose = family_names(document), "outcomes'" if "outcomes" in document else "outcome's"
    families = f"{', '.join(names)} {'families' if len(names) > 1 else 'family'}"
    blocks: list[PageBlock] = [f"{formulas} · {families} · {counted(document['rows']['used'], 'row')}"]
    blocks += [Callout(False, _PRIOR_ONLY.format(whose))] * document["prior_only"]
    return blocks + [Callout(False, sampling.headline)] * (not sampling.passed)


def _model(results: Results, document: Document) -> list[PageBlock]:
    priors = document["priors"]
    notes = ("; ".join(filter(None, [("stated", "default")[p["is_default"]], p["remark"]])) for p in priors)
    rows = [[p["parameter"], p["prior"], note] for p, note in zip(priors[:_MOST_PRIORS], notes, strict=False)]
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
    }
    hashed = ("data", "newdata", "imputations", "spec", "program")
    facts |= {f"Hash of the {name}": record[name] for name in hashed if record.get(name)}
    return [
        f"Save this spec as {spec.path.name}, where its paths lead to the data:",
        CodeBlock(spec.merged),
        *[_SHORTENED] * ("url: " in spec.merged),
        "Then run:",
        CodeBlock(shlex.join(command + ["--prior-only"] * document["prior_only"])),
        Facts(facts),
    ]


def verdicts(document: Document) -> list[Callout]:
    found = [_sampling(document["diagnostics"])]
    if document["loo"]:
        found.append(_prediction(document))
        if misfit := misfit_lines(document):
            found.append(Callout(False, "The model fits these rows worse than their plain average.", misfit))
    return found + ([_sensitivity(document["sensitivity"])] if document["sensitivity"] else [])


def _sampling(found: Document) -> Callout:
    retries = len(found["attempts"]) - 1
    figures = (
        f"{found['draws']:,} draws in {counted(found['chains'], 'chain')}"
        f"{f', at attempt {retries + 1}' * bool(retries)}; {counted(found['divergences'], 'divergence')}. "
        f"R-hat is at most {found['max_rhat']:.3f}, and the effective sample size at least "
        f"{found['min_ess_bulk']:,.0f} (bulk) and {found['min_ess_tail']:,.0f} (tail)."
    )
    if found["problems"]:
        headline = "Sampling failed its checks, so these answers cannot be relied on."
        return Callout(False, headline, [figures, *problem_lines(found["problems"])])
    return Callout(True, "Sampling passed its checks.", [figures])


def _prediction(document: Document) -> Callout:
    loo, counts = document["loo"], document["loo"]["pareto_k"]
    elpd, se, p_loo = (decimals(loo[name], 1).replace("-", "−") for name in ("elpd", "se", "p_loo"))
    together = ", of a row's outcomes together," * ("outcomes" in document)
    score, fits = f"Leave-one-out elpd{together} is {elpd} (se {se}), with {p_loo} effective parameters.", []
    for name, part in outcome_parts(document).items():
        fit = [f"RMSE is {significant(part['rmse'])}"] if part["rmse"] is not None else []
        if r_squared := part["r_squared"]:
            fit.append(f"Bayesian R² is {significant(r_squared['median'], 2)}")
        fits += [f"For {name}, " * bool(name) + f"{'; '.join(fit)}."] * bool(fit)
    lines = [" ".join([score, *fits])]
    if loo["withheld"]:
        lines = [f"That is because {loo['withheld']}.", *fits]
        return Callout(False, "This fit has no leave-one-out elpd.", lines)
    if high := doubtful_rows(loo):
        lines.append(
            f"Pareto k is above {counts['limit']:.2g} there (see fitted.csv), so the elpd may be too high."
        )
        return Callout(False, f"The fit leans heavily on {counted(high, 'row')}.", lines)
    return Callout(True, "No single row has undue influence.", lines)


def _sensitivity(sensitivities: list[Document]) -> Callout:
    method = "The check makes the priors a little stronger and weaker, and sees what moves."
    if not (flagged := [each for each in sensitivities if each["verdict"]]):
        return Callout(True, "Nothing that was checked leans on the priors.", [method])
    lines = [
        f"{x['name']}: {x['verdict']}, most of all from the prior on {x['most_sensitive_to']}."
        for x in flagged
    ]
    return Callout(False, "Some results lean on the priors.", [*first_flagged(lines), method])
