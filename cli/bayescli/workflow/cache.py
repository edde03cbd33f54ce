"""Saved fits. `fit` reuses one that sampling would give again; questions take any that is the spec's."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import bayescli
from bayescli.dataset.loading import load_dataset
from bayescli.errors import Place, UserError
from bayescli.fitting.identity import fit_key
from bayescli.model.fitted import Fitted
from bayescli.outputs.saved_fit import Provenance
from bayescli.spec.records import Spec
from bayescli.workflow.folder import Folder
from bayescli.workflow.prepare import Prepared, prepare
from bayescli.workflow.record import spec_key_of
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
    """Of the programs, their data, the settings and the versions. It needs no imputing."""
    if prepared.imputes:
        keys = [fit_key(prepared.model, prepared.spec.sampling), spec_key_of(prepared), bayescli.__version__]
    else:
        keys = [fit_key(*job) for job in prepared.jobs]
    return hashlib.sha256(" ".join(keys).encode()).hexdigest()


def provenance(prepared: Prepared, key: str) -> Provenance:
    return Provenance(key, spec_key_of(prepared), prepared.completion.cells)


def saved_fits(prepared: Prepared, folder: Folder, key: str) -> tuple[Fitted, ...] | None:
    """Those that sampling would give again. `prepared` takes on their imputations."""
    contents = _contents(folder, published=folder.manifest().facts.get("fit") == key)
    return _read(prepared, contents, lambda stored: stored.key == key)


def keep_unpublished(prepared: Prepared, fits: Sequence[Fitted], folder: Folder, key: str) -> None:
    """For a later command: these were made by `compare`, or a question failed only after sampling."""
    from bayescli.outputs.draws_file import draws_file

    with suppress(UserError):
        write_whole(folder.spare, draws_file(fits, provenance(prepared, key)))


def load_saved(spec: Spec, out: Path, prior_only: bool = False) -> Saved:
    """The fit that `bayescli fit` last saved for this spec, whichever release, seed and engine made it."""
    folder = fit_folder(out, spec, prior_only)
    facts = folder.manifest().facts
    spec = with_sampling(spec, facts.get("seed"), facts.get("engine"))
    dataset = load_dataset(spec.dataset)
    if "fit" in facts and "spec" not in facts:
        from bayescli.workflow.format_1 import open_format_1

        if opened := open_format_1(spec, dataset, folder, prior_only):
            return Saved(*opened)
    prepared = prepare(spec, prior_only, dataset)
    own = spec_key_of(prepared)
    if fits := _read(prepared, _contents(folder), lambda x: x.spec == own or x.key == cache_key(prepared)):
        return Saved(prepared, fits)
    problem = f"the fit in {folder.path} is out of date" if facts else f"{folder.path} holds no saved fit"
    options = " --prior-only" * prior_only + f" --out {out}" * (out != Path("outputs"))
    raise UserError(Place(str(spec.path)), problem, f"Run: bayescli fit {spec.path}{options}")


def _contents(folder: Folder, published: bool = True) -> Iterator[bytes]:
    if published and (content := folder.read(DRAWS, folder.manifest())):
        yield content
    if folder.spare.exists():
        with suppress(OSError):
            yield folder.spare.read_bytes()


def _read(
    prepared: Prepared, contents: Iterator[bytes], suits: Callable[[Provenance], bool]
) -> tuple[Fitted, ...] | None:
    for content in contents:
        from bayescli.outputs.draws_file import read_fits, read_provenance

        with suppress(OSError):
            if (stored := read_provenance(content)) and suits(stored):
                prepared.completion.fill(stored.cells)
                return read_fits(content, prepared.models)
    return None
