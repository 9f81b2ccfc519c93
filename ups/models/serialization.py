"""Reads and writes a network's model.safetensors."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from ups.artifacts.tables import encode_metadata, translate_read_errors
from ups.models.network import Network
from ups.models.registry import restore_model
from ups.models.spec import ModelSpec, read_model_spec


def save_model(path: Path, network: Network, spec: ModelSpec) -> None:
    """Write the weights of `network`, with `spec` as the file's metadata."""
    # safetensors rejects tensors that share memory, such as tied weights.
    state = {name: value.cpu().contiguous().clone() for name, value in network.state_dict().items()}
    path.write_bytes(save(state, encode_metadata(spec.to_metadata())))


def load_model(path: Path, backbone_directory: Path) -> tuple[Network, ModelSpec]:
    """Return the stored network, on the CPU and in evaluation mode, and its spec."""
    spec = read_model_spec(path)
    with translate_read_errors(path, SafetensorError):
        state = load_file(path)
    return restore_model(spec, backbone_directory, state), spec
