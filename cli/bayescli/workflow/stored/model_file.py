"""A fit as one file, which predicts without its spec or its data. An output folder's draws.nc is one."""

import json
import os.path
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from bayescli import limits
from bayescli.errors import Place, UserError
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.resolution import at_resolutions
from bayescli.outputs.draws_file import DrawsFile, opened, write_draws
from bayescli.workflow.stored.folder import write_whole
from bayescli.workflow.stored.records import Packer, Unpacker
from bayescli.workflow.stored.saved import Saved
from bayescli.workflow.stored.standalone import Standalone

FORMAT, DRAWS = 2, "draws.nc"
_SIGNATURE = b"\x89HDF"
_DAMAGE = (OSError, LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RuntimeError)


def save_fit(saved: Saved, path: Path) -> None:
    """Whole or not at all."""
    write_whole(Path(path), partial(write_fit, saved, {}))


def open_fit(path: Path) -> Saved:
    with reading(Path(path)) as file:
        return file.standalone.saved(file.blocks())


def model_file_at(path: Path) -> Path:
    """An output folder stands for the fit in it."""
    return path / DRAWS if os.path.isfile(path / DRAWS) else path  # noqa: PTH113


def is_model_file(path: Path) -> bool:
    """And so no spec."""
    if path.suffix.lower() == ".nc":
        return True
    try:
        if not path.is_file():  # a pipe can be read only once
            return False
        with path.open("rb") as file:
            return file.read(4) == _SIGNATURE
    except OSError:
        return False


def write_fit(saved: Saved, origin: Mapping[str, Any], path: Path) -> None:
    """`origin` has hashes of what the fit came from."""
    packer = Packer()
    root, numbers = packer.pack(Standalone.of(saved)), packer.numbers()

    def index(of_draws: int) -> bytes:
        """Two lines of JSON. The first has the checksum of the second and of the numbers."""
        body = {"origin": origin, "draws": of_draws, "fit": root, "records": packer.entries}
        text = json.dumps(body, separators=(",", ":"), allow_nan=False).encode()
        head = {"format": FORMAT, "checksum": zlib.crc32(numbers.data, zlib.crc32(text))}
        return json.dumps(head).encode() + b"\n" + text

    write_draws(path, saved.model, [fit.posterior for fit in saved.fits], index, numbers)


@immutable(eq=False)
class ModelFile:
    file: DrawsFile
    origin: Mapping[str, Any]
    standalone: Standalone
    checksum: int

    def blocks(self) -> list[dict[str, Floats]]:
        found, checksum = self.file.blocks(self.standalone.learned, len(self.standalone.sampled))
        if checksum != self.checksum:
            raise ValueError("the draws have changed")
        return found

    def fits_of(self, models: Sequence[Model]) -> tuple[Fitted, ...]:
        """The draws with these models, which have the rows."""
        resolutions = [term.resolution for term in self.standalone.learned.other_terms if term.resolution]
        parts = zip(self.standalone.sampled, models, self.blocks(), strict=True)
        return tuple(each.fitted(at_resolutions(model, resolutions), own) for each, model, own in parts)


@contextmanager
def reading(path: Path) -> Iterator[ModelFile]:
    """Whatever is wrong with the file is one UserError."""
    place = Place(str(path))
    try:
        with path.open("rb") as raw:
            start = raw.read(4)
    except OSError as error:
        raise UserError(place, f"cannot read this file: {error.strerror}", "Check its name.") from None
    foreign = UserError(place, "this is not a fit that bayescli saved", "Give the draws.nc that fit writes.")
    if start != _SIGNATURE:
        raise foreign
    try:
        with opened(path) as file:
            if not file.is_ours:
                raise foreign
            yield _checked(file, place)
    except _DAMAGE:
        remedy = "Copy it again from where it was saved, or fit the model again."
        raise UserError(place, "this saved fit is damaged or cut short", remedy) from None


def _checked(file: DrawsFile, place: Place) -> ModelFile:
    first, _, text = file.index(limits.SAVED_RECORD_BYTES).partition(b"\n")
    head = json.loads(first)
    if (found := head["format"]) > FORMAT:
        problem = f"this saved fit has format {found}, and this bayescli reads up to {FORMAT}"
        raise UserError(place, problem, "Open it with the newer bayescli that wrote it.")
    if found < FORMAT:
        problem = f"this saved fit has format {found}, which opens only beside its spec and data"
        raise UserError(
            place, problem, "Name the spec in its place. Or fit again, for a file that stands alone."
        )
    numbers = file.numbers()
    if zlib.crc32(numbers.data, zlib.crc32(text)) != head["checksum"]:
        raise ValueError("the records have changed")
    body = json.loads(text)
    if not isinstance(standalone := Unpacker(body["records"], numbers).unpack(body["fit"]), Standalone):
        raise ValueError("it holds some other record")
    return ModelFile(file, dict(body["origin"]), standalone, body["draws"])
