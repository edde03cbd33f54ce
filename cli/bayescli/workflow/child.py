"""One task in a process of its own, for a cluster's workers.

They run tasks on side threads, where stanli's optimiser crashes, and may not use multiprocessing. The pickles
here pass between a run's own processes, as Dask's do, and are never kept.
"""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from bayescli.blas import use_one_thread
from bayescli.errors import NOWHERE, UserError


def run_in_child(task: bytes) -> bytes:
    """From a pickled call to a pickled pair: its result, and the error that it raised."""
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer")
        if status := subprocess.run([sys.executable, "-m", __name__, answer], input=task).returncode:
            remedy = "See the worker's log. The usual cause is too little memory."
            raise UserError(NOWHERE, f"the process running this fit ended with status {status}", remedy)
        return answer.read_bytes()


if __name__ == "__main__":
    use_one_thread()
    outcome: tuple[object, Exception | None]
    try:
        outcome = pickle.load(sys.stdin.buffer)(), None
    except Exception as error:
        outcome = None, error
    Path(sys.argv[1]).write_bytes(pickle.dumps(outcome))
