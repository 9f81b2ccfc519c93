"""Times the paper's published code (nayeemrizve/ups) with its own loops and default settings."""

import importlib
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from PIL import ImageOps
from torch.utils.data import DataLoader, default_collate
from torchvision.datasets import CIFAR10

BATCH_SIZE = 128
WORKER_COUNT = 8


class HostIndices:
    """Sample indices on the host that accept a CUDA mask, as tensors did in the authors' torch."""

    def __init__(self, indices: torch.Tensor) -> None:
        self.indices = indices

    def numpy(self) -> np.ndarray:
        return self.indices.numpy()

    def __getitem__(self, mask: torch.Tensor) -> torch.Tensor:
        return self.indices[mask.cpu()]


def collate_pool_batch(samples: list) -> tuple:
    inputs, targets, indices, negative_masks = default_collate(samples)
    return inputs, targets, HostIndices(indices), negative_masks


def measure_authors_code(
    checkout: Path, images: np.ndarray, labels: np.ndarray, step_count: int
) -> tuple[float, float]:
    """Return CNN-13's images per second in training, and in 10-pass inference with selection.

    Changes `sys.path` and writes to the working directory, so it needs a process of its own.
    """
    sys.path.insert(0, str(checkout))
    # The code uses an alias that NumPy has removed, and 0 bits, which Pillow now rejects.
    vars(np)["int"] = int
    posterize = ImageOps.posterize
    vars(ImageOps)["posterize"] = lambda image, bits: posterize(image, max(1, bits))
    cifar, cnn13, training, labeling = map(
        importlib.import_module,
        ["data.cifar", "models.cnn13", "utils.train_util", "utils.pseudo_labeling_util"],
    )

    # This statistic only feeds the progress bar, and fails with current versions of torch.
    vars(labeling)["accuracy"] = lambda *_, **__: torch.zeros(2)

    def initialize_dataset(self: Any, *_: Any, transform: Any = None, **__: Any) -> None:
        vars(self).update(data=images, targets=labels, transform=transform, target_transform=None)

    with patch.object(CIFAR10, "__init__", initialize_dataset):
        labeled_set, _, pool_set, _ = cifar.get_cifar10(n_lbl=len(images) // 100)
        train_set = cifar.CIFAR10SSL("", range(len(images)), transform=labeled_set.transform)

    def create_loader(dataset: Any, **options: Any) -> DataLoader:
        return DataLoader(
            dataset, BATCH_SIZE, num_workers=WORKER_COUNT, multiprocessing_context="fork", **options
        )

    torch.backends.cudnn.benchmark = True
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # The thresholds are permissive because the selection fails if it is empty.
    arguments = Namespace(device=device, no_progress=True, no_uncertainty=False, num_classes=10)
    vars(arguments).update(tau_p=0.15, kappa_p=1, tau_n=0.1, kappa_n=1, temp_nl=2, class_blnc=0)
    model = cnn13.cnn13(10, 0.3).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.03, momentum=0.9, nesterov=True)
    scheduler = torch.optim.lr_scheduler.ConstantLR(optimizer, 1)
    batches: Iterator = iter(create_loader(train_set, shuffle=True, drop_last=True))
    # train_initial is the faster of the two training loops.
    for count in (step_count // 4, step_count):
        start_time = time.perf_counter()
        training.train_initial(arguments, islice(batches, count), model, optimizer, scheduler, 0, 0)
    training_rate = step_count * BATCH_SIZE / (time.perf_counter() - start_time)

    # Select about half of the pool, as a trained network would.
    with torch.no_grad():
        confidence = model.eval()(next(iter(create_loader(pool_set)))[0].to(device)).softmax(1)
    arguments.tau_p = confidence.amax(1).median().item()
    start_time = time.perf_counter()
    with redirect_stdout(StringIO()):
        loader = create_loader(pool_set, collate_fn=collate_pool_batch)
        labeling.pseudo_labeling(arguments, loader, model, 0)
    return training_rate, len(pool_set) / (time.perf_counter() - start_time)
