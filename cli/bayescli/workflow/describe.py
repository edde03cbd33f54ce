"""A data file, or a spec's dataset, described and drawn."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bayescli.dataset.loading import Dataset, load_dataset
from bayescli.errors import NOWHERE, Place, UserError
from bayescli.spec.reader import read_spec
from bayescli.spec.records import Spec
from bayescli.spec.tables import DatasetSpec, Source
from bayescli.workflow.stored.folder import Folder, picture_files


def read_described(path: Path, reading: Mapping[str, Any]) -> tuple[Spec | None, Dataset]:
    """A data file has no spec."""
    spec = read_spec(path) if _is_spec(path) else None
    if spec and reading:
        key = next(iter(reading))
        raise UserError(
            Place(str(path)), f"--{key} is for a data file", f"In a spec, put {key} beside the path."
        )
    return spec, load_dataset(spec.dataset) if spec else dataset_in(path, reading)


def dataset_in(path: Path, reading: Mapping[str, Any]) -> Dataset:
    return load_dataset(DatasetSpec(NOWHERE, Source(NOWHERE, path, **reading)))


def draw_data(spec: Spec, dataset: Dataset, out: Path) -> Path | None:
    """Gives the folder of the pictures, if there are any."""
    from bayescli.outputs.plots.gallery import data_pictures

    files = picture_files(data_pictures(spec, dataset.original or dataset.table), spec.report.image)
    folder = Folder(out / "describe" / spec.name, [spec.path])
    if not files:
        return None
    folder.publish(files)
    return folder.path / "plots"


def _is_spec(path: Path) -> bool:
    """A .json file may be a spec, or rows of data."""
    if path.suffix.lower() != ".json":
        return path.suffix.lower() in (".yaml", ".yml")
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return False
    return isinstance(document, dict) and not document.keys().isdisjoint(("dataset", "extends"))
