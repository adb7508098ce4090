"""Measures whole processes."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# A child starts with its parent's peak memory, so a small process of its own does the measuring. It adopts
# ONNX Runtime's process, which outlives the command by a moment and would not be counted otherwise.
MEASURE = """
import contextlib, ctypes, os, resource, subprocess, sys, time
PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
wall = time.perf_counter() - start
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command: list[str | Path], runs: int = 3) -> Cost:
    """The best times of several runs, and the highest peak of memory."""
    figures = []
    for _ in range(runs):
        result = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
        figures.append([float(figure) for figure in result.stdout.split()])
    walls, cpus, kilobytes = zip(*figures, strict=True)
    return Cost(min(walls), min(cpus), max(kilobytes) * 1024 / 1e6)
