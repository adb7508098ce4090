"""Trains a two-tower ranker in PyTorch, and writes it as a Vespa application.

pip install torch onnx onnxscript
python examples/pytorch_two_tower.py DIR
"""

import sys

import torch
from torch import Tensor, nn

import onnx2expr


class TwoTower(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.user_tower = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 8))
        self.item_tower = nn.Sequential(nn.Linear(24, 32), nn.ReLU(), nn.Linear(32, 8))

    def forward(self, user: Tensor, item: Tensor) -> Tensor:
        return torch.sigmoid((self.user_tower(user) * self.item_tower(item)).sum(1))


torch.manual_seed(0)
users, items = torch.randn(2000, 16), torch.randn(2000, 24)
clicks = ((users * items[:, :16]).sum(1) > 0).float()

model = TwoTower()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(100):
    optimizer.zero_grad()
    nn.functional.binary_cross_entropy(model(users, items), clicks).backward()
    optimizer.step()

# Export for one document. Binding the user to query() makes its tower run once for each query.
exported = torch.onnx.export(model.eval(), (users[:1], items[:1]), dynamo=True, verbose=False)
program = onnx2expr.compile(exported.model_proto, name="two_tower", inputs={"user": "query(user)"})
program.write(sys.argv[1])
print(program.verification)

scores = torch.tensor(program.evaluate({"user": users[:1].numpy(), "item": items.numpy()}).scores)
torch.testing.assert_close(scores.float(), model(users[:1], items).detach())
print("The profile gives PyTorch's scores for", len(scores), "items")
