"""The files of a fit's output folder."""

from collections.abc import Mapping
from typing import Any

from bayescli.analysis.results import Results
from bayescli.outputs.document import results_document
from bayescli.outputs.json_text import results_bytes
from bayescli.outputs.saved_fit import Provenance
from bayescli.outputs.tables import fitted_csv, quantiles_csv, questions_csv, summary_csv
from bayescli.workflow.cache import DRAWS
from bayescli.workflow.pictures import picture_files

RESULTS, REPORT = "results.json", "report.html"


def output_files(
    results: Results, record: Mapping[str, Any], provenance: Provenance, plots: bool
) -> dict[str, bytes]:
    from bayescli.outputs.draws_file import draws_file

    program = results.fits[0].program
    files = {
        "summary.csv": summary_csv(results),
        "questions.csv": questions_csv(results.answers),
        "quantiles.csv": quantiles_csv(results),
        "model.stan": program.code.encode(),
        "data.json": program.json(),
        DRAWS: draws_file(results.fits, provenance),
    }
    if results.agreement:
        files["fitted.csv"] = fitted_csv(results.fits[0].model, results.agreement)
    document = results_document(results, record)
    if plots:
        files |= _pictures_and_report(results, document)
    return files | {RESULTS: results_bytes(document)}


def _pictures_and_report(results: Results, document: dict[str, Any]) -> dict[str, bytes]:
    from bayescli.outputs.plots.gallery import fit_pictures
    from bayescli.outputs.report import fit_report

    pictures = list(fit_pictures(results))
    files = picture_files(pictures, results.spec.report.image)
    return files | {REPORT: fit_report(results, pictures, document).encode(errors="replace")}
