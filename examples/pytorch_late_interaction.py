"""Trains a late-interaction ranker in PyTorch, and ranks with it on packed tokens of any number.

pip install torch onnx onnxscript
python examples/pytorch_late_interaction.py DIR
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import onnx2expr

CELLS = 128
# A token's 128 bits take 16 bytes.
SCHEMA = """schema passage {
    document passage {
        field tokens type tensor<int8>(dt{},x[16]) {
            indexing: attribute
        }
    }
}
"""
SERVICES = """<services version="1.0">
  <container id="default" version="1.0"><search/><document-api/></container>
  <content id="content" version="1.0">
    <min-redundancy>1</min-redundancy>
    <documents><document type="passage" mode="index"/></documents>
    <nodes><node hostalias="node1" distribution-key="0"/></nodes>
  </content>
</services>
"""


class LateInteraction(nn.Module):  # type: ignore[misc]
    """Each token of the query finds its best match in the document, and has a learned weight."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(CELLS, CELLS)
        self.importance = nn.Linear(CELLS, 1)

    def forward(self, query: Tensor, tokens: Tensor) -> Tensor:
        best = (self.project(query) @ tokens.transpose(1, 2)).amax(2)
        return (best * self.importance(query).squeeze(2).softmax(1)).sum(1)


def bits(*shape: int) -> Tensor:
    return torch.randint(2, (*shape, CELLS)).float()


torch.manual_seed(0)
relevant, others = bits(200, 12), bits(200, 12)
queries = relevant[:, :4] - 0.5 + 0.5 * torch.randn(200, 4, CELLS)

model = LateInteraction()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(30):
    optimizer.zero_grad()
    nn.functional.softplus(model(queries, others) - model(queries, relevant)).mean().backward()
    optimizer.step()

# This stands for an application of yours, which already stores the tokens.
application = Path(sys.argv[1])
(application / "schemas").mkdir(parents=True)
(application / "schemas" / "passage.sd").write_text(SCHEMA)
(application / "services.xml").write_text(SERVICES)

# Leave both lengths symbolic, and bind each to a mapped dimension.
lengths = {"query": {1: torch.export.Dim("query_length")}, "tokens": {1: torch.export.Dim("length")}}
exported = torch.onnx.export(
    model.eval(), (queries[:1], relevant[:1]), dynamic_shapes=lengths, dynamo=True, verbose=False
)
program = onnx2expr.compile(
    exported.model_proto,
    name="late_interaction",
    inputs={
        "query": ("query(qt)", "tensor<float>(qt{},x[128])"),
        "tokens": ("unpack_bits(attribute(tokens))", "tensor<float>(dt{},x[128])"),
    },
)
program.write(application, schema="passage")
print(program.verification)

# Score a feed and a query as Vespa takes them. Each document has its own length.
documents = [bits(length) for length in range(1, 41)]
with tempfile.TemporaryDirectory() as folder:
    feed, query = Path(folder, "feed.json"), Path(folder, "query.json")
    packed = [np.packbits(tokens.bool().numpy(), axis=1).view(np.int8).tolist() for tokens in documents]
    puts = [
        {"put": f"id:example:passage::{number}", "fields": {"tokens": dict(enumerate(rows))}}
        for number, rows in enumerate(packed)
    ]
    feed.write_text(json.dumps(puts))
    query.write_text(json.dumps({"input.query(qt)": dict(enumerate(queries[0].tolist()))}))
    scores = torch.tensor(onnx2expr.open_package(application).evaluate_files(feed, query=query).scores)

expected = torch.cat([model(queries[:1], tokens[None]) for tokens in documents]).detach()
torch.testing.assert_close(scores.float(), expected, rtol=1e-4, atol=1e-4)
print("The profile gives PyTorch's scores for", len(scores), "documents")
