"""Fits the logit scale, which removes the effect of label smoothing from the probabilities."""

import numpy as np
import torch

from ups.artifacts.samples import Samples
from ups.models.device import ComputeContext
from ups.models.inputs import convert_to_model_input, sample_frames
from ups.models.network import Network
from ups.models.spec import ModelSpec
from ups.training.losses import compute_multi_label_loss, compute_single_label_loss

MAX_SAMPLE_COUNT = 2048
PRIOR_LOG_STD = 0.3  # of the best scale across data sets


@torch.no_grad()
def fit_logit_scale(
    network: Network,
    spec: ModelSpec,
    samples: Samples,
    input_rows: np.ndarray,
    compute: ComputeContext,
) -> float:
    """Return the MAP scale on the validation split, with a prior centered on `spec.logit_scale`."""
    indices = np.flatnonzero(samples.get_split_mask("val"))[:MAX_SAMPLE_COUNT]
    if not (len(indices) and spec.train.label_smoothing):
        return spec.logit_scale
    batch_size = compute.get_inference_batch_size(input_rows.shape[1:])
    batch_logits = []
    for row_indices in np.split(samples.rows[indices], range(batch_size, len(indices), batch_size)):
        inputs = convert_to_model_input(
            torch.from_numpy(input_rows[row_indices]).to(compute.device)
        )
        with compute.autocast():
            batch_logits.append(network(sample_frames(inputs, spec.model.frames)).float().cpu())
    logits = torch.cat(batch_logits)
    targets = torch.from_numpy(samples.get_targets(indices))
    is_single_label = spec.space.is_single_label
    compute_loss = compute_single_label_loss if is_single_label else compute_multi_label_loss

    def compute_negative_log_posterior(scale: float) -> float:
        likelihood_term = compute_loss(scale * logits, targets) * targets.count_nonzero()
        prior_term = (np.log(scale / spec.logit_scale) / PRIOR_LOG_STD) ** 2 / 2
        return float(likelihood_term) + float(prior_term)

    candidates = spec.logit_scale * np.geomspace(1 / 3, 3, 45)
    return float(min(candidates, key=compute_negative_log_posterior))
