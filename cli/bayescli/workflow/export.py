"""A spec's model as files that any Stan can run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bayescli.errors import Place, UserError
from bayescli.fitting.refusals import refuse_unfittable
from bayescli.immutable import immutable
from bayescli.model.export import exported
from bayescli.model.model import Model
from bayescli.model.resolution import approximate_terms
from bayescli.outputs.csv_table import csv_bytes
from bayescli.spec.records import Spec
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import Prepared, prepare
from bayescli.workflow.stored import cache
from bayescli.workflow.stored.folder import Folder

_REMEDY = "Move it away, or export to another folder."
_FROM_STARTS = "Give Stan inits.json: from random starts, such a model may fail or settle on a minor mode."


@immutable
class ExportedFiles:
    """`needs_inits` says that Stan's random starts are not to be trusted."""

    names: tuple[str, ...]
    needs_inits: bool
    notes: tuple[str, ...]


def export_spec(spec: Spec, path: Path, out: Path, pool: Pool, prior_only: bool = False) -> ExportedFiles:
    """`out` is where a fit may have been saved."""
    folder = Folder(path, [spec.path])
    _check(folder)
    prepared = prepare(spec, prior_only)
    refuse_unfittable(prepared.model)
    models = _as_fitted(prepared, out, pool)
    first, files = exported(models[0]), {}
    for number, model in enumerate(models, 1):
        program, ending = (
            exported(model).program if number > 1 else first.program,
            f"_{number}" * (number > 1),
        )
        if number == 1 or program.code != first.program.code:
            files[f"model{ending}.stan"] = program.code.encode()
        files[f"data{ending}.json"] = program.json() + b"\n"
    files["inits.json"] = replace(first.program, data=first.program.start).json() + b"\n"
    files["parameters.csv"] = csv_bytes(
        [("parameter", list(first.elements)), ("stan", list(first.elements.values()))]
    )
    _refuse_edited(folder, list(files))
    folder.publish(files, {"export": True})
    families = [outcome.family for outcome in prepared.model.outcomes]
    needs_inits = bool(prepared.model.nonlinear) or any(f.multimodal or f.link_overreaches for f in families)
    notes = [_FROM_STARTS] * needs_inits
    if len(models) > 1:
        notes.append(
            f"There is a data file for each of {len(models)} imputations. Sample each, and pool the draws."
        )
    return ExportedFiles(tuple(files), needs_inits, tuple(notes))


def _as_fitted(prepared: Prepared, out: Path, pool: Pool) -> Sequence[Model]:
    """Only draws show how fine an approximate term must be, so such a model is fitted unless it has been."""
    if not approximate_terms(prepared.model):
        return prepared.models
    folder = cache.fit_folder(out, prepared.spec, prepared.model.prior_only)
    fits = cache.saved_fits(prepared, folder, cache.cache_key(prepared)) or prepared.start_fits(pool)()
    return [fit.model for fit in fits]


def _check(folder: Folder) -> None:
    if (manifest := folder.manifest()).files and "export" not in manifest.facts:
        raise UserError(
            Place(str(folder.path)), "this folder holds other outputs", "Export to another folder."
        )
    if folder.path.exists() and not folder.path.is_dir():
        raise UserError(Place(str(folder.path)), "this is a file, and not a folder", _REMEDY)


def _refuse_edited(folder: Folder, names: Sequence[str]) -> None:
    manifest = folder.manifest()
    for name in names:
        if (folder.path / name).exists() and folder.read(name, manifest) is None:
            problem = "this file has been edited" if name in manifest.files else "bayescli did not write this"
            raise UserError(Place(str(folder.path / name)), f"{problem}, so it will not be replaced", _REMEDY)
