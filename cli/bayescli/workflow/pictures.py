"""Pictures and the report, as files."""

from collections.abc import Iterable, Mapping
from typing import Any

from bayescli.analysis.results import Results
from bayescli.outputs.plots.picture import Image, Picture


def picture_files(pictures: Iterable[Picture], image: Image) -> dict[str, bytes]:
    return {f"plots/{picture.file_name(image)}": picture.render(image) for picture in pictures}


def pictures_and_report(results: Results, record: Mapping[str, Any]) -> dict[str, bytes]:
    from bayescli.outputs.plots.gallery import fit_pictures
    from bayescli.outputs.report import fit_report

    pictures = list(fit_pictures(results))
    files = picture_files(pictures, results.spec.report.image)
    return files | {"report.html": fit_report(results, pictures, record).encode(errors="replace")}
