"""A scorer as one torch module, for tracing."""

import torch
from torch import Tensor, nn

from ups.config.infer import InferConfig
from ups.heads.backend import Backend
from ups.heads.ensemble import Head
from ups.models.inputs import convert_to_model_input

TORCH_BACKEND = Backend(torch, lambda queries, keys, k: (queries @ keys.T).topk(k))


class ExportModule(nn.Module):
    """Maps rows of pixels.npy to the (sample_count, class_count) mean and variance."""

    def __init__(
        self, feature_module: nn.Module | None, model: nn.Module | Head, config: InferConfig
    ) -> None:
        super().__init__()
        self.feature_module = feature_module
        self.model = model
        self.config = config
        self.eval().requires_grad_(False)

    def forward(self, stored_rows: Tensor) -> tuple[Tensor, Tensor]:
        inputs = (self.feature_module or convert_to_model_input)(stored_rows)
        if isinstance(self.model, Head):
            scores = self.model.score(inputs, self.config, TORCH_BACKEND)
        else:
            scores = self.model(inputs)
        return scores["mean"], scores["var"]
