"""A fit whose draws.nc has format 1, which says neither what spec it belongs to nor what was imputed.

The results.json beside it gives the formulas, family, stated priors and settings. That the rows are the same
shows in its hashes, or else in its likelihood, which any change to a row, a term or an imputation would move.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import combinations, islice
from pathlib import Path
from typing import Any

import numpy as np

from bayescli import limits
from bayescli.dataset.loading import Dataset, fingerprint_of
from bayescli.dataset.table import Table
from bayescli.model.fitted import Attempt, Convergence, Fitted, Problem
from bayescli.model.formulas import read_formulas
from bayescli.model.model import Model
from bayescli.model.outcome.distribution import Distribution
from bayescli.outputs.draws_file import opened
from bayescli.randomness import stream
from bayescli.slicing import line_blocks
from bayescli.spec.records import Spec
from bayescli.terms.catalog.smooth import SmoothTerm
from bayescli.terms.smooth_bases import ThinPlate
from bayescli.workflow.prepare import Prepared, prepare
from bayescli.workflow.stored.folder import Folder, digest
from bayescli.workflow.stored.standalone import Sampled

_SETTINGS = ("seed", "chains", "draws", "warmup", "adapt_delta", "max_treedepth", "engine")
_MOST_EARLIER_SPECS = 4096
_BLOCK_VALUES = 2**18


def open_format_1(
    spec: Spec, dataset: Dataset, folder: Folder, prior_only: bool
) -> tuple[Prepared, tuple[Fitted, ...]] | None:
    """None unless the fit is this spec's."""
    manifest = folder.manifest()
    text = folder.read("results.json", manifest)
    if not (text and folder.holds("draws.nc", manifest)) or (results := json.loads(text))["format"] != 1:
        return None
    record, formulas = results["record"], [formula.text for formula in spec.formulas]
    if any(record[name] != getattr(spec.sampling, name) for name in _SETTINGS):
        return None
    if [text.split() for text in results["formula"]] != [text.split() for text in formulas]:
        return None
    if record["imputations"]:
        if not (tables := _matched_again(spec, dataset)):
            return None
        dataset = replace(dataset, imputed=tables, original=dataset.table)
    prepared = prepare(spec, prior_only, dataset)
    if prepared.imputes or not _same_model(results, prepared):
        return None
    first = _with_knots_at_the_data(prepared.models[0])
    fits = _read_fits(folder.path / "draws.nc", [first.on(each.table) for each in prepared.models])
    is_same = _same_hashes(results, prepared) or _same_likelihood(results, prepared, fits)
    return (prepared, fits) if is_same else None


def _with_knots_at_the_data(model: Model) -> Model:
    """The draws of a smooth are the weights of the basis that it had then."""
    scope, terms = model.scope(model.table), list(model.other_terms)
    for place, term in enumerate(terms):
        if isinstance(term, SmoothTerm):
            curve, x = term.curve, term.curve.standardised(scope)
            basis = ThinPlate.at_points(x, curve.size + 2)
            weights = curve.by.multiplier(scope) if curve.by else np.ones(len(x))
            terms[place] = replace(term, curve=replace(curve, basis=basis.decorrelated(x, weights)))
    return replace(model, other_terms=tuple(terms))


def _read_fits(path: Path, models: Sequence[Model]) -> tuple[Fitted, ...]:
    with opened(path) as file:
        entries, numbers = json.loads(file.index(limits.SAVED_RECORD_BYTES))["fits"], file.numbers()
        parts = zip(entries, models, file.blocks(models[0], len(models))[0], strict=True)
    return tuple(_sampled(entry, numbers).fitted(model, blocks) for entry, model, blocks in parts)


def _sampled(entry: Mapping[str, Any], numbers: np.ndarray) -> Sampled:
    def arrays(part: str) -> dict[str, Any]:
        return {
            name: numbers[start:end].reshape(shape).astype(kind)
            for name, (start, end, shape, kind) in entry[part].items()
        }

    attempts = tuple(
        Attempt(**{**attempt, "problems": tuple(Problem(**problem) for problem in attempt["problems"])})
        for attempt in entry["attempts"]
    )
    convergence = Convergence(**arrays("convergence"))
    return Sampled(attempts, convergence, arrays("log_priors"), arrays("sampler"), entry["code"])


def _matched_again(spec: Spec, dataset: Dataset) -> tuple[Table, ...]:
    """Raw columns were imputed, and the derived ones followed."""
    from bayescli.imputation.gaps import factor_columns
    from bayescli.imputation.matching import matched

    table, missing = dataset.table, dataset.spec.missing
    formulas = read_formulas(spec, table, dataset.bookkeeping)
    wanted = [*formulas.required_columns(table), *(column.text for column in missing.using)]
    sources = list(dict.fromkeys(source for name in wanted for source in dataset.sources_of(name)))
    values = [table.column(name, dataset.spec.place) for name in sources]
    if missing.policy != "impute" or any(v.missing.all() or np.isinf(v.numbers).any() for v in values):
        return ()
    factors = {n: table.columns[n].as_labels() for n in factor_columns(formulas, ["factor"]) if n in sources}
    rng, tables = stream(spec.sampling.seed, "imputation"), []
    for each in matched(table.with_columns(factors), sources, missing.imputations, rng):
        changed = {name: each.columns[name] for name in sources if table.columns[name].missing.any()}
        for name in factors.keys() & changed.keys():
            # Back from a label to the value of a row that has it.
            codes, rows = np.unique(factors[name].codes, return_index=True)
            changed[name] = table.columns[name].take(rows[np.searchsorted(codes, changed[name].codes)])
        tables.append(dataset.rederive(table, changed))
    return tuple(tables)


def _same_model(results: Mapping[str, Any], prepared: Prepared) -> bool:
    model, rows = prepared.model, results["rows"]
    return (
        (results["family"], results["prior_only"]) == (model.outcome.family.name, model.prior_only)
        and list(results["parameters"]) == model.names
        and _stated(results["priors"]) == _stated(map(asdict, model.prior_lines))
        and (rows["used"], rows["imputations"] or 1) == (len(model.table), len(prepared.models))
    )


def _stated(lines: Iterable[Mapping[str, Any]]) -> list[tuple[str, str, list[str]]]:
    return sorted(
        (line["parameter"], line["prior"], re.findall(r"(?:above|below) [^ ,]+", line["remark"]))
        for line in lines
        if not line["is_default"]
    )


def _same_hashes(results: Mapping[str, Any], prepared: Prepared) -> bool:
    record, earlier = results["record"], _earlier_specs(prepared.spec.merged, results["asked"])
    return (
        record["data"] == prepared.dataset.fingerprint
        and record["imputations"] in (None, fingerprint_of([model.table for model in prepared.models]))
        and any(digest(text.encode()) == record["spec"] for text in earlier)
    )


def _earlier_specs(merged: str, asked: Iterable[str]) -> Iterator[str]:
    """The spec as it may have been before questions, tables of newdata and plots were added to it."""
    sections = [re.split(r"(?m)^(?=  [^ -])", text) for text in re.split(r"(?m)^(?=[^ \n-])", merged)]
    names = tuple(f"  {quote}{name}{quote}:" for name in asked for quote in ("", "'", '"'))
    new = {
        (number, entry)
        for number, (head, *entries) in enumerate(sections)
        for entry in entries
        if head == "questions:\n" and not entry.startswith(names)
    }
    optional = [
        (number, entry)
        for number, (head, *entries) in enumerate(sections)
        for entry in entries
        if head in ("newdata:\n", "plots:\n")
    ]
    choices = (
        new.union(some) for count in range(len(optional) + 1) for some in combinations(optional, count)
    )
    for added in islice(choices, _MOST_EARLIER_SPECS):
        text = ""
        for number, (head, *entries) in enumerate(sections):
            kept = [entry for entry in entries if (number, entry) not in added]
            text += "".join([head, *kept]) if kept or not entries else ""
        yield text


def _same_likelihood(results: Mapping[str, Any], prepared: Prepared, fits: Sequence[Fitted]) -> bool:
    """The elpd and p_loo add up to the sum over rows of the log of their mean likelihood."""
    loo, scored = results["loo"], slice(None) if prepared.scored is None else prepared.scored
    if not loo or None in (loo["elpd"], loo["p_loo"]):
        return False
    found = np.mean([_log_mean_likelihood(fit)[scored].sum() for fit in fits])
    return math.isclose(found, loo["elpd"] + loo["p_loo"], rel_tol=1e-11, abs_tol=1e-9)


@np.errstate(all="ignore")
def _log_mean_likelihood(fit: Fitted) -> np.ndarray:
    """Of each row, with weights and Jacobians as format 1 counted them."""
    model, outcome, parts = fit.model, fit.model.outcome, []
    for block in line_blocks(len(model.rows), fit.posterior.draws, _BLOCK_VALUES):
        rows = model.rows.take(block)
        observed, values = rows.observed, model.values_on(rows, fit.posterior.blocks)
        jacobian = outcome.transform.log_jacobian(observed.y)
        total = Distribution(outcome.family, observed, values).log_likelihood()
        total = total + np.where(outcome.is_density(observed) & np.isfinite(jacobian), jacobian, 0)
        total = np.where(observed.row_weights > 0, total * observed.row_weights, 0)
        highest = total.max(axis=0)
        parts.append(highest + np.log(np.exp(total - highest).mean(axis=0)))
    return np.concatenate(parts)
