"""Deterministic views for test-time augmentation (TTA)."""

import torch
import torch.nn.functional as F
from torch import Tensor

SHIFT_DIRECTIONS = [(1, 1), (-1, -1), (1, -1), (-1, 1), (1, 0), (-1, 0), (0, 1), (0, -1)]


def apply_tta_view(inputs: Tensor, view_index: int, *, flip: bool) -> Tensor:
    """Return a shifted copy of (N, C, [T,] H, W) inputs. View 0 is the identity.

    With `flip`, each odd view is the mirror image of the preceding view.
    """
    if shift_index := view_index // 2 if flip else view_index:
        ring_index, direction_index = divmod(shift_index - 1, len(SHIFT_DIRECTIONS))
        side = inputs.shape[-1]
        distance = (1 + ring_index) * max(1, side // 16)
        top, left = (distance * (1 + sign) for sign in SHIFT_DIRECTIONS[direction_index])
        padded = F.pad(inputs, [distance] * 4 + [0, 0] * (inputs.ndim - 4), "replicate")
        inputs = torch.empty_like(inputs).copy_(padded[..., top : top + side, left : left + side])
    return inputs.flip(-1) if flip and view_index % 2 else inputs
