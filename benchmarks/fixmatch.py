"""A FixMatch-style baseline with the same network, optimizer, augmentation and arithmetic."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F

from ups.artifacts.samples import Samples
from ups.artifacts.tables import read_array, read_table
from ups.config.train import TrainConfig
from ups.models.device import initialize_stage_compute
from ups.models.serialization import save_model
from ups.runtime.context import StageContext
from ups.training.augment import Augmentation, get_training_side
from ups.training.losses import compute_single_label_loss
from ups.training.stage_spec import create_model_spec
from ups.training.trainer import Trainer

LABELED_COUNT = 40
UNLABELED_COUNT = 120
CONFIDENCE_THRESHOLD = 0.8


def run_fixmatch(trainer: Trainer) -> None:
    """Train on confident predictions for weak augmentations, as targets for strong ones."""
    spec = trainer.spec
    step = trainer.step
    config: TrainConfig = spec.train
    device = trainer.compute.device
    unmixed = config.model_copy(update={"mixup": 0, "cutmix": 0})
    weak_settings = {"augment": "standard", "warp": 0, "colour": 0, "cutout": 0}
    augment_strongly = Augmentation(unmixed).to(device)
    augment_weakly = Augmentation(unmixed.model_copy(update=weak_settings)).to(device)
    pool_rows = trainer.samples.rows[trainer.samples.get_split_mask("pool")]
    rng = np.random.default_rng(spec.seed)
    torch.manual_seed(spec.seed)
    for step_index in range(trainer.step_count):
        progress = step_index / trainer.step_count
        side = get_training_side(spec.stored_shape[-2], progress, config.shrink)
        rows, targets = trainer.read_batch(step_index)
        unlabeled_rows = trainer.store.read_rows(rng.choice(pool_rows, UNLABELED_COUNT))
        weak_inputs, _ = augment_weakly(unlabeled_rows, side)
        with torch.no_grad(), trainer.compute.autocast():
            probabilities = (spec.logit_scale * trainer.network(weak_inputs).float()).softmax(1)
        mask = probabilities.amax(1) >= CONFIDENCE_THRESHOLD  # dropping the rest saves time
        inputs, _ = augment_strongly(torch.cat([rows, unlabeled_rows[mask]]), side)
        with trainer.compute.autocast():
            logits = trainer.network(inputs).float()
        pseudo_targets = F.one_hot(probabilities[mask].argmax(1), targets.shape[1])
        smoothing = config.label_smoothing
        labeled_loss = compute_single_label_loss(logits[: len(rows)], targets, smoothing)
        pseudo_loss = compute_single_label_loss(logits[len(rows) :], pseudo_targets, smoothing)
        (labeled_loss + mask.float().mean() * pseudo_loss).backward()
        for optimizer, scheduler in zip(step.optimizers, step.schedulers, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
    trainer.recompute_batch_norm_statistics(trainer.network)


def write_fixmatch_model(seed: int, generation: int, step_count: int) -> None:
    """In a prepared project, write `generation`'s model by training for `step_count` steps."""
    context = StageContext("train", [f"--seed={seed}", f"--generation={generation}"])
    paths = context.paths
    samples = Samples(paths.get_samples_path(seed))
    spec = create_model_spec(context, samples)
    schedule = {"batch_size": LABELED_COUNT, "steps": step_count, "epochs": step_count}
    spec = replace(spec, train=spec.train.model_copy(update=schedule))
    manifest, _ = read_table(paths.get_training_manifest_path(seed, 0))
    compute = initialize_stage_compute(context.execution.device, context.thread_count)
    trainer = Trainer(spec, samples, manifest, read_array(paths.pixels), compute, paths.backbone)
    run_fixmatch(trainer)
    model_path = paths.get_generation_paths(seed, generation).model
    model_path.parent.mkdir(exist_ok=True)
    save_model(model_path, trainer.network.eval(), spec)
