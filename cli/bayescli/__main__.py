"""The `bayescli` program."""

import gc
import io
import os
import sys


def main() -> None:
    # Linear algebra on several threads adds in another order, which would tie the draws to the machine's load
    # settings. Chains and fits run side by side instead.
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A short job makes little garbage, so looking for it, during imports and again at exit, is mostly waste.
    gc.set_threshold(100_000)
    from bayescli.commands.app import app

    try:
        app(prog_name="bayescli")
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
