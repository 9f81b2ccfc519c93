"""Random seeds, and the data-dependent initialization of a new network."""

from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import torch
from torch import nn

from ups.artifacts.samples import Samples
from ups.models.inputs import convert_to_model_input
from ups.models.network import FittedLayer, Network
from ups.models.registry import create_model
from ups.models.spec import ModelSpec
from ups.training.sampler import BATCH_ORDER_STREAM, TrainingSet

TORCH_STREAM = BATCH_ORDER_STREAM + 1
FIT_VALUE_COUNT = 2**22  # input values from which the fitted layers are computed
MIN_FIT_SAMPLE_COUNT = 32


def fork_random_state(device: torch.device) -> AbstractContextManager[None]:
    """Restore torch's generators on exit, so that training does not disturb the caller's."""
    if device.type == "cpu":
        return torch.random.fork_rng(devices=[])
    return torch.random.fork_rng(devices=[device], device_type=device.type)


def seed_generators(spec: ModelSpec, counter: int, device: torch.device) -> None:
    """Seed torch from the run's seed, the generation and `counter`. Graph replays use it too."""
    entropy = [spec.seed, spec.generation, TORCH_STREAM, counter]
    seed = int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0]) >> 1
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


def initialize_network(
    spec: ModelSpec,
    samples: Samples,
    training_set: TrainingSet,
    input_rows: np.ndarray,
    backbone_directory: Path,
) -> Network:
    """Return a new network on the CPU, with its fixed layers and tag biases fitted to the data."""
    network = create_model(spec, backbone_directory)
    sample_count = max(MIN_FIT_SAMPLE_COUNT, FIT_VALUE_COUNT // input_rows[0].size)
    row_indices = samples.rows[samples.get_split_mask("labelled", "pool")][:sample_count]
    inputs = convert_to_model_input(torch.from_numpy(input_rows[row_indices]))
    if inputs.ndim == 5:
        inputs = inputs.transpose(1, 2).flatten(0, 1)
    with torch.no_grad():
        for layer in network.trunk.modules():
            if isinstance(layer, FittedLayer):
                layer.fit(inputs)
                inputs = layer(inputs)
        if not spec.space.is_single_label:  # tags are rare, and a bias learns that slowly
            log_odds = training_set.compute_log_odds(spec.train.label_smoothing)
            for layer in network.head.modules():
                if isinstance(layer, nn.Linear):
                    layer.bias.copy_(torch.from_numpy(log_odds))
    return network
