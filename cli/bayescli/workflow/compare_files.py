"""The output folder of a comparison."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from bayescli.analysis.comparison.records import Comparison
from bayescli.outputs.comparison.tables import loo_compare_csv, pointwise_csv
from bayescli.spec.records import Spec
from bayescli.workflow.folder import Folder

_LONGEST_NAME = 200  # bytes; most disks allow 255


def compare_folder(out: Path, specs: Sequence[Spec]) -> Folder:
    name = "_vs_".join(spec.name for spec in specs)
    if len(os.fsencode(name)) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME // 4]}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}"
    return Folder(out / "compare" / name, [spec.path for spec in specs])


def comparison_files(comparison: Comparison, first: Spec, plots: bool) -> dict[str, bytes]:
    files = {"loo_compare.csv": loo_compare_csv(comparison), "pointwise.csv": pointwise_csv(comparison)}
    if plots:
        from bayescli.outputs.comparison.pictures import comparison_pictures

        pictures, image = comparison_pictures(comparison), first.report.image
        files |= {f"plots/{picture.file_name(image)}": picture.render(image) for picture in pictures}
    return files
