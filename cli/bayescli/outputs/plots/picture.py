"""A finished figure with its words, and its bytes in each format."""

import hashlib
import io
import re
import warnings
from dataclasses import field
from typing import TYPE_CHECKING, Any, Literal

from bayescli.immutable import immutable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Image = Literal["png", "svg", "pdf"]

_UNSAFE_IN_NAMES = re.compile(r"[^\w-]+")
_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_NAME_LENGTH = 50
# Without dates, the same figure is always the same bytes.
_METADATA: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@immutable(eq=False)
class Picture:
    """`name` may hold any text. `caption` says how to read it, and `section` where a report shows it.

    `finding` says what it shows, in sentences with numbers, for a reader who cannot see it.
    """

    name: str
    title: str
    caption: str
    section: str
    figure: "Figure"
    finding: str = ""
    _rendered: dict[str, bytes] = field(default_factory=dict, init=False, repr=False)

    @property
    def alt_text(self) -> str:
        title = self.title + "." * (bool(self.title) and self.title[-1] not in ".?!")
        return f"{title} {self.finding or self.caption}".strip()

    def file_name(self, image: Image) -> str:
        return f"{file_stem(self.name)}.{image}"

    def render(self, image: Image) -> bytes:
        """Drawn once for each format, however often it is asked for."""
        if image not in self._rendered:
            file = io.BytesIO()
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing from")
                if image == "png":
                    _write_png(self.figure, file)
                else:
                    self.figure.savefig(file, format=image, metadata=_METADATA[image])
            self._rendered[image] = file.getvalue()
        return self._rendered[image]


def _write_png(figure: "Figure", file: io.BytesIO) -> None:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    FigureCanvasAgg(figure).print_png(file, pil_kwargs={"compress_level": 2})


def heading_from(name: str) -> str:
    """A title for what has only a name: average_effect becomes "Average effect"."""
    words = name.replace("_", " ").strip() or name
    return words[:1].upper() + words[1:] if words.islower() else words


def first_given(*texts: str | None) -> str:
    """An empty text counts as given."""
    return next((text for text in texts if text is not None), "")


def question_picture_name(question: str) -> str:
    """Each source of pictures has its own prefix, so that a question and a plot can share a name."""
    return f"question-{question}"


def file_stem(name: str) -> str:
    """Safe on any disk. A name that has to change gets a tag, so that different names stay different."""
    plain = _UNSAFE_IN_NAMES.sub("_", name).lstrip("-")[:_NAME_LENGTH]
    if plain and plain == name and not _DEVICES.fullmatch(plain):
        return plain
    return f"{plain.strip('_') or 'name'}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
