"""A file that the user named, written whole or not at all."""

import os
from pathlib import Path

from bayescli.errors import Place, UserError


def write_whole(path: Path, content: bytes) -> None:
    try:
        if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
            path.write_bytes(content)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".bayescli-{os.getpid()}.partial")
        try:
            partial.write_bytes(content)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(
            Place(str(path)), f"cannot write this file: {error.strerror}", "Name another."
        ) from None
