"""Converts stored rows to the tensors that networks read."""

import torch
import torch.nn.functional as F
from torch import Tensor


def convert_to_model_input(rows: Tensor) -> Tensor:
    """Convert uint8 (N, [T,] H, W, C) to float (N, C, [T,] H, W) in [0, 1], channels last.

    Features of shape (N, width) are only cast to float32.
    """
    return rows.float() if rows.ndim == 2 else (rows / 255).movedim(-1, 1)


def resize_rows(rows: Tensor, side: int | None) -> Tensor:
    """Resize stored (N, [T,] H, W, C) rows as progressive resizing does, unless `side` is None."""
    if side is None or side == rows.shape[-2]:
        return rows
    images = F.interpolate(rows.flatten(0, -4).movedim(-1, 1).float(), side, mode="bilinear")
    return images.movedim(1, -1).unflatten(0, rows.shape[:-3])


def sample_frames(clips: Tensor, frame_count: int | None, offset: Tensor | float = 0.5) -> Tensor:
    """Take one frame from each of `frame_count` equal segments of (N, C, T, H, W) clips.

    `offset` is the frame's position within its segment, in [0, 1): a number or shape (N, 1).
    Images and features are returned unchanged.
    """
    if clips.ndim != 5 or not frame_count or frame_count >= clips.shape[2]:
        return clips
    positions = torch.arange(frame_count, device=clips.device) + offset
    indices = (positions * clips.shape[2] / frame_count).long().clamp_max(clips.shape[2] - 1)
    indices = indices.view(-1, frame_count, 1, 1, 1)
    return clips.movedim(1, -1).take_along_dim(indices, 1).movedim(-1, 1)
