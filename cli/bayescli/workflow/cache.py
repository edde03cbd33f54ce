"""Saved fits. One is reused only for the same program, data, settings and versions."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bayescli.errors import Place, UserError
from bayescli.fitting.identity import fit_key
from bayescli.model.fitted import Fitted
from bayescli.spec.records import Spec
from bayescli.workflow.folder import Folder
from bayescli.workflow.prepare import Prepared, prepare
from bayescli.workflow.single_file import write_whole
from bayescli.workflow.specs import with_sampling

DRAWS = "draws.nc"


@dataclass(frozen=True, eq=False)
class Saved:
    prepared: Prepared
    fits: tuple[Fitted, ...]


def fit_folder(out: Path, spec: Spec, prior_only: bool = False) -> Folder:
    name = spec.name if spec.name.strip(".") else spec.path.name
    return Folder(out / (name + "_prior" * prior_only), [spec.path])


def cache_key(prepared: Prepared) -> str:
    return hashlib.sha256(" ".join(fit_key(*job) for job in prepared.jobs).encode()).hexdigest()


def saved_fits(prepared: Prepared, folder: Folder, key: str) -> tuple[Fitted, ...] | None:
    manifest = folder.manifest()
    content = folder.read(DRAWS, manifest) if manifest.facts.get("fit") == key else None
    if content is None and not folder.spare.exists():
        return None
    from bayescli.outputs.draws_file import read_fits

    with suppress(OSError):
        return read_fits(content or folder.spare.read_bytes(), key, prepared.models)
    return None


def keep_unpublished(fits: Sequence[Fitted], folder: Folder, key: str) -> None:
    """For a later command: these were made by `compare`, or a question failed only after sampling."""
    from bayescli.outputs.draws_file import draws_file

    with suppress(UserError):
        write_whole(folder.spare, draws_file(fits, key))


def load_saved(spec: Spec, out: Path, prior_only: bool = False) -> Saved:
    """The fit that `bayescli fit` last saved for this spec, whichever seed and engine it was given."""
    folder = fit_folder(out, spec, prior_only)
    facts = folder.manifest().facts
    prepared = prepare(with_sampling(spec, facts.get("seed"), facts.get("engine")), prior_only)
    if fits := saved_fits(prepared, folder, cache_key(prepared)):
        return Saved(prepared, fits)
    problem = f"the fit in {folder.path} is out of date" if facts else f"{folder.path} holds no saved fit"
    options = " --prior-only" * prior_only + f" --out {out}" * (out != Path("outputs"))
    raise UserError(Place(str(spec.path)), problem, f"Run: bayescli fit {spec.path}{options}")
