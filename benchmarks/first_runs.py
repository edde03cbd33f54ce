"""How often the sampler's first run passes its checks, on ordinary models of real data.

    python benchmarks/first_runs.py [--seeds 1 2 3] [WORD...]

With words, only the models whose lines hold one of them run.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from real_models import MODELS, write_spec

from bayescli.fitting.sampling import fit_model
from bayescli.spec.reader import read_spec
from bayescli.workflow.prepare import prepare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    arguments = parser.parse_args()
    fits = at_once = at_last = 0
    for line in (line for line in MODELS if any(word in " ".join(line) for word in arguments.words)):
        with tempfile.TemporaryDirectory() as folder:
            prepared = prepare(read_spec(write_spec(*line, Path(folder))))
        for seed in arguments.seeds:
            began = time.process_time()
            fit = fit_model(prepared.model, replace(prepared.spec.sampling, seed=seed))
            findings = [each.problems[0].finding for each in fit.attempts if each.problems]
            findings = [*filter(None, [fit.attempts[-1].took_over]), *findings]
            fits, at_once, at_last = fits + 1, at_once + (not findings), at_last + (not fit.problems)
            seconds = time.process_time() - began
            print(f"{line[0]:24} {line[1]:22} {seconds:5.1f} s", *findings, sep="\n    ", flush=True)
    print(f"Of {fits} fits, {at_once} ({at_once / fits:.1%}) passed at once, and {at_last} in the end.")


if __name__ == "__main__":
    main()
