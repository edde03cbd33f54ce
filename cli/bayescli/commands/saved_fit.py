"""What the commands that use a saved fit share: finding it, and keeping their output off their inputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bayescli.commands import options

if TYPE_CHECKING:
    from bayescli.workflow.stored.folder import Folder
    from bayescli.workflow.stored.saved import Saved

argument = click.argument("path", metavar="SPEC|MODEL.nc", type=options.PATH)


def open_saved(
    path: Path, out: Path, prior_only: bool = False, output: Path | None = None, inputs: Sequence[Path] = ()
) -> "Saved":
    """From its own file, or from a spec's output folder. `output` is a file that will be written."""
    from bayescli.workflow.stored.folder import Folder
    from bayescli.workflow.stored.model_file import is_model_file, open_fit

    if is_model_file(path):
        _refuse_replacing(output, [path, *inputs], [Folder(path.parent, [])])
        saved = open_fit(path)
        if prior_only and not saved.model.prior_only:
            raise click.UsageError(f"{path} is not a fit to the priors alone. Leave out --prior-only.")
        return saved
    from bayescli.workflow.specs import load_spec
    from bayescli.workflow.stored.cache import fit_folder, load_saved

    spec = load_spec(path)
    joined, matrices = ([each.source for each in own] for own in (spec.dataset.joins, spec.matrices.values()))
    sources = [spec.dataset.source, *joined, *matrices, *(table.file for table in spec.newdata.values())]
    files = [path, *inputs, *(source.path for source in sources if source and source.path)]
    _refuse_replacing(output, files, [fit_folder(out, spec, own) for own in (False, True)])
    return load_saved(spec, out, prior_only)


def check_suffix(option: str, output: Path | None) -> None:
    if output and output.suffix.lower() not in (".csv", ".txt", "", ".parquet", ".pq"):
        raise click.UsageError(
            f"{option} is written as CSV or Parquet. Give a name that ends in .csv or .parquet."
        )


def _refuse_replacing(output: Path | None, inputs: Sequence[Path], folders: "Sequence[Folder]") -> None:
    if not (output and output.exists()):
        return
    outputs = [folder.path / name for folder in folders for name in folder.manifest().files]
    for what, paths in {"the inputs": inputs, "the fit's outputs": outputs}.items():
        if any(each.exists() and output.samefile(each) for each in paths):
            raise click.UsageError(f"{output} is one of {what}. Name another file.")
