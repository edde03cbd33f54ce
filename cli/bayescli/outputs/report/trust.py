"""Whether to trust the answers: sampling, prediction and sensitivity, each as a verdict."""

from bayescli.errors import counted
from bayescli.outputs.document import Document
from bayescli.outputs.findings import doubtful_rows, first_flagged
from bayescli.outputs.numbers import decimals, significant
from bayescli.outputs.report.page import Callout
from bayescli.outputs.terminal import misfit_lines, problem_lines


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
    lines = [f"Leave-one-out elpd is {elpd} (se {se}), with {p_loo} effective parameters."]
    fit = [f"RMSE is {significant(document['rmse'])}"] if document["rmse"] is not None else []
    fit += (
        [f"Bayesian R² is {significant(document['r_squared']['median'], 2)}"] if document["r_squared"] else []
    )
    lines[0] += f" {'; '.join(fit)}." * bool(fit)
    if loo["withheld"]:
        lines = [f"That is because {loo['withheld']}.", *[f"{'; '.join(fit)}."] * bool(fit)]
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
