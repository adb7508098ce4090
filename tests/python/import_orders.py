"""Imports the named packages in each order, in a process for each, and then has each do some work."""

import itertools
import subprocess
import sys

MODEL = "models/ranker.onnx"
WORK = {
    "onnx2expr": f"assert onnx2expr.compile({MODEL!r}).verification",
    "onnx": f"onnx.checker.check_model(onnx.load({MODEL!r}), full_check=True)",
    "onnxruntime": f"assert onnxruntime.InferenceSession({MODEL!r}).get_inputs()",
    "torch": "assert (torch.ones(64, 64) @ torch.ones(64, 64)).sum() == 64**3",
}

for order in itertools.permutations(sys.argv[1:]):
    lines = [f"import {', '.join(order)}", *(WORK[name] for name in order)]
    if subprocess.run([sys.executable, "-c", "\n".join(lines)], check=False).returncode != 0:
        sys.exit(f"failed with: {lines[0]}")
