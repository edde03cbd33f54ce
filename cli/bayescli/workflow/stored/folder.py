"""An output folder, whose files appear whole or not at all, and in which only our own files are touched.

New files are written to a staging folder. Renaming that folder is the moment at which the run counts: before
it the earlier results stand, and after it the files are moved into place, by the next command if need be.
"""

import hashlib
import json
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayescli.errors import Place, UserError
from bayescli.immutable import immutable

if TYPE_CHECKING:
    from bayescli.outputs.plots.picture import Image, Picture

MANIFEST = "manifest.json"
_OWN = ".bayescli"
_FAR = "sha256-"

# A file's bytes, or for a large one a function that writes it at a path.
Content = bytes | Callable[[Path], object]


@immutable
class Manifest:
    """Our files with their hashes, their owners' paths relative to the folder, and the writer's facts."""

    files: dict[str, str] = field(default_factory=dict)
    owners: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str | None:
    """None if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def read_manifest(folder: Path) -> Manifest:
    """A damaged one claims nothing, and none can claim a file outside its output folder."""
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        files = dict(fields["files"])
        inside = {n: h for n, h in files.items() if not Path(n).anchor and ".." not in Path(n).parts}
        return Manifest(inside, [str(owner) for owner in fields["owners"]], dict(fields["facts"]))
    except (OSError, ValueError, KeyError, TypeError):
        return Manifest()


@immutable
class Folder:
    """`owners` are the specs, or the data file, that its contents come from."""

    path: Path
    owners: Sequence[Path]

    def manifest(self) -> Manifest:
        if (self.path / _OWN / "ready").is_dir():
            with self._locked():
                self._finish()
        return read_manifest(self.path / _OWN)

    def read(self, name: str, manifest: Manifest) -> bytes | None:
        """One of our files, if it is as we wrote it."""
        with suppress(OSError):
            if (
                name in manifest.files
                and digest(content := (self.path / name).read_bytes()) == manifest.files[name]
            ):
                return content
        return None

    def holds(self, name: str, manifest: Manifest) -> bool:
        """Whether one of our files is as we wrote it."""
        return name in manifest.files and file_digest(self.path / name) == manifest.files[name]

    @property
    def spare(self) -> Path:
        """A folder for work that could not be published. It goes when something next is."""
        return self.path / _OWN / "unpublished"

    def clear_spare(self) -> None:
        shutil.rmtree(self.spare, ignore_errors=True)
        with suppress(OSError):
            self.spare.unlink()  # format 1 kept a file there

    def is_owned(self, manifest: Manifest) -> bool:
        return manifest.owners == self._owner_names()

    def check(self) -> None:
        """Before long work: refuses a folder that cannot be written, or is another spec's."""
        with self._reporting_failure():
            self._refuse_other_owners(self.manifest())
            existing = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise UserError(
                Place(str(existing)), "this is not a folder that can be written", "Give another --out."
            )

    def publish(self, files: Mapping[str, Content], facts: Mapping[str, Any] | None = None) -> None:
        """Replaces our earlier files with these. A name may have folders in it, as in plots/age.png."""
        staging = self.path / _OWN / "staging"
        with self._locked():
            self._finish()
            earlier = read_manifest(self.path / _OWN)
            self._refuse_other_owners(earlier)
            self._refuse_foreign_files(files, earlier)
            shutil.rmtree(staging, ignore_errors=True)
            try:
                for name, content in files.items():
                    (staging / "files" / name).parent.mkdir(parents=True, exist_ok=True)
                    _write(staging / "files" / name, content)
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                hashes = {
                    name: digest(own)
                    if isinstance(own, bytes)
                    else str(file_digest(staging / "files" / name))
                    for name, own in files.items()
                }
                manifest = Manifest(hashes, self._owner_names(), dict(facts or {}))
                (staging / MANIFEST).write_text(json.dumps(asdict(manifest), indent=2))
                staging.rename(staging.with_name("ready"))
            finally:
                shutil.rmtree(staging, ignore_errors=True)
                self._finish_despite_interruption()
            self.clear_spare()
            self._remember_far_owners()

    def _finish_despite_interruption(self) -> None:
        try:
            self._finish()
        except KeyboardInterrupt:
            self._finish()
            raise

    def _finish(self) -> None:
        """Can be cut off at any point and run again."""
        ready = self.path / _OWN / "ready"
        if (ready / MANIFEST).exists():
            earlier, latest = read_manifest(self.path / _OWN), read_manifest(ready)
            for name in earlier.files.keys() - latest.files.keys():
                if self.holds(name, earlier):
                    (self.path / name).unlink()
            for name in latest.files:
                if (ready / "files" / name).exists():
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(ready / "files" / name, self.path / name)
            for emptied in {Path(name).parent for name in earlier.files} - {Path()}:
                with suppress(OSError):
                    (self.path / emptied).rmdir()
            (ready / MANIFEST).replace(self.path / _OWN / MANIFEST)
        shutil.rmtree(ready, ignore_errors=True)

    def _owner_names(self) -> list[str]:
        return [_owner_name(owner.resolve(), self.path.resolve()) for owner in self.owners]

    def _remember_far_owners(self) -> None:
        for owner, name in zip(self.owners, self._owner_names(), strict=True):
            if name.startswith(_FAR):
                with suppress(UserError):
                    write_whole(_note_on(name), os.fsencode(owner.resolve()))

    def _refuse_other_owners(self, manifest: Manifest) -> None:
        for name in manifest.owners:
            if name.startswith(_FAR):
                with suppress(OSError):
                    name = os.fsdecode(_note_on(name).read_bytes())
            other = (self.path.resolve() / name).resolve()
            if other.exists() and not any(other.samefile(owner) for owner in self.owners if owner.exists()):
                remedy = "Rename one of the two, give another --out, or delete that folder."
                raise UserError(
                    Place(str(self.owners[0])), f"{self.path} holds the outputs of {other}", remedy
                )

    def _refuse_foreign_files(self, files: Mapping[str, Content], earlier: Manifest) -> None:
        # Results from version control come without a manifest.
        adopted = not earlier.files and _is_recorded(self.path / "results.json")
        ours = {name.casefold() for name in earlier.files}
        for name in files:
            path = self.path / name
            if os.path.lexists(path) and (path.is_dir() or not (adopted or name.casefold() in ours)):
                remedy = "Move it away, or give another --out."
                raise UserError(
                    Place(str(path)), "bayescli did not write this, and will not replace it", remedy
                )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        with self._reporting_failure():
            (self.path / _OWN).mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / _OWN / "lock"):
                yield

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"cannot write the outputs: {_reason(error)}"
            raise UserError(
                Place(str(self.path)), problem, "Put that right, or give another --out."
            ) from None


def _owner_name(owner: Path, folder: Path) -> str:
    """Outputs travel. So a path that would run through the root, and show all its folders, is hashed."""
    if owner.parts[:2] == folder.parts[:2]:
        return Path(os.path.relpath(owner, folder)).as_posix()
    return _FAR + digest(os.fsencode(owner))


def _note_on(far_owner: str) -> Path:
    """The file in the user's cache that holds the path behind a hash."""
    import platformdirs

    return platformdirs.user_cache_path("bayescli") / "owners" / digest(far_owner.encode())


def _is_recorded(path: Path) -> bool:
    try:
        return {"format", "record"} <= set(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return False


def _reason(error: OSError) -> str:
    """HDF5 and Arrow put a page of detail in place of the system's few words."""
    return os.strerror(error.errno) if error.errno else str(error.strerror or error)


def _write(path: Path, content: Content) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        content(path)


def write_whole(path: Path, content: Content) -> None:
    try:
        if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
            _write(path, content)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".bayescli-{os.getpid()}-{threading.get_ident()}.partial")
        try:
            partial.touch()  # so that what is wrong with the folder is said in the same words
            _write(partial, content)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(
            Place(str(path)), f"cannot write this file: {_reason(error)}", "Name another."
        ) from None


def picture_files(pictures: Iterable["Picture"], image: "Image") -> dict[str, bytes]:
    return {f"plots/{picture.file_name(image)}": picture.render(image) for picture in pictures}
