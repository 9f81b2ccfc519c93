"""The losses. Logits and targets have shape (N, classes); a target is 1, -1 or 0 for unknown."""

import torch
import torch.nn.functional as F
from torch import Tensor


def compute_masked_mean(values: Tensor, mask: Tensor, dim: int = 0) -> Tensor:
    """Return the mean of `values` where `mask` is set, or 0. Masking keeps shapes static."""
    return (values * mask).sum(dim) / mask.sum(dim).clamp_min(1)


def compute_single_label_loss(
    logits: Tensor,
    targets: Tensor,
    smoothing: Tensor | float = 0,
    negative_weight: Tensor | float = 1,
    sample_weights: Tensor | float = 1,
) -> Tensor:
    """Return cross-entropy over the positives plus negative cross-entropy over the negatives."""
    log_probabilities = logits.log_softmax(1)
    positive_mask = targets > 0
    negative_mask = targets < 0
    class_count = targets.shape[1]
    distribution = (1 - smoothing) * positive_mask + smoothing / class_count
    positive_losses = -(distribution * log_probabilities).sum(1)

    # log(1 - q) cancels catastrophically as q approaches 1, which only the top class can do.
    top_mask = torch.arange(class_count, device=logits.device) == logits.argmax(1, keepdim=True)
    others = log_probabilities.masked_fill(top_mask, -torch.inf)
    log_complements = torch.where(
        top_mask, others.logsumexp(1, keepdim=True), torch.log1p(-others.exp())
    )
    negative_losses = compute_masked_mean(-log_complements, negative_mask, 1)

    positive_loss = compute_masked_mean(sample_weights * positive_losses, positive_mask.any(1))
    negative_loss = compute_masked_mean(sample_weights * negative_losses, negative_mask.any(1))
    return positive_loss + negative_weight * negative_loss


def compute_multi_label_loss(
    logits: Tensor,
    targets: Tensor,
    smoothing: Tensor | float = 0,
    sample_weights: Tensor | float = 1,
) -> Tensor:
    """Return binary cross-entropy, averaged over each sample's known entries."""
    known_mask = targets != 0
    probabilities = (1 - smoothing) * (targets > 0) + smoothing / 2
    losses = F.binary_cross_entropy_with_logits(logits, probabilities, reduction="none")
    sample_losses = compute_masked_mean(losses, known_mask, 1)
    return compute_masked_mean(sample_weights * sample_losses, known_mask.any(1))
