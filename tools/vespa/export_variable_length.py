"""Exports rankers over variable-length data, each with an application, a feed, a query and PyTorch's scores.

python tools/vespa/export_variable_length.py DIR
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from exporting import Forward, Layers, Model, mlp
from torch import Tensor, cat, nn, randint, randn
from torch.nn import functional

Inputs = dict[str, Tensor]
Json = dict[str, Any]

DOCUMENTS = 40
SERVICES = """<services version="1.0">
  <container id="default" version="1.0"><search/><document-api/></container>
  <content id="content" version="1.0">
    <min-redundancy>1</min-redundancy>
    <documents><document type="doc" mode="index"/></documents>
    <nodes><node hostalias="node1" distribution-key="0"/></nodes>
  </content>
</services>
"""


@dataclass
class Case:
    forward: Forward
    layers: dict[str, nn.Module]
    fields: dict[str, str]
    query_types: dict[str, str]
    bindings: dict[str, str]
    # By input: the name of its axis 1.
    axes: dict[str, str]
    # The model's inputs, and the same values as Vespa takes them.
    query: tuple[Inputs, Json]
    document: Callable[[int], tuple[Inputs, Json]]
    shortest: int = 1


def rows(value: Tensor, labels: list[int] | None = None) -> Json:
    """A batch of one as a mapped tensor, with its rows out of order."""
    cells = value[0].tolist()
    return {str(labels[row] if labels else row): cells[row] for row in torch.randperm(len(cells)).tolist()}


def vector(name: str, size: int) -> tuple[Inputs, Json]:
    value = randn(1, size)
    return {name: value}, {name: value[0].tolist()}


def mapped(name: str, length: int, size: int) -> tuple[Inputs, Json]:
    value = randn(1, length, size)
    return {name: value}, {name: rows(value)}


def array(name: str, length: int, below: int) -> tuple[Inputs, Json]:
    value = randint(below, (1, length))
    return {name: value}, {name: value[0].tolist()}


def self_attention() -> Case:
    def forward(m: Layers, query: Tensor, sentences: Tensor) -> Tensor:
        return (m.encoder(sentences).mean(1) * query).sum(1)

    return Case(
        forward,
        {"encoder": nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)},
        {"sentences": "tensor<float>(s{},x[16])"},
        {"query": "tensor<float>(x[16])"},
        {"query": "query(query)", "sentences": "attribute(sentences)"},
        {"sentences": "sentence_count"},
        vector("query", 16),
        lambda length: mapped("sentences", length, 16),
    )


def embedding_bags(dynamo: bool) -> Case:
    # The older exporter takes no padding_idx. The newer one needs it, and fixes a batch's bag length.
    padding = 0 if dynamo else None

    def bag(layer: nn.Module, ids: Tensor) -> Tensor:
        return layer(ids[0], torch.zeros(1, dtype=torch.int64)) if dynamo else layer(ids)

    def forward(m: Layers, user: Tensor, genres: Tensor, actors: Tensor) -> Tensor:
        return m.head(cat([user, bag(m.genres, genres), bag(m.actors, actors)], 1)).sigmoid()

    def document(length: int) -> tuple[Inputs, Json]:
        genres, actors = array("genres", 1 + length % 4, 20), array("actors", length, 6)
        return genres[0] | actors[0], genres[1] | actors[1]

    return Case(
        forward,
        {
            "genres": nn.EmbeddingBag(20, 8, mode="sum", padding_idx=padding),
            "actors": nn.EmbeddingBag(300, 8, mode="mean", padding_idx=padding),
            "head": mlp(24, 16, 1),
        },
        {"genres": "array<int>", "actors": "array<long>"},
        {"user": "tensor<float>(x[8])"},
        {"user": "query(user)", "genres": "attribute(genres)", "actors": "attribute(actors)"},
        {"genres": "genre_count", "actors": "actor_count"},
        vector("user", 8),
        document,
    )


def top_passages() -> Case:
    def forward(m: Layers, query: Tensor, passages: Tensor) -> Tensor:
        similarity = functional.cosine_similarity(m.project(passages), query.unsqueeze(1), dim=2)
        return m.mix(similarity.topk(3, dim=1).values)

    return Case(
        forward,
        {"project": nn.Linear(24, 12), "mix": nn.Linear(3, 1)},
        {"passages": "tensor<float>(p{},x[24])"},
        {"query": "tensor<float>(x[12])"},
        {"query": "query(query)", "passages": "attribute(passages)"},
        {"passages": "passage_count"},
        vector("query", 12),
        lambda length: mapped("passages", length, 24),
        shortest=3,
    )


def time_decay() -> Case:
    def forward(m: Layers, clicks: Tensor, ages: Tensor, item: Tensor) -> Tensor:
        recency = 0.9 ** torch.arange(clicks.shape[1], dtype=torch.float32)
        weights = torch.exp(-ages / 7) * recency
        weights = weights / weights.sum(1, keepdim=True)
        interest = torch.bmm(weights.unsqueeze(1), clicks).squeeze(1)
        return m.head(cat([interest * item, clicks[:, 0] * item], 1))

    clicks, ages = randn(1, 11, 16), 30 * torch.rand(1, 11)
    return Case(
        forward,
        {"head": mlp(32, 16, 1)},
        {"item": "tensor<float>(x[16])"},
        {"clicks": "tensor<float>(c{},x[16])", "ages": "tensor<float>(c{})"},
        {"clicks": "query(clicks)", "ages": "query(ages)", "item": "attribute(item)"},
        {"clicks": "click_count", "ages": "click_count"},
        ({"clicks": clicks, "ages": ages}, {"clicks": rows(clicks), "ages": rows(ages)}),
        lambda _: vector("item", 16),
    )


def kernel_pooling() -> Case:
    def forward(m: Layers, terms: Tensor, words: Tensor) -> Tensor:
        query = functional.normalize(terms, dim=2)
        document = functional.normalize(m.embedding(words), dim=2)
        similarity = (query @ document.transpose(1, 2)).unsqueeze(3)
        kernels = torch.exp(-((similarity - torch.linspace(-0.9, 0.9, 7)) ** 2) / (2 * 0.1**2))
        return m.out(0.01 * torch.log(kernels.sum(2).clamp(min=1e-10)).sum(1))

    return Case(
        forward,
        {"embedding": nn.Embedding(500, 16), "out": nn.Linear(7, 1)},
        {"words": "array<int>"},
        {"terms": "tensor<float>(t{},x[16])"},
        {"terms": "query(terms)", "words": "attribute(words)"},
        {"terms": "term_count", "words": "word_count"},
        mapped("terms", 4, 16),
        lambda length: array("words", length, 500),
    )


def sparse_product() -> Case:
    def forward(m: Layers, asked: Tensor, asked_weights: Tensor, terms: Tensor, weights: Tensor) -> Tensor:
        matches = (asked.unsqueeze(2) == terms.unsqueeze(1)).float()
        impacts = torch.log1p(weights.relu()) * m.importance(terms).squeeze(2)
        return (matches * asked_weights.unsqueeze(2) * impacts.unsqueeze(1)).sum((1, 2))

    def sparse(ids_name: str, weights_name: str, length: int) -> tuple[Inputs, Json]:
        terms, weights = torch.randperm(100)[None, :length], 1 + randn(1, length)
        return {ids_name: terms, weights_name: weights}, {ids_name: rows(weights, terms[0].tolist())}

    return Case(
        forward,
        {"importance": nn.Embedding(100, 1)},
        {"terms": "tensor<float>(term{})"},
        {"asked": "tensor<float>(term{})"},
        {
            "asked": "query(asked)",
            "asked_weights": "query(asked)",
            "terms": "attribute(terms)",
            "weights": "attribute(terms)",
        },
        {"asked": "asked_count", "asked_weights": "asked_count", "terms": "count", "weights": "count"},
        sparse("asked", "asked_weights", 25),
        lambda length: sparse("terms", "weights", length),
    )


def masked_pooling() -> Case:
    size = 48

    def forward(m: Layers, query: Tensor, reviews: Tensor, mask: Tensor) -> Tensor:
        logits = m.attend(torch.tanh(m.key(reviews) + query.unsqueeze(1))).squeeze(2)
        weights = logits.masked_fill(mask == 0, -1e9).softmax(1)
        attended = (weights.unsqueeze(2) * reviews).sum(1)
        average = (reviews * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
        return m.head(cat([attended, average], 1))

    def document(length: int) -> tuple[Inputs, Json]:
        inputs, fields = mapped("reviews", length, 16)
        padded = functional.pad(inputs["reviews"], (0, 0, 0, size - length))
        return {"reviews": padded, "mask": (torch.arange(size) < length).long()[None]}, fields

    return Case(
        forward,
        {"key": nn.Linear(16, 8), "attend": nn.Linear(8, 1), "head": mlp(32, 16, 1)},
        {"reviews": "tensor<float>(r{},x[16])"},
        {"query": "tensor<float>(x[8])"},
        {"query": "query(query)", "reviews": "attribute(reviews)"},
        {},
        vector("query", 8),
        document,
    )


def set_statistics() -> Case:
    def forward(m: Layers, user: Tensor, offers: Tensor) -> Tensor:
        hidden = m.element(cat([offers, user.unsqueeze(1).expand(-1, offers.shape[1], -1)], 2))
        pooled = [hidden.amax(1), hidden.amin(1), hidden.std(1, unbiased=False), hidden.logsumexp(1)]
        return m.head(cat(pooled, 1))

    return Case(
        forward,
        {"element": nn.Sequential(nn.Linear(10, 12), nn.LayerNorm(12), nn.GELU()), "head": mlp(48, 16, 1)},
        {"offers": "tensor<float>(offer{},x[6])"},
        {"user": "tensor<float>(x[4])"},
        {"user": "query(user)", "offers": "attribute(offers)"},
        {"offers": "offer_count"},
        vector("user", 4),
        lambda length: mapped("offers", length, 6),
    )


def write_application(folder: Path, case: Case) -> None:
    fields = "".join(
        f"        field {name} type {kind} {{\n            indexing: attribute\n        }}\n"
        for name, kind in case.fields.items()
    )
    inputs = "".join(f"            query({name}) {kind}\n" for name, kind in case.query_types.items())
    (folder / "schemas").mkdir(parents=True, exist_ok=True)
    (folder / "services.xml").write_text(SERVICES)
    (folder / "schemas" / "doc.sd").write_text(
        f"schema doc {{\n    document doc {{\n{fields}    }}\n"
        f"    rank-profile base {{\n        inputs {{\n{inputs}        }}\n    }}\n}}\n"
    )


def export_model(path: Path, model: Model, case: Case, dynamo: bool) -> None:
    example = case.query[0] | case.document(7)[0]
    dimensions = {axis: torch.export.Dim(axis) for axis in case.axes.values()}
    shapes = tuple({1: dimensions[case.axes[name]]} if name in case.axes else None for name in example)
    axes = {name: {1: axis} for name, axis in case.axes.items()}
    options = {"dynamic_shapes": (shapes,), "external_data": False} if dynamo else {"dynamic_axes": axes}
    torch.onnx.export(
        model,
        tuple(example.values()),
        path,
        input_names=list(example),
        output_names=["score"],
        dynamo=dynamo,
        verbose=False,
        **options,
    )


def write_case(folder: Path, case: Case, dynamo: bool) -> None:
    write_application(folder / "app", case)
    model = Model(case.forward, case.layers).eval()
    export_model(folder / "model.onnx", model, case, dynamo)

    options = ["--schema", "doc", "--inherits", "base", "--name", "m"]
    for name, expression in case.bindings.items():
        options += ["--input", f"{name}={expression}"]
    (folder / "options.json").write_text(json.dumps(options))
    query = {f"input.query({name})": value for name, value in case.query[1].items()}
    (folder / "query.json").write_text(
        json.dumps({"yql": "select * from doc where true", "ranking.profile": "m"} | query)
    )

    feed, expected = "", "id,score\n"
    for number in range(DOCUMENTS):
        inputs, fields = case.document(case.shortest + number)
        score = model(*case.query[0].values(), *inputs.values()).item()
        feed += json.dumps({"put": f"id:s:doc::{number}", "fields": fields}) + "\n"
        expected += f"id:s:doc::{number},{score:.9g}\n"
    (folder / "feed.jsonl").write_text(feed)
    (folder / "expected.csv").write_text(expected)


def cases(dynamo: bool) -> dict[str, Case]:
    torch.manual_seed(0)
    # The older exporter writes the example's length into attention, and the model then takes no other.
    attention = {"self_attention": self_attention()} if dynamo else {}
    return attention | {
        "embedding_bags": embedding_bags(dynamo),
        "top_passages": top_passages(),
        "time_decay": time_decay(),
        "kernel_pooling": kernel_pooling(),
        "sparse_product": sparse_product(),
        "masked_pooling": masked_pooling(),
        "set_statistics": set_statistics(),
    }


if __name__ == "__main__":
    for exporter in "dynamo", "script":
        for case_name, made in cases(exporter == "dynamo").items():
            write_case(Path(sys.argv[1]) / f"{case_name}_{exporter}", made, exporter == "dynamo")
