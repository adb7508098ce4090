"""Transformers whose weights lie beyond the caches, with the free batch and length of usual exports."""

import shutil
from pathlib import Path

import torch
from exporting import Model, describe, ids
from huggingface_hub import hf_hub_download
from transformers import BertConfig, BertForSequenceClassification

TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def download_minilm(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(
        hf_hub_download("cross-encoder/ms-marco-MiniLM-L6-v2", "onnx/model.onnx"), folder / "model.onnx"
    )
    describe(folder, {name: [1, 96] for name in TOKEN_INPUTS}, "logits")


def export_bert(folder: Path, config: BertConfig, tokens: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    model = Model(lambda m, *inputs: m.bert(*inputs).logits, {"bert": BertForSequenceClassification(config)})
    torch.onnx.export(
        model.eval(),
        tuple(ids(2, tokens) for _ in TOKEN_INPUTS),
        folder / "model.onnx",
        input_names=TOKEN_INPUTS,
        output_names=["logits"],
        dynamic_axes={name: {0: "batch", 1: "length"} for name in TOKEN_INPUTS} | {"logits": {0: "batch"}},
        dynamo=False,
        opset_version=17,
    )
    describe(folder, {name: [1, tokens] for name in TOKEN_INPUTS}, "logits")


def export_large(root: Path) -> None:
    download_minilm(root / "minilm_cross_encoder")
    # BERT's own sizes: 109 million parameters.
    export_bert(root / "bert_base", BertConfig(num_labels=1, attn_implementation="eager"), 64)
