"""The `bayescli` program. However it ends, only a difference that `verify` found gives the status 1."""

import errno
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import Any, TextIO

from bayescli import use_one_thread

_FAILED = 2
_NO_READER = (errno.EPIPE, errno.ECONNRESET, errno.EBADF, errno.EINVAL)  # the last is Windows' broken pipe


def main() -> None:
    use_one_thread()
    sys.stdout, sys.stderr = _standard_streams()
    # A small fit makes over 100,000 objects and little garbage. A search for it takes 35 ms, so put it off.
    gc.set_threshold(200_000)
    # NumPy lets go of the interpreter at each call, and by default a thread that is importing keeps it 5 ms.
    sys.setswitchinterval(1e-4)
    status = _FAILED
    try:
        _fix_exit_status(status)
        from bayescli.commands.app import run

        status = run()
    except KeyboardInterrupt:  # before the commands can report it
        status = 128 + signal.SIGINT
    except Exception as error:
        print(f"bayescli could not run: {error!r}", file=sys.stderr)
    finally:
        gc.freeze()
        _fix_exit_status(status)
    sys.exit(status)


def _fix_exit_status(status: int) -> None:
    """A C library may end the process itself, as OpenBLAS does with exit(1) when memory runs out.

    Exit handlers run latest first, so the last call here decides the status.
    """
    with suppress(ImportError, MemoryError, AttributeError):
        if sys.platform == "linux":
            import ctypes

            libc = ctypes.CDLL(None)
            libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(int(status)), None)


class _Outlet(io.FileIO):
    """If its reader has left, as `head` does, the work goes on and keeps its status."""

    has_failed = False

    def write(self, content: Any) -> int:
        if not self.has_failed:
            try:
                return super().write(content)
            except OSError as error:
                self.has_failed = True
                if self.fileno() == 1 and error.errno not in _NO_READER:
                    raise OSError(error.errno, error.strerror, "the standard output") from None
        return len(content)


def _standard_streams() -> tuple[TextIO, TextIO]:
    # The number of a closed stream would go to the next file opened, which would then get its text.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    return _stream(1, sys.stdout), _stream(2, sys.stderr)


def _stream(number: int, given: Any) -> TextIO:
    if os.name == "nt" and given and given.isatty():  # a console, which is not written as a file is
        given.reconfigure(errors="backslashreplace")
        return given
    buffer = io.BufferedWriter(_Outlet(number, "w", closefd=False))
    return io.TextIOWrapper(buffer, given and given.encoding, "backslashreplace", line_buffering=True)


if __name__ == "__main__":
    main()
