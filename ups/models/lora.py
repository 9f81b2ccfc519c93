"""Low-rank adaptation (LoRA, Hu et al.) of a pretrained network."""

from torch import nn


def add_lora_adapters(network: nn.Module, rank: int) -> None:
    """Freeze `network`, and add adapters to its linear layers, or to its convolutions if none."""
    import peft  # takes seconds to import

    layers = dict(network.named_modules())
    names = [name for name, layer in layers.items() if type(layer) is nn.Linear] or [
        name for name, layer in layers.items() if type(layer) is nn.Conv2d and layer.groups == 1
    ]
    config = peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=names)
    peft.inject_adapter_in_model(config, network)
