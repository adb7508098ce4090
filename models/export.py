"""Exports the example models in this folder. It needs torch and onnxscript: python models/export.py"""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

FOLDER = Path(__file__).parent
FEATURES = 8
EMBEDDING = 16
CATEGORIES = 20
HISTORY = 5


class TwoTower(nn.Module):  # type: ignore[misc]
    """The cosine between a query's vector and a document's, each after a small network of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.query_tower = nn.Sequential(nn.Linear(EMBEDDING, 8), nn.Tanh())
        self.document_tower = nn.Sequential(nn.Linear(EMBEDDING, 8), nn.Tanh())

    def forward(self, user: Tensor, embedding: Tensor) -> Tensor:
        return torch.cosine_similarity(self.query_tower(user), self.document_tower(embedding))


class CategoryAttention(nn.Module):  # type: ignore[misc]
    """Weighs the categories that a user has seen by their likeness to the document's. Id 0 is padding."""

    def __init__(self) -> None:
        super().__init__()
        self.categories = nn.Embedding(CATEGORIES, 4)
        self.head = nn.Linear(8, 1)

    def forward(self, history: Tensor, category: Tensor) -> Tensor:
        seen = self.categories(history)
        candidate = self.categories(category).repeat(1, HISTORY, 1)
        likeness = (seen * candidate).sum(dim=-1)
        weights = torch.where(history > 0, likeness, torch.full_like(likeness, -1e9)).softmax(dim=-1)
        interest = (weights.unsqueeze(-1) * seen).sum(dim=1)
        return torch.sigmoid(self.head(torch.cat([interest, candidate[:, 0]], dim=-1)))


def trained_ranker() -> nn.Module:
    """A small network, fitted to a made-up relevance."""
    ranker = nn.Sequential(nn.Linear(FEATURES, 6), nn.ReLU(), nn.Linear(6, 1))
    features = torch.randn(2000, FEATURES)
    relevance = features[:, :1] + features[:, 1:2].abs() - 0.5 * features[:, 2:3]
    optimizer = torch.optim.Adam(ranker.parameters(), lr=0.02)
    for _ in range(200):
        optimizer.zero_grad()
        nn.functional.mse_loss(ranker(features), relevance).backward()
        optimizer.step()
    return ranker


def export(name: str, model: nn.Module, inputs: dict[str, Tensor]) -> None:
    program = torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=["relevance"],
        verbose=False,
    )
    proto = program.model_proto
    # The exporter notes the Python source of each node, with the paths of this machine.
    for item in (
        proto.graph,
        *proto.graph.node,
        *proto.graph.input,
        *proto.graph.output,
        *proto.graph.value_info,
    ):
        item.ClearField("metadata_props")
    onnx.save(proto, FOLDER / f"{name}.onnx")


def main() -> None:
    torch.manual_seed(0)
    export("ranker", trained_ranker(), {"features": torch.zeros(1, FEATURES)})
    export("two_tower", TwoTower(), {"user": torch.ones(1, EMBEDDING), "embedding": torch.ones(1, EMBEDDING)})
    ids = {
        "history": torch.ones(1, HISTORY, dtype=torch.int64),
        "category": torch.ones(1, 1, dtype=torch.int64),
    }
    export("category_attention", CategoryAttention(), ids)


if __name__ == "__main__":
    main()
