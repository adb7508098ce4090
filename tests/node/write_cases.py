"""Writes ONNX's node tests to a folder. Its Python package holds them only as code.

usage: write_cases.py FOLDER

Beside its model and data, a case has the file `tolerance` if it sets its own, and `out_of_scope` if no
ranking expression can state it. That is judged from the model alone, so the compiler has no say in it.
"""

import re
import shutil
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test import loader

DEFAULT_TOLERANCE = (1e-3, 1e-7)
# Its stored averages count the cells past the padding. PyTorch, ONNX Runtime and ONNX 1.22's test do not.
FAULTY = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
FEW_BITS = re.compile(r"FLOAT[468]E.*|U?INT[24]")
INEXPRESSIBLE = {
    "a shape that depends on the data": {"NonMaxSuppression", "NonZero", "Unique"},
    "image decoding": {"ImageDecoder"},
    "random numbers": {"Bernoulli", "RandomUniformLike"},
    "text processing": {"RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit"},
    "training": {"Adagrad", "Adam", "Momentum"},
}


def obstacles(model: onnx.ModelProto, inputs: list[Any]) -> Iterator[str]:
    for value in [*model.graph.input, *model.graph.output]:
        if not value.type.HasField("tensor_type"):
            yield "a sequence, an optional or a map"
        elif FEW_BITS.fullmatch(onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type)):
            yield "a type of few bits"
    for node in model.graph.node:
        yield from (reason for reason, names in INEXPRESSIBLE.items() if node.op_type in names)
        if node.op_type == "Dropout" and len(inputs) == 3 and inputs[1] != 0 and inputs[2]:
            yield "random numbers"
        if node.op_type == "BitCast" and inputs[0].dtype == np.int64:
            yield "all 64 bits of an integer"


def write_values(folder: Path, role: str, values: list[Any], declared: list[onnx.ValueInfoProto]) -> None:
    for position, (value, info) in enumerate(zip(values, declared, strict=True)):
        # A model that takes or gives a sequence, a map or an optional is refused before its data is read.
        if info.type.HasField("tensor_type"):
            is_tensor = isinstance(value, onnx.TensorProto)
            tensor = value if is_tensor else onnx.numpy_helper.from_array(np.asarray(value), info.name)
            onnx.save_tensor(tensor, folder / f"{role}_{position}.pb")


def main() -> None:
    root = Path(sys.argv[1])
    shutil.rmtree(root, ignore_errors=True)
    # Some cases divide by zero or overflow on purpose.
    warnings.simplefilter("ignore", RuntimeWarning)
    for case in loader.load_node_model_tests():
        if case.name == FAULTY:
            continue
        assert case.model and case.data_sets
        data = root / case.name / "test_data_set_0"
        data.mkdir(parents=True)
        onnx.save_model(case.model, data.parent / "model.onnx")
        inputs, outputs = case.data_sets[0]
        write_values(data, "input", list(inputs), list(case.model.graph.input))
        write_values(data, "output", list(outputs), list(case.model.graph.output))
        # LogSoftmax's function body rounds small results to 0, also in ONNX's reference code.
        is_rounded = case.name.startswith("test_logsoftmax") and "_expanded" in case.name
        if (case.rtol, case.atol) != DEFAULT_TOLERANCE and not is_rounded:
            (data.parent / "tolerance").write_text(f"{case.rtol} {case.atol}")
        if reason := next(obstacles(case.model, list(inputs)), None):
            (data.parent / "out_of_scope").write_text(reason)


if __name__ == "__main__":
    main()
