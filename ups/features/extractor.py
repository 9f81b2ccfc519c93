"""Frozen features of decoded samples."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ups.artifacts.backbone import METADATA_FILE_NAME, list_encoder_specs
from ups.artifacts.tables import read_json
from ups.features.int8 import Int8Linear, quantize_transformer
from ups.models.device import ComputeContext
from ups.models.inputs import convert_to_model_input
from ups.models.pretrained import Encoder

QUANTIZED_BATCH_DIVISOR = 4


class FeatureModule(nn.Module):
    """Maps uint8 rows of pixels.npy to float32 rows of features. It can be traced for export."""

    def __init__(self, backbone_directory: Path) -> None:
        super().__init__()
        self.metadata = read_json(backbone_directory / METADATA_FILE_NAME)
        self.specs = list_encoder_specs(self.metadata)
        self.encoders = nn.ModuleList(Encoder(spec, backbone_directory) for spec in self.specs)
        self.eval().requires_grad_(False)

    def forward(self, stored_rows: Tensor) -> Tensor:
        inputs = convert_to_model_input(stored_rows)
        return torch.cat([encoder(inputs).float() for encoder in self.encoders], 1)


class FeatureExtractor:
    """Maps rows of pixels.npy to rows of features.npy, in batches on the compute device."""

    def __init__(self, backbone_directory: Path, compute: ComputeContext) -> None:
        self.compute = compute
        self.module = FeatureModule(backbone_directory).to(compute.device)
        for encoder in self.module.encoders:
            encoder.get_submodule("net").to(compute.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if self.module.metadata.get("int8") and compute.has_int8 and compute.dtype == torch.float32:
            quantize_transformer(self.module, compute)
        self.is_quantized = any(isinstance(layer, Int8Linear) for layer in self.module.modules())

    @torch.inference_mode()
    def __call__(self, stored_rows: np.ndarray) -> np.ndarray:
        side = self.module.specs[0].input_size // 2  # the first layers downsample the input
        batch_size = self.compute.get_inference_batch_size(
            (*stored_rows.shape[1:-3], side, side, 3)
        )
        if self.is_quantized:  # the weights are cheap to read, so keep activations in the cache
            batch_size = max(1, batch_size // QUANTIZED_BATCH_DIVISOR)
        batches = torch.tensor(stored_rows, device=self.compute.device).split(batch_size)
        return torch.cat([self.module(batch) for batch in batches]).half().cpu().numpy()
