"""A network's inference loop: MC dropout that runs the trunk once for each view."""

import numpy as np
import torch
from torch import Tensor, nn

from ups.config.infer import InferConfig
from ups.inference.fusion import fuse_conv_batch_norm
from ups.inference.int8 import Int8Conv, compute_input_maxima
from ups.inference.views import apply_tta_view
from ups.models.compilation import compile_deterministic_layers, is_compilation_worthwhile
from ups.models.device import ComputeContext
from ups.models.dropout import MCDropout
from ups.models.inputs import convert_to_model_input, sample_frames
from ups.models.network import Network
from ups.models.registry import get_architecture
from ups.models.spec import ModelSpec


class MCDropoutPredictor(nn.Module):
    """Scores samples with `config.passes` stochastic passes.

    Pass i uses view `i % view_count`, and dropout masks seeded by (seed, generation, i). The
    constructor fuses `network` and moves it to the device in place, so it cannot train afterwards.
    """

    def __init__(
        self, network: Network, spec: ModelSpec, config: InferConfig, compute: ComputeContext
    ) -> None:
        super().__init__()
        self.network = network
        self.spec = spec
        self.config = config
        self.compute = compute
        self.dropout_layers = [layer for layer in network.modules() if isinstance(layer, MCDropout)]
        self.view_count = 1 if spec.reads_features else min(config.views, config.passes)
        self.flip = spec.train.flip and spec.train.augment != "none"
        is_builtin = get_architecture(spec).is_builtin
        is_quantized = is_builtin and compute.has_int8 and spec.model.int8
        input_maxima = compute_input_maxima(network) if is_quantized else {}
        fuse_conv_batch_norm(network.eval())
        network.to(compute.device).to_channels_last()
        for name, layer in list(network.named_modules()):
            if name in input_maxima:
                network.set_submodule(name, Int8Conv(layer, input_maxima[name], compute))
            elif is_builtin and isinstance(layer, nn.Conv2d | nn.Conv3d):
                layer.to(compute.dtype)  # otherwise autocast converts the weights in each pass

    def compile_if_worthwhile(self, sample_count: int) -> None:
        """On CUDA, compile a built-in image network if `sample_count` samples repay the delay."""
        shape = self.spec.stored_shape
        if (
            self.compute.device.type == "cuda"
            and get_architecture(self.spec).is_builtin
            and self.spec.train.compile is not False
            and len(shape) == 3
            and is_compilation_worthwhile(sample_count * self.config.passes, shape[0])
        ):
            batch_size = self.compute.get_inference_batch_size(shape)
            self.network.trunk = compile_deterministic_layers(self.network.trunk, batch_size)
            self.network.body = compile_deterministic_layers(self.network.body, batch_size)

    def set_dropout_seed(self, pass_index: int | None) -> None:
        """Select the dropout masks of one pass. None disables dropout."""
        for layer_index, layer in enumerate(self.dropout_layers):
            layer.seed = None
            if pass_index is not None and self.config.dropout:
                layer.seed = (self.spec.seed, self.spec.generation, pass_index, layer_index)

    def forward(self, inputs: Tensor) -> dict[str, Tensor]:
        """Score a batch of model inputs.

        Returns:
            `mean` and `var`, the moments over the passes, and `plain`, the probabilities without
            dropout, each of shape (N, classes); `embedding`, of shape (N, width); and, if a
            temperature applies, `tempered_mean` and `tempered_var`.
        """
        inputs = sample_frames(inputs, self.spec.model.frames)
        pass_count = 0
        for view_index in range(self.view_count):
            with self.compute.autocast():
                view = apply_tta_view(inputs, view_index, flip=self.flip)
                trunk_output = self.network.forward_trunk(view)
            if view_index == 0:
                plain, embedding = self._run_pass(trunk_output, inputs, None)
                mean = torch.zeros_like(plain)
                squared_error_sum = torch.zeros_like(plain)
            for pass_index in range(view_index, self.config.passes, self.view_count):
                probabilities = plain
                if pass_index or self.config.dropout:
                    probabilities, _ = self._run_pass(trunk_output, inputs, pass_index)
                pass_count += 1  # Welford's algorithm: memory does not grow with the passes
                delta = probabilities - mean
                mean = mean + delta / pass_count
                squared_error_sum = squared_error_sum + delta * (probabilities - mean)
        variance = squared_error_sum / max(1, pass_count - 1)
        scores = {"plain": plain[0], "embedding": embedding, "mean": mean[0], "var": variance[0]}
        if len(mean) > 1:
            scores |= {"tempered_mean": mean[1], "tempered_var": variance[1]}
        return scores

    @torch.inference_mode()
    def score(self, rows: np.ndarray | Tensor) -> dict[str, np.ndarray]:
        """Apply `forward` in batches to rows of pixels.npy or features.npy."""
        batch_size = self.compute.get_inference_batch_size(tuple(rows.shape[1:]))
        results = [
            self(convert_to_model_input(batch.to(self.compute.device)))
            for batch in torch.as_tensor(rows).split(batch_size)
        ]
        return {
            name: torch.cat([result[name] for result in results]).cpu().numpy()
            for name in results[0]
        }

    def _run_pass(
        self, trunk_output: Tensor, inputs: Tensor, pass_index: int | None
    ) -> tuple[Tensor, Tensor]:
        """Return the probabilities, of shape (temperatures, N, classes), and the embedding."""
        self.set_dropout_seed(pass_index)
        with self.compute.autocast():
            embedding = self.network.forward_features(trunk_output, inputs).float()
        # The head runs in fp32: bf16's rounding error exceeds small deviations between passes.
        logits = self.spec.logit_scale * self.network.head(embedding)
        if not self.spec.space.is_single_label:
            return logits.sigmoid()[None], embedding
        if self.config.temperature == 1:
            return logits.softmax(1)[None], embedding
        return torch.stack([logits, logits / self.config.temperature]).softmax(2), embedding
