"""Transformers whose weights lie beyond the caches, with the free batch and length of usual exports."""

from pathlib import Path

import torch
from exporting import Model, describe, ids
from transformers import BertConfig, BertForSequenceClassification

TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def export_cross_encoder(folder: Path, bert: BertForSequenceClassification, tokens: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        Model(lambda m, *inputs: m.bert(*inputs).logits, {"bert": bert}).eval(),
        tuple(ids(2, tokens) for _ in TOKEN_INPUTS),
        folder / "model.onnx",
        input_names=list(TOKEN_INPUTS),
        output_names=["logits"],
        dynamic_axes={name: {0: "batch", 1: "length"} for name in TOKEN_INPUTS} | {"logits": {0: "batch"}},
        dynamo=False,
        opset_version=17,
    )
    describe(folder, {name: [1, tokens] for name in TOKEN_INPUTS}, "logits")


def export_large(root: Path) -> None:
    minilm = BertForSequenceClassification.from_pretrained("cross-encoder/ms-marco-MiniLM-L6-v2")
    export_cross_encoder(root / "minilm_cross_encoder", minilm, 96)
    # BERT's own sizes, which make 109 million parameters.
    export_cross_encoder(root / "bert_base", BertForSequenceClassification(BertConfig(num_labels=1)), 64)
