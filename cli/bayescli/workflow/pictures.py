"""Pictures and the report, as files."""

from collections.abc import Iterable

from bayescli.outputs.plots.picture import Image, Picture


def picture_files(pictures: Iterable[Picture], image: Image) -> dict[str, bytes]:
    return {f"plots/{picture.file_name(image)}": picture.render(image) for picture in pictures}
