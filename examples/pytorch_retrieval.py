"""Trains two towers in PyTorch, prepares a feed, retrieves with the model, and reranks the hits.

pip install torch onnx onnxscript
python examples/pytorch_retrieval.py DIR

Afterwards, with Vespa running:
vespa deploy DIR/app && vespa feed DIR/feed.jsonl && vespa query --file DIR/query.json
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import onnx2expr

RERANKING = """rank-profile reranked inherits towers {
    second-phase {
        expression: firstPhase + 0.1 * attribute(item){d0:0,d1:0}
    }
}
"""


class Towers(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.user_tower = nn.Sequential(nn.Linear(16, 128), nn.ReLU(), nn.Linear(128, 32))
        self.item_tower = nn.Sequential(nn.Linear(24, 128), nn.ReLU(), nn.Linear(128, 32))

    def forward(self, user: Tensor, item: Tensor) -> Tensor:
        return torch.sigmoid(5 * torch.cosine_similarity(self.user_tower(user), self.item_tower(item)))


torch.manual_seed(0)
users, items = torch.randn(2000, 16), torch.randn(2000, 24)
clicks = ((users * items[:, :16]).sum(1) > 0).float()
model = Towers()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(50):
    optimizer.zero_grad()
    nn.functional.binary_cross_entropy(model(users, items), clicks).backward()
    optimizer.step()

# The item's tower moves to feed time, and its vector gets a nearest-neighbour index.
folder = Path(sys.argv[1])
app = folder / "app"
exported = torch.onnx.export(model.eval(), (users[:1], items[:1]), dynamo=True, verbose=False)
program = onnx2expr.compile(
    exported.model_proto, name="towers", inputs={"user": "query(user)"}, store="item", retrieve=True
)
program.write(app)
(app / "schemas/towers/reranked.profile").write_text(RERANKING)

documents = [
    {"put": f"id:shop:towers::{n}", "fields": {"item": item.tolist()}} for n, item in enumerate(items)
]
feed = onnx2expr.Feeder(app).prepare(documents)
(folder / "feed.jsonl").write_text("".join(json.dumps(document) + "\n" for document in feed))

body = {"input.query(user)": users[:1].tolist(), "ranking.profile": "reranked"}
query = onnx2expr.Retriever(app).query(body, target_hits=10)
(folder / "query.json").write_text(json.dumps(query))

# What Vespa's index does: find the stored vectors with the smallest angle to the query's.
field = next(name for name in feed[0]["fields"] if "angular" in name)
vectors = np.stack([np.frombuffer(bytes.fromhex(each["fields"][field]["values"]), ">f4") for each in feed])
nearest = np.argsort(-vectors @ np.array(query[f"input.query({field})"]))[:10]
expected = model(users[:1], items).detach()
assert set(nearest) == set(expected.topk(10).indices.tolist())

reranked = onnx2expr.open_package(app, "reranked").evaluate_files(
    folder / "feed.jsonl", query=folder / "query.json"
)
assert reranked.scores is not None
np.testing.assert_allclose(reranked.scores, expected + 0.1 * items[:, 0], atol=1e-5)
print(
    "For this user, the profile gives",
    [reranked.ids[n] for n in nearest[np.argsort(-reranked.scores[nearest])][:3]],
)
