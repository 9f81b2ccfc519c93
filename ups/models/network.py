"""The structure that all networks share: a deterministic trunk, a stochastic body and a head."""

from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MEMORY_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}


class ParameterGroups(NamedTuple):
    """A partition of a network's trainable parameters, by how an optimizer treats them."""

    matrices: list[nn.Parameter]  # the weights of hidden linear and convolution layers
    vectors: list[nn.Parameter]  # biases, gains and embeddings
    head: list[nn.Parameter]


class Network(nn.Module):
    """Maps images (N, C, H, W) or clips (N, C, T, H, W) in [0, 1], or features (N, D), to logits.

    Args:
        trunk: The layers before the first dropout.
        body: Maps the trunk's output to the embedding (N, width).
        head: Maps the embedding to the logits.
        is_temporal: Whether the trunk accepts clips. Otherwise each frame is embedded separately,
            and the embeddings are averaged.
        is_pretrained: Whether the trunk starts from pretrained weights.
    """

    def __init__(
        self,
        trunk: nn.Module,
        body: nn.Module,
        head: nn.Module,
        *,
        is_temporal: bool = False,
        is_pretrained: bool = False,
    ) -> None:
        super().__init__()
        self.trunk = trunk
        self.body = body
        self.head = head
        self.is_temporal = is_temporal
        self.is_pretrained = is_pretrained

    def forward_trunk(self, inputs: Tensor) -> Tensor:
        if inputs.ndim == 5 and not self.is_temporal:
            inputs = inputs.transpose(1, 2).flatten(0, 1)
        return self.trunk(inputs)

    def forward_features(self, trunk_output: Tensor, inputs: Tensor) -> Tensor:
        """Return the embedding of `inputs`, given `forward_trunk(inputs)`."""
        embedding = self.body(trunk_output)
        if inputs.ndim == 5 and not self.is_temporal:
            return embedding.unflatten(0, (-1, inputs.shape[2])).mean(1)
        return embedding

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.forward_features(self.forward_trunk(inputs), inputs))

    def get_parameter_groups(self) -> ParameterGroups:
        """Partition the trainable parameters."""
        head_parameters = set(self.head.parameters())
        groups = ParameterGroups([], [], [])
        for name, parameter in self.named_parameters():
            if not parameter.requires_grad:
                continue
            # Weight norm stores the direction as `original1`.
            is_weight = name.endswith(("weight", "weight.original1"))
            if parameter in head_parameters:
                groups.head.append(parameter)
            elif is_weight and parameter.ndim > 1 and parameter[0].numel() > 1:
                groups.matrices.append(parameter)
            else:
                groups.vectors.append(parameter)
        return groups

    def to_channels_last(self) -> Self:
        """Convert the convolution weights in place. `Module.to` accepts only one rank."""
        for parameter in self.parameters():
            if memory_format := MEMORY_FORMATS.get(parameter.ndim):
                parameter.data = parameter.data.contiguous(memory_format=memory_format)
        return self


class FittedLayer(nn.Module):
    """A fixed layer at the start of a trunk, whose weights are computed from the data."""

    def fit(self, inputs: Tensor) -> None:
        raise NotImplementedError


class Standardize(FittedLayer):
    """Gives each channel or feature a mean of 0 and a standard deviation of 1."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(channel_count))
        self.scale = nn.Buffer(torch.ones(channel_count))

    def fit(self, inputs: Tensor) -> None:
        std, mean = torch.std_mean(inputs.movedim(1, -1).flatten(0, -2), 0, correction=0)
        self.mean.copy_(mean)
        self.scale.copy_(torch.where(std > 1e-6 * mean.abs(), 1 / std, 1))

    def forward(self, inputs: Tensor) -> Tensor:
        return ((inputs.movedim(1, -1) - self.mean) * self.scale).movedim(-1, 1)


class Classifier(nn.Linear):
    """A zero-initialized linear layer. `scale` multiplies the weights and their learning rate."""

    def __init__(self, width: int, class_count: int, scale: float) -> None:
        super().__init__(width, class_count)
        self.scale = scale
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        return F.linear(inputs, self.weight * self.scale, self.bias)
