"""A spec fitted afresh and held against its recorded results.json. Nothing is written."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bayescli.analysis.verification.records import Verdict
from bayescli.analysis.verification.verdict import verdict_on
from bayescli.errors import Place, UserError
from bayescli.outputs.document import FORMAT, results_document, upgraded
from bayescli.outputs.json_text import json_bytes
from bayescli.spec.records import Spec
from bayescli.workflow.analyse import analyse
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import prepare
from bayescli.workflow.stored.cache import RESULTS, fit_folder, record_of

Verified = tuple[Verdict, list[dict[str, Any]]]  # with the new fit's problems, as in results.json


def start_verify(spec: Spec, out: Path, pool: Pool) -> Callable[[], Verified]:
    folder = fit_folder(out, spec)
    folder.manifest()  # completes a run that was cut off
    path = folder.path / RESULTS
    recorded = _read_record(path, spec)
    # With the recorded imputations, only the sampler adds noise, and a smaller change can be seen.
    prepared = prepare(spec, imputation_seed=recorded["record"]["seed"])
    sample = prepared.start_fits(pool)

    def finish() -> Verified:
        results = analyse(prepared, sample())
        document = results_document(results, record_of(prepared), single_effects=recorded["format"] == 1)
        now = json.loads(json_bytes(document))
        try:
            return verdict_on(recorded, now, results), now["diagnostics"]["problems"]
        except (LookupError, TypeError, ValueError, AttributeError):
            verdict_on(now, now, results)  # If this fails too, the record is not to blame.
            raise _unusable(path, spec, "part of this record is missing or damaged") from None

    return finish


def _read_record(path: Path, spec: Spec) -> dict[str, Any]:
    try:
        recorded = json.loads(path.read_bytes())
    except OSError as error:
        raise _unusable(path, spec, f"there is no record to verify: {error.strerror}") from None
    except ValueError as error:
        raise _unusable(path, spec, f"this record is not valid JSON: {error}") from None
    match recorded:
        case {"format": int(found)} if found > FORMAT:
            problem = f"this record has format {found}, and this bayescli reads up to {FORMAT}"
            raise UserError(Place(str(path)), problem, "Verify it with the newer bayescli that wrote it.")
        case {"format": int(found), "record": {"seed": int()}} if found > 0:
            return upgraded(recorded)
    raise _unusable(path, spec, "this is not a results.json of bayescli's")


def _unusable(path: Path, spec: Spec, problem: str) -> UserError:
    return UserError(Place(str(path)), problem, f"Record the results with: bayescli fit {spec.path}")
