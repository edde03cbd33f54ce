"""A file named by its hash: at its path, or from $BAYESCLI_DATA, the cache or the network.

An address may hold a secret, and the errors of requests repeat it, so their text is never shown.
"""

import hashlib
import os
import re
import shutil
import tempfile
from pathlib import Path
from time import sleep
from urllib.parse import unquote

from bayescli.errors import UserError
from bayescli.privacy import file_name_in
from bayescli.progress import UNNAMED_STAGE, report
from bayescli.spec.tables import Source

_TIMEOUT_SECONDS = 20
_PAUSES = (0.5, 1, 2, 4)  # seconds before each further try
_LONGEST_PAUSE = 30
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_CHUNK_BYTES = 1 << 16
_IF_CHANGED = "If the file was meant to change, update sha256."


class _Failed(Exception):
    """`pause` is the least time to wait before another try, or None if that would not help."""

    def __init__(self, reason: str, pause: float | None = None) -> None:
        self.reason, self.pause = reason, pause


def check_hash(path: Path, source: Source) -> None:
    if (found := _sha256(path)) != source.sha256:
        raise UserError(source.place, f"{path.name} has another sha256: {found}", _IF_CHANGED)


def fetch(source: Source) -> Path:
    import platformdirs

    if not (wanted := source.sha256):
        remedy = "Add the 64 digits that sha256sum prints."
        raise UserError(source.place, "a download needs its sha256", remedy)
    url = source.url or ""
    name, last_part = _safe(file_name_in(url)), _safe(unquote(re.split("[?#]", url)[0]).rpartition("/")[2])
    target = platformdirs.user_cache_path("bayescli") / "downloads" / wanted / name
    local = [Path(folder, name), Path(folder, last_part)] if (folder := os.getenv("BAYESCLI_DATA")) else []
    for path in (*local, target):
        if path.is_file() and _sha256(path) == wanted:
            return path
    remedy = f"Check the address and the network, or put {name} in a folder and set BAYESCLI_DATA to it."
    if local and local[0].is_file():
        remedy = f"{local[0]} was passed over, because its sha256 is {_sha256(local[0])}."
    try:
        found = _download(url, wanted, target)
    except _Failed as failure:
        raise UserError(source.place, f"could not download {name}: {failure.reason}", remedy) from None
    except OSError as error:
        raise UserError(source.place, f"could not save {name}: {error.strerror}", remedy) from None
    if found != wanted:
        raise UserError(source.place, f"the download of {name} has another sha256: {found}", _IF_CHANGED)
    return target


def _safe(name: str) -> str:
    return re.sub(r'[\\:*?"<>|\x00-\x1f]', "_", name).lstrip(".")[-100:] or "download"


def _download(url: str, wanted: str, target: Path) -> str:
    """Gives the hash of what came, which is kept only if that is the wanted one.

    Content-Encoding may mean that the server packed the file for the journey, or only that the file is
    itself packed. The hash tells which.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        sent, unpacked = Path(folder, target.name), Path(folder, ".unpacked")
        encoding = _receive_patiently(url, sent)
        hashes = {sent: _sha256(sent)}
        if hashes[sent] != wanted and encoding and _unpack(sent, encoding, unpacked):
            hashes[unpacked] = _sha256(unpacked)
        for path, found in hashes.items():
            if found == wanted:
                path.replace(target)
                return found
    return hashes[sent] if _is_packed(target) else hashes.get(unpacked, hashes[sent])


def _receive_patiently(url: str, path: Path) -> str:
    for pause in _PAUSES:
        try:
            return _receive(url, path)
        except _Failed as failure:
            if failure.pause is None:
                raise
            sleep(min(max(pause, failure.pause), _LONGEST_PAUSE))
    return _receive(url, path)


def _receive(url: str, path: Path) -> str:
    """Writes the bytes as they were sent, and gives their Content-Encoding."""
    import requests
    import urllib3

    stage = f"Downloading {path.name}"
    headers = {"Accept-Encoding": "identity" if _is_packed(path) else "gzip"}
    report(stage, 0)
    try:
        with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            if not response.ok:
                asked = response.headers.get("Retry-After", "")
                pause = float(asked) if asked.isdecimal() else 0
                status = response.status_code
                raise _Failed(f"the server answered {status}", pause if status in _PASSING_STATUSES else None)
            size = response.raw.length_remaining
            with path.open("wb") as file:
                for chunk in response.raw.stream(_CHUNK_BYTES, decode_content=False):
                    file.write(chunk)
                    report(stage, file.tell() / size if size else 0)
            report(UNNAMED_STAGE, 0)
            return response.headers.get("Content-Encoding", "")
    except requests.exceptions.SSLError:
        raise _Failed("a secure connection could not be made") from None
    except ValueError:
        raise _Failed("this is not a valid web address") from None
    except (requests.Timeout, urllib3.exceptions.TimeoutError):
        raise _Failed(f"the server sent nothing for {_TIMEOUT_SECONDS} seconds", 0) from None
    except (requests.ConnectionError, urllib3.exceptions.HTTPError):
        raise _Failed("the connection could not be made, or was lost", 0) from None
    except requests.RequestException as error:
        raise _Failed(type(error).__name__) from None


def _unpack(sent: Path, encoding: str, unpacked: Path) -> bool:
    import urllib3

    with sent.open("rb") as body, unpacked.open("wb") as file:
        try:
            response = urllib3.HTTPResponse(body, {"Content-Encoding": encoding}, preload_content=False)
            shutil.copyfileobj(response, file)
        except urllib3.exceptions.DecodeError:
            return False
    return True


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
