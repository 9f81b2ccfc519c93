"""SigLIP's text tower, read from an OpenCLIP checkpoint. timm has only the image tower."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import nn

HEAD_WIDTH = 64
LAYER_NORM_EPS = 1e-6
BATCH_SIZE = 16
# The modules of nn.TransformerEncoderLayer, and their names in OpenCLIP.
MODULE_NAMES = {
    "self_attn": "attn",
    "linear1": "mlp.c_fc",
    "linear2": "mlp.c_proj",
    "norm1": "ln_1",
    "norm2": "ln_2",
}


@torch.inference_mode()
def embed_texts(texts: list[str], weights_path: Path, tokenizer_path: Path) -> np.ndarray:
    """Return (len(texts), width) embeddings with unit norm."""
    with safe_open(weights_path, "pt") as file:
        keys = [key for key in list(file.keys()) if key.startswith("text.")]
        state = {key.removeprefix("text."): file.get_tensor(key) for key in keys}
    context_length, width = state["positional_embedding"].shape
    tokenizer = Tokenizer.from_file(str(tokenizer_path))
    tokenizer.enable_truncation(context_length)
    tokenizer.enable_padding(length=context_length)  # the model attends to the padding too
    token_ids = torch.tensor([tokenizer.encode(text).ids for text in texts])

    layer_count = sum(key.endswith(".ln_1.weight") for key in state)
    layers = nn.Sequential(*(_load_layer(state, index) for index in range(layer_count)))
    last_tokens = [
        layers(state["token_embedding.weight"][batch] + state["positional_embedding"])[:, -1]
        for batch in token_ids.split(BATCH_SIZE)
    ]
    norm_parameters = (state["ln_final.weight"], state["ln_final.bias"], LAYER_NORM_EPS)
    pooled = F.layer_norm(torch.cat(last_tokens), (width,), *norm_parameters)
    embeddings = F.linear(pooled, state["text_projection.weight"], state["text_projection.bias"])
    return F.normalize(embeddings).numpy()


def _load_layer(state: dict[str, torch.Tensor], index: int) -> nn.Module:
    prefix = f"transformer.resblocks.{index}"
    hidden_width, width = state[f"{prefix}.mlp.c_fc.weight"].shape
    layer = nn.TransformerEncoderLayer(
        width,
        width // HEAD_WIDTH,
        hidden_width,
        # torch's fused path would replace a GELU module by the exact function.
        activation=lambda inputs: F.gelu(inputs, approximate="tanh"),
        layer_norm_eps=LAYER_NORM_EPS,
        batch_first=True,
        norm_first=True,
        device="meta",
    )
    layer_state = {}
    for key in layer.state_dict():
        module_name, parameter_name = key.split(".", 1)
        layer_state[key] = state[f"{prefix}.{MODULE_NAMES[module_name]}.{parameter_name}"]
    layer.load_state_dict(layer_state, assign=True)
    return layer.eval()
