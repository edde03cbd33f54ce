"""The output folder of a comparison."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from bayescli.analysis.comparison.records import Comparison
from bayescli.outputs.comparison.tables import loo_compare_csv, pointwise_csv
from bayescli.spec.records import Spec
from bayescli.workflow.folder import Folder
from bayescli.workflow.prepare import Prepared
from bayescli.workflow.record import record_of

_LONGEST_NAME = 200  # bytes; most disks allow 255


def compare_folder(out: Path, specs: Sequence[Spec]) -> Folder:
    name = "_vs_".join(spec.name for spec in specs)
    if len(os.fsencode(name)) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME // 4]}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}"
    return Folder(out / "compare" / name, [spec.path for spec in specs])


def comparison_files(comparison: Comparison, prepared: Sequence[Prepared], plots: bool) -> dict[str, bytes]:
    files = {"loo_compare.csv": loo_compare_csv(comparison), "pointwise.csv": pointwise_csv(comparison)}
    if plots:
        from bayescli.outputs.comparison.pictures import comparison_pictures
        from bayescli.outputs.comparison.report import comparison_report
        from bayescli.workflow.pictures import picture_files

        pictures, image = comparison_pictures(comparison), prepared[0].spec.report.image
        records = {each.spec.name: record_of(each) for each in prepared}
        files |= picture_files(pictures, image)
        files["report.html"] = comparison_report(comparison, pictures, image, records).encode(
            errors="replace"
        )
    return files
