"""Runs a command, and prints its seconds, peak megabytes and exit status.

A child's peak memory starts at its parent's, so this is a process of its own, which imports little.
"""

import resource
import subprocess
import sys
import time

began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print([seconds, peak / 1e6 * (1 if sys.platform == "darwin" else 1024), status])
