"""RandAugment (Cubuk et al.) with per-sample operations and no branches.

The operations and their ranges are torchvision's. Every operation runs on the whole batch, with a
magnitude of 0 for the samples that did not draw it. They therefore apply in a fixed order, and an
operation that a sample draws twice applies once, with the sum of the magnitudes.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

GEOMETRIC_OPERATIONS = ("shear_x", "shear_y", "translate_x", "translate_y", "rotate")
SIGNED_OPERATIONS = (*GEOMETRIC_OPERATIONS, "brightness", "color", "contrast", "sharpness")
OPERATIONS = (*SIGNED_OPERATIONS, "posterize", "solarize", "autocontrast", "equalize", "identity")
DRAW_COUNT = 3
PAPER_MAGNITUDE = 4 / 30
MAX_STRONG_MAGNITUDE = 24 / 30
MAX_SHEAR = 0.3
MAX_TRANSLATION = 150 / 331  # of the side
MAX_ROTATION = math.radians(30)
MAX_ENHANCEMENT = 0.9
LUMA_WEIGHTS = (0.299, 0.587, 0.114)

Magnitudes = dict[str, Tensor]  # by operation: shape (N,), where 1 is the largest magnitude


def compute_magnitudes(uniform: Tensor, *, is_strong: bool) -> Magnitudes:
    """Select operations from (N, 3 * DRAW_COUNT) random numbers in [0, 1).

    Their magnitude is the paper's, or uniform up to MAX_STRONG_MAGNITUDE if `is_strong`.
    """
    choices, signs, levels = uniform[:, :, None].split(DRAW_COUNT, 1)
    indices = torch.arange(len(OPERATIONS), device=uniform.device)
    is_drawn = (choices * len(OPERATIONS)).long() == indices
    is_negative = (signs < 0.5) & (indices < len(SIGNED_OPERATIONS))
    level = MAX_STRONG_MAGNITUDE * levels if is_strong else PAPER_MAGNITUDE
    magnitudes = (is_drawn * torch.where(is_negative, -1.0, 1.0) * level).sum(1).clamp(-1, 1)
    return dict(zip(OPERATIONS, magnitudes.unbind(1), strict=True))


def transform_coordinates(x: Tensor, y: Tensor, magnitudes: Magnitudes) -> tuple[Tensor, Tensor]:
    """Apply the geometric operations to sampling coordinates (N, H, W) in [-1, 1]."""
    shear_x, shear_y, translate_x, translate_y, rotate = (
        magnitudes[name][:, None, None] for name in GEOMETRIC_OPERATIONS
    )
    cosine = (MAX_ROTATION * rotate).cos()
    sine = (MAX_ROTATION * rotate).sin()
    new_x = cosine * x + (MAX_SHEAR * shear_x - sine) * y + 2 * MAX_TRANSLATION * translate_x
    new_y = cosine * y + (MAX_SHEAR * shear_y + sine) * x + 2 * MAX_TRANSLATION * translate_y
    return new_x, new_y


def apply_photometric_operations(clips: Tensor, magnitudes: Magnitudes) -> Tensor:
    """Apply the other operations to (N, C, T, H, W) in [0, 1]. A clip's frames share statistics."""
    magnitude = {name: values.view(-1, 1, 1, 1, 1) for name, values in magnitudes.items()}

    def enhance(values: Tensor, baseline: Tensor | float, name: str) -> Tensor:
        return values.addcmul(values - baseline, MAX_ENHANCEMENT * magnitude[name]).clamp(0, 1)

    box_mean = F.avg_pool2d(clips.flatten(1, 2), 3, 1, 1, count_include_pad=False).view_as(clips)
    # Pillow's smoothing kernel has weight 5 at the center and 1 at the eight other positions.
    clips = enhance(clips, clips.lerp(box_mean, 9 / 13), "sharpness")
    luma = compute_luma(clips)
    clips = enhance(clips, luma, "color")
    clips = enhance(clips, luma.mean((2, 3, 4), keepdim=True), "contrast")
    clips = enhance(clips, 0, "brightness")

    minimum = clips.amin((2, 3, 4), keepdim=True)
    extent = clips.amax((2, 3, 4), keepdim=True) - minimum
    is_stretched = (magnitude["autocontrast"] > 0) & (extent > 0)
    clips = (clips - is_stretched * minimum) / torch.where(is_stretched, extent, 1)

    # The remaining operations are one lookup table for each sample and channel.
    levels = (clips * 255).round().long().flatten(2)
    table = torch.arange(256, device=clips.device).expand(*levels.shape[:2], 256)
    is_equalized = magnitudes["equalize"][:, None, None] > 0
    table = torch.where(is_equalized, compute_equalization_table(levels), table)
    bin_width = (4 * magnitudes["posterize"][:, None, None]).round().exp2()
    table = (table / bin_width).floor() * bin_width
    threshold = 255 * (1 - magnitudes["solarize"][:, None, None])
    table = torch.where(table > threshold, 255 - table, table)
    return (table / 255).gather(2, levels).view_as(clips)


def compute_luma(clips: Tensor) -> Tensor:
    if clips.shape[1] == 1:
        return clips
    red, green, blue = clips.split(1, 1)
    return LUMA_WEIGHTS[0] * red + LUMA_WEIGHTS[1] * green + LUMA_WEIGHTS[2] * blue


def compute_equalization_table(levels: Tensor) -> Tensor:
    """Return Pillow's histogram equalization (N, C, 256) for integer levels (N, C, pixels)."""
    histogram = levels.new_zeros(*levels.shape[:2], 256, dtype=torch.int32)
    histogram = histogram.scatter_add(2, levels, torch.ones_like(levels, dtype=torch.int32))
    last_bin_count = histogram.gather(2, levels.amax(2, keepdim=True))
    step = (levels.shape[2] - last_bin_count) // 255
    table = (histogram.cumsum(2) - histogram + step // 2) // step.clamp_min(1)
    return torch.where(step > 0, table.clamp_max(255), torch.arange(256, device=levels.device))
