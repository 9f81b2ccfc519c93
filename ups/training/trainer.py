"""The one training loop. All randomness derives from the seed, the generation and the step."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.optim.swa_utils import update_bn

from ups.artifacts.samples import Samples
from ups.errors import TrainingError
from ups.models.compilation import is_compilation_worthwhile
from ups.models.device import ComputeContext
from ups.models.inputs import convert_to_model_input, resize_rows, sample_frames
from ups.models.network import Network
from ups.models.registry import get_architecture, restore_model
from ups.models.spec import ModelSpec
from ups.progress import track_progress
from ups.training.augment import get_training_side
from ups.training.checkpoint import Checkpoint
from ups.training.initialization import fork_random_state, initialize_network, seed_generators
from ups.training.input_store import InputStore
from ups.training.optimizer import get_optimizer_name
from ups.training.reselection import Reselector, create_reselector
from ups.training.sampler import StratifiedBatchSampler, TrainingSet
from ups.training.step import TrainingStep

logger = logging.getLogger("ups")
STATISTICS_BATCH_COUNT = 12
FINITE_CHECK_INTERVAL = 100  # steps; the check synchronizes a GPU


class Trainer:
    """Trains a new network on the samples in `manifest`. See `train_model` for the arguments."""

    def __init__(
        self,
        spec: ModelSpec,
        samples: Samples,
        manifest: pa.Table,
        input_rows: np.ndarray,
        compute: ComputeContext,
        backbone_directory: Path,
    ) -> None:
        self.spec = spec
        self.samples = samples
        self.compute = compute
        self.backbone_directory = backbone_directory
        self.architecture = get_architecture(spec)
        self.store = InputStore(input_rows, compute.device)
        training_set = TrainingSet.from_manifest(manifest, samples)
        self.sampler = self._create_sampler(training_set)
        self.step_count = self.sampler.step_count
        self.reselector = create_reselector(spec, samples, manifest, training_set)
        ema_rate = self.reselector.ema_rate if self.reselector else 0
        with fork_random_state(compute.device):
            seed_generators(spec, 0, compute.device)
            network = initialize_network(
                spec, samples, training_set, input_rows, backbone_directory
            )
            self.network = network.to(compute.device).to_channels_last().train()
            self.step = TrainingStep(
                self.network, spec, compute, self.store, self.step_count, ema_rate
            )
            self.step.probe_network(*self.read_batch(0))
        self._set_training_set(training_set)
        self._step_counts_by_side = Counter(map(self._get_side, range(self.step_count)))

    def run(self, checkpoint: Checkpoint | None = None) -> Network:
        """Train to the last step, and return the network in evaluation mode."""
        first_step = 0
        if checkpoint and (state := checkpoint.load(self.compute.device)):
            first_step = self._load_state(state)
            logger.info(f"Resuming after step {first_step:,}.")
        with fork_random_state(self.compute.device):
            for step_index in track_progress(range(first_step, self.step_count), "train"):
                self.run_step(step_index)
                completed_count = step_index + 1
                if checkpoint and checkpoint.is_due():
                    self._save_checkpoint(checkpoint, completed_count)
                elif completed_count % FINITE_CHECK_INTERVAL == 0:
                    self._require_finite(completed_count)
            self._require_finite(self.step_count)
            seed_generators(self.spec, self.step_count + 1, self.compute.device)
            self.recompute_batch_norm_statistics(self.network)
        return self.network.eval()

    def run_step(self, step_index: int) -> None:
        seed_generators(self.spec, step_index + 1, self.compute.device)
        side = self._get_side(step_index)
        if self.reselector and self.reselector.is_due(step_index, self.step_count):
            self._reselect(self.reselector, step_index)
        try:
            self.step(*self._transfer_batch(step_index), side, compiled=self._should_compile(side))
        except torch.OutOfMemoryError:
            raise TrainingError(
                f"The GPU is out of memory with train.batch_size={self.spec.train.batch_size}. "
                "Decrease train.batch_size or decode.size."
            ) from None

    def read_batch(self, step_index: int) -> tuple[Tensor, Tensor]:
        """Return a step's stored rows and targets, on the device."""
        batch, targets = self._transfer_batch(step_index)
        return self.store.gather_rows(batch), targets

    def recompute_batch_norm_statistics(self, network: Network, side: int | None = None) -> None:
        """Estimate a built-in network's statistics from unaugmented inputs, as inference sees."""
        if not self.architecture.is_builtin:
            return
        batches = (
            convert_to_model_input(resize_rows(self.read_batch(index)[0], side))
            for index in range(min(STATISTICS_BATCH_COUNT, self.step_count))
        )
        with self.compute.autocast():
            update_bn((sample_frames(batch, self.spec.model.frames) for batch in batches), network)

    def _transfer_batch(self, step_index: int) -> tuple[Tensor, Tensor]:
        indices = self.sampler.sample_batch(step_index)
        training_set = self.sampler.training_set
        batch = self.store.transfer_batch(self.samples.rows[training_set.sample_indices[indices]])
        return batch, self.store.copy_to_device(training_set.targets[indices].toarray())

    def _reselect(self, reselector: Reselector, step_index: int) -> None:
        """Select with the averaged weights, at the resolution at which they were trained."""
        self._require_finite(step_index)
        side = self._get_side(step_index - 1)
        state = self.network.state_dict() | self.step.ema_parameters
        teacher = restore_model(self.spec, self.backbone_directory, state)
        teacher.to(self.compute.device).to_channels_last()
        self.recompute_batch_norm_statistics(teacher, side)
        progress = step_index / self.step_count
        self._set_training_set(
            reselector.select_training_set(teacher, self.store, self.compute, progress, side)
        )

    def _create_sampler(self, training_set: TrainingSet) -> StratifiedBatchSampler:
        seed = (self.spec.seed, self.spec.generation)
        return StratifiedBatchSampler(training_set, self.spec.train, seed)

    def _set_training_set(self, training_set: TrainingSet) -> None:
        self.sampler = self._create_sampler(training_set)
        offsets = self.spec.train.class_balance * np.log(self.sampler.compute_class_frequencies())
        self.step.objective.logit_offsets.copy_(torch.from_numpy(offsets).float())

    def _get_side(self, step_index: int) -> int | None:
        if not self.architecture.is_resizable:
            return None
        progress = step_index / self.step_count
        return get_training_side(self.spec.stored_shape[-2], progress, self.spec.train.shrink)

    def _should_compile(self, side: int | None) -> bool:
        if self.spec.train.compile is not None or self.spec.reads_features:
            return bool(self.spec.train.compile)
        shape = self.spec.stored_shape
        frame_count = (self.spec.model.frames or shape[0]) if len(shape) == 4 else 1
        input_side = side or self.spec.backbone.get("input_size", shape[-2])
        sample_count = self._step_counts_by_side[side] * self.spec.train.batch_size
        return is_compilation_worthwhile(sample_count * frame_count, input_side)

    def _require_finite(self, completed_count: int) -> None:
        norms = torch._foreach_norm(list(self.step.parameters.values()))
        if not torch.stack([self.step.loss_sum, *norms]).isfinite().all():
            raise TrainingError(
                f"Non-finite loss or weights by step {completed_count:,} of {self.step_count:,} "
                f"(train.optimizer={get_optimizer_name(self.spec)}, "
                f"train.lr={self.spec.train.lr}). Decrease train.lr."
            )

    def _save_checkpoint(self, checkpoint: Checkpoint, completed_count: int) -> None:
        self._require_finite(completed_count)
        state = self.step.state_dict() | {"completed_count": completed_count}
        if self.reselector:
            current = self.sampler.training_set
            arrays = (current.sample_indices, current.labeled_mask, current.targets.toarray())
            state["training_set"] = [torch.tensor(array) for array in arrays]
        checkpoint.save(state)
        if checkpoint.stop_requested:
            raise TrainingError(
                f"Stopped by SIGTERM after step {completed_count:,}. The same command resumes."
            )

    def _load_state(self, state: dict[str, Any]) -> int:
        self.step.load_state_dict(state)
        if self.reselector:
            indices, labeled_mask, targets = (item.cpu().numpy() for item in state["training_set"])
            self._set_training_set(TrainingSet(indices, labeled_mask, csr_array(targets)))
        return state["completed_count"]


def train_model(
    spec: ModelSpec,
    samples: Samples,
    manifest: pa.Table,
    input_rows: np.ndarray,
    compute: ComputeContext,
    *,
    backbone_directory: Path,
    checkpoint: Checkpoint | None = None,
) -> Network:
    """Train a new network.

    Args:
        spec: The architecture and the training settings.
        samples: The content of samples.parquet.
        manifest: The samples to train on, with their labels.
        input_rows: The content of pixels.npy, which may be memory-mapped.
        compute: The device and precision.
        backbone_directory: Holds pretrained weights or the user's code.
        checkpoint: Where to save progress and resume from.

    Returns:
        The network, on the compute device and in evaluation mode.

    Raises:
        TrainingError: The loss diverged, or `checkpoint.stop_requested` was set.
    """
    return Trainer(spec, samples, manifest, input_rows, compute, backbone_directory).run(checkpoint)
