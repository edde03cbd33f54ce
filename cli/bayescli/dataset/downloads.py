"""A file named by its hash: at its path, or from $BAYESCLI_DATA, the cache or the network."""

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import unquote

from bayescli.errors import UserError
from bayescli.spec.tables import Source

_TIMEOUT_SECONDS = 30
_IF_CHANGED = "If the file was meant to change, update sha256."


def check_hash(path: Path, source: Source) -> None:
    if (found := _sha256(path)) != source.sha256:
        raise UserError(source.place, f"{path.name} has another sha256: {found}", _IF_CHANGED)


def fetch(source: Source) -> Path:
    import platformdirs

    if not (wanted := source.sha256):
        raise UserError(
            source.place, "a download needs its sha256", "Add the 64 digits that sha256sum prints."
        )
    name = _file_name(source.url or "")
    cache = platformdirs.user_cache_path("bayescli") / "downloads" / wanted
    local = [Path(folder, name)] if (folder := os.environ.get("BAYESCLI_DATA")) else []
    for path in (*local, cache / name):
        if path.is_file() and _sha256(path) == wanted:
            return path
    remedy = f"Check the address and the network, or put {name} in a folder and set BAYESCLI_DATA to it."
    if local and local[0].is_file():
        remedy = f"{local[0]} was passed over, because its sha256 is {_sha256(local[0])}."
    return _download(source, wanted, cache / name, remedy)


def _file_name(url: str) -> str:
    """The last part of the address, safe to use as the name of a file."""
    name = unquote(re.split("[?#]", url)[0]).rpartition("/")[2]
    return re.sub(r'[\\:*?"<>|\x00-\x1f]', "_", name).lstrip(".")[-100:] or "download"


def _download(source: Source, wanted: str, target: Path, remedy: str) -> Path:
    import pooch

    pooch.get_logger().setLevel("ERROR")
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    try:
        return Path(pooch.retrieve(source.url, wanted, target.name, target.parent, downloader=downloader))
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"the server answered {status}" if status else error.strerror or type(error).__name__
        raise UserError(source.place, f"could not download {target.name}: {reason}", remedy) from None
    except ValueError as error:
        if not (found := re.search(r"got ([0-9a-f]{64})", str(error))):
            raise UserError(source.place, f'"{source.url}" is not a web address', "Correct it.") from None
        problem = f"the download of {target.name} has another sha256: {found[1]}"
        raise UserError(source.place, problem, _IF_CHANGED) from None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
