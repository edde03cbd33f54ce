"""The output folder of a calibration."""

from pathlib import Path

from bayescli.analysis.calibration.records import Calibration
from bayescli.outputs.calibration.tables import calibration_csv, simulations_csv
from bayescli.spec.records import Spec
from bayescli.workflow.cache import fit_folder
from bayescli.workflow.folder import Folder


def calibrate_folder(out: Path, spec: Spec) -> Folder:
    return fit_folder(out / "calibrate", spec)


def calibration_files(calibration: Calibration, plots: bool) -> dict[str, bytes]:
    files = {"calibration.csv": calibration_csv(calibration), "simulations.csv": simulations_csv(calibration)}
    if plots:
        from bayescli.outputs.calibration.pictures import calibration_pictures
        from bayescli.workflow.pictures import picture_files

        files |= picture_files(calibration_pictures(calibration), calibration.spec.report.image)
    return files
