"""Writes a model as a folder that `in_vespa bench` takes. Inputs named query... belong to the query."""

import json
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

Layers = Any
Forward = Callable[..., Tensor]


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self, forward: Forward, layers: dict[str, nn.Module]) -> None:
        super().__init__()
        self.function = forward
        self.layers = nn.ModuleDict(layers)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(self.layers, *inputs)


def describe(folder: Path, shapes: dict[str, list[int]], output: str) -> None:
    query_inputs = [name for name in shapes if name.startswith("query")]
    info = {"input_shapes": shapes, "query_inputs": query_inputs, "score_output": output}
    (folder / "info.json").write_text(json.dumps(info))


def export(folder: Path, forward: Forward, inputs: dict[str, Tensor], **layers: nn.Module) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        Model(forward, layers).eval(),
        tuple(inputs.values()),
        folder / "model.onnx",
        input_names=list(inputs),
        output_names=["score"],
        dynamo=False,
        opset_version=17,
    )
    describe(folder, {name: list(value.shape) for name, value in inputs.items()}, "score")


def mlp(*sizes: int, activation: type[nn.Module] = nn.ReLU, normalized: bool = False) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in pairwise(sizes[:-1]):
        layers += [
            nn.Linear(before, after),
            nn.BatchNorm1d(after) if normalized else nn.Identity(),
            activation(),
        ]
    return nn.Sequential(*layers, nn.Linear(*sizes[-2:]))


def ids(*shape: int) -> Tensor:
    return torch.ones(shape, dtype=torch.int64)


COLUMNS = 28


def training_rows() -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    random = np.random.default_rng(0)
    rows = random.normal(size=(4000, COLUMNS)).astype(np.float32)
    wave = np.sin(rows @ random.normal(size=COLUMNS) / 3)
    return rows, wave + rows[:, 0] * rows[:, 1] + random.normal(size=4000) / 4


def save_tabular(folder: Path, model: onnx.ModelProto) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    describe(folder, {"X": [1, COLUMNS]}, model.graph.output[-1].name)
