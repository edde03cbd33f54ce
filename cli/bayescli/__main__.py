"""The `bayescli` program."""

import gc
import io
import signal
import sys

from bayescli.blas import use_one_thread


def main() -> None:
    use_one_thread()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A short job makes little garbage, so looking for it, during imports and again at exit, is mostly waste.
    gc.set_threshold(100_000)
    # NumPy lets go of the interpreter at each call, and by default a thread that is importing keeps it 5 ms.
    sys.setswitchinterval(1e-4)
    try:
        from bayescli.commands.app import app

        app(prog_name="bayescli")
    except KeyboardInterrupt:  # before the commands can report it
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
