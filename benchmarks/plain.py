"""The unoptimized baselines for speed: fp32, eager, and with per-sample augmentation in Pillow.

Each `time_` function returns seconds, and should run in its own process.
"""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from benchmarks.timing import measure_best_times
from benchmarks.trainers import create_random_dataset, create_spec
from ups.artifacts.backbone import METADATA_FILE_NAME, EncoderSpec
from ups.artifacts.tables import read_json
from ups.models.dropout import MCDropout
from ups.models.pretrained import Encoder
from ups.models.registry import create_model
from ups.runtime.threads import get_thread_count

BATCH_SIZE = 128
AUGMENTATIONS = (
    transforms.RandAugment(3, 4),
    transforms.RandomHorizontalFlip(),
    transforms.RandomCrop(32, 4, padding_mode="reflect"),
    transforms.ColorJitter(0.4, 0.4, 0.4),
)


class ImageDataset(Dataset):
    def __init__(self, pixels: np.ndarray, *operations: object) -> None:
        self.pixels = pixels
        self.transform = transforms.Compose([*operations, transforms.ToTensor()])

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.pixels[index])), index % 10


def create_cnn13() -> nn.Module:
    """Return CNN-13 with torch's dropout layers and default memory format."""
    spec = create_spec(create_random_dataset(1), {"name": "cnn13", "dropout": 0.3})
    network = create_model(spec, Path())
    for name, layer in list(network.named_modules()):
        if isinstance(layer, MCDropout):
            network.set_submodule(name, nn.Dropout(layer.rate))
    return network


def iterate_training_steps(network: nn.Module, pixels: np.ndarray) -> Iterator[None]:
    """Take one step of the paper's recipe for each item."""
    optimizer = torch.optim.SGD(network.train().parameters(), 0.03, 0.9, nesterov=True)
    loader = DataLoader(ImageDataset(pixels, *AUGMENTATIONS), BATCH_SIZE, True, drop_last=True)
    while True:
        for images, labels in loader:
            F.cross_entropy(network(images), labels).backward()
            optimizer.step()
            optimizer.zero_grad()
            yield


@torch.no_grad()
def score_images(network: nn.Module, pixels: np.ndarray) -> list[tuple[float, float]]:
    """Return each image's confidence and uncertainty over ten passes."""
    for layer in network.eval().modules():
        if isinstance(layer, nn.Dropout):
            layer.train()
    scores = []
    for images, _ in DataLoader(ImageDataset(pixels), BATCH_SIZE):
        probabilities = torch.stack([network(images).softmax(1) for _ in range(10)])
        for std, mean in zip(*torch.std_mean(probabilities, 0), strict=True):
            scores.append((float(mean.max()), float(std[mean.argmax()])))
    return scores


def time_cnn13(pixels: np.ndarray) -> tuple[float, float]:
    """Time one training step, and ten passes over `pixels`."""
    network = create_cnn13()
    steps = iterate_training_steps(network, pixels)
    (step_seconds,) = measure_best_times(lambda: next(steps), rounds=4)
    (score_seconds,) = measure_best_times(lambda: score_images(network, pixels), rounds=2)
    return step_seconds, score_seconds


def time_pipeline(
    labeled: np.ndarray, pool: np.ndarray, generation_count: int, step_count: int
) -> float:
    def run_generations() -> None:
        selected = pool[:0]
        for _ in range(generation_count):
            network = create_cnn13()
            steps = iterate_training_steps(network, np.concatenate([labeled, selected]))
            list(itertools.islice(steps, step_count))
            scores = score_images(network, pool)
            selected = pool[[mean >= 0.7 and std < 0.05 for mean, std in scores]]

    return float(measure_best_times(run_generations, rounds=1)[0])


@torch.no_grad()
def time_features(pixels: np.ndarray, backbone_directory: Path) -> float:
    spec = EncoderSpec.from_metadata(read_json(backbone_directory / METADATA_FILE_NAME))
    network = Encoder(spec, backbone_directory).net.eval()
    resize = transforms.Resize(spec.input_size, transforms.InterpolationMode.BICUBIC)
    loader = DataLoader(ImageDataset(pixels, resize), 32)
    return float(measure_best_times(lambda: [network(images) for images, _ in loader], rounds=2)[0])


def time_jpegs(paths: list[Path], size: int) -> float:
    def open_and_resize(path: Path) -> np.ndarray:
        return np.asarray(Image.open(path).resize((size, size)))

    with ThreadPoolExecutor(get_thread_count()) as pool:
        return float(measure_best_times(lambda: list(pool.map(open_and_resize, paths)))[0])
