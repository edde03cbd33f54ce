"""What the commands that use a saved fit share: finding it, and keeping their output off their inputs."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bayescli.commands import options
from bayescli.errors import Place, UserError

if TYPE_CHECKING:
    from bayescli.workflow.stored.folder import Folder
    from bayescli.workflow.stored.saved import Saved

Segment = tuple[str, str]


def _segment(_: click.Context, __: click.Parameter, text: str | None) -> Segment | None:
    if text is None:
        return None
    column, _sign, label = text.partition("=")
    if not (column and label):
        raise click.BadParameter("give the column and one of its labels, as in region=north.")
    return column, label


argument = click.argument("path", metavar="SPEC|MODEL.nc", type=options.PATH)
segment = click.option(
    "--segment", metavar="COLUMN=LABEL", callback=_segment, help="Use one of the fits that fit --by made."
)


@contextmanager
def opened(
    path: Path,
    out: Path,
    segment: Segment | None,
    prior_only: bool = False,
    output: Path | None = None,
    inputs: Sequence[Path] = (),
) -> Iterator["Saved"]:
    """From its own file, or from a spec's output folder. `output` is a file that will be written."""
    from bayescli.dataset.outline import BESIDE_THE_DATA
    from bayescli.workflow.stored.folder import Folder
    from bayescli.workflow.stored.model_file import is_model_file, model_file_at, open_fit

    if not is_model_file(path := model_file_at(path)):
        yield _beside_its_spec(path, out, segment, prior_only, output, inputs)
        return
    if segment:
        raise click.UsageError(f"{path} is a single fit. Name the spec, or leave out --segment.")
    _refuse_replacing(output, [path, *inputs], [Folder(path.parent, [])])
    saved = open_fit(path)
    if prior_only and not saved.model.prior_only:
        raise click.UsageError(f"{path} is not a fit to the priors alone. Leave out --prior-only.")
    try:
        yield saved
    except UserError as error:
        if not ((column := saved.dataset.spec.segmented_by) and BESIDE_THE_DATA[1:] in error.remedy):
            raise
        remedy = f"{error.remedy} With the spec, choose this fit by --segment {column}=LABEL."
        raise UserError(error.place, error.problem, remedy) from None


def _beside_its_spec(
    path: Path,
    out: Path,
    segment: Segment | None,
    prior_only: bool,
    output: Path | None,
    inputs: Sequence[Path],
) -> "Saved":
    from bayescli.workflow.specs import load_spec
    from bayescli.workflow.stored.cache import fit_folder, load_saved
    from bayescli.workflow.stored.folder import Folder

    spec = load_spec(path)
    joined, matrices = ([each.source for each in own] for own in (spec.dataset.joins, spec.matrices.values()))
    sources = [spec.dataset.source, *joined, *matrices, *(table.file for table in spec.newdata.values())]
    files = [path, *inputs, *(source.path for source in sources if source and source.path)]
    folders = [fit_folder(out, spec, own) for own in (False, True)]
    _refuse_replacing(output, files, [*folders, *([Folder(output.parent, [])] if segment and output else [])])
    if segment:
        from bayescli.workflow.segments.folders import load_segment

        return load_segment(spec, *segment, out, prior_only)
    whole = folders[prior_only].path
    split = (
        [] if whole.exists() else sorted(out.glob(f"{glob.escape(folders[0].path.name)}_by_*/segments.json"))
    )
    if split:
        problem = f"{whole} holds no saved fit, but {split[0].parent} holds one for each segment"
        remedy = "Choose one with --segment COLUMN=LABEL, or fit the spec without --by."
        raise UserError(Place(str(path)), problem, remedy)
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
