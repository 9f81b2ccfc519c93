"""Per-sample augmentation of a batch on its device, with static shapes and no synchronization."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ups.config.train import TrainConfig
from ups.models.inputs import convert_to_model_input, sample_frames
from ups.training import randaugment

MIN_RESIZED_SIDE = 16
MIXUP_TABLE_SIZE = 1024
ERASED_VALUE = 0.5
UNIFORM_COUNTS = {  # the random numbers that each sample needs
    "frames": 1,
    "randaugment": 3 * randaugment.DRAW_COUNT,
    "affine": 7,
    "color": 6,
    "cutout": 4,
    "mixup": 1,
}


def get_training_side(side: int, progress: float, shrink: float) -> int:
    """Return the image side at `progress` in [0, 1]: a half, three quarters, then all of `side`.

    Full resolution starts at `shrink`. Reduced sides are multiples of 8, for three poolings.
    """
    reduced_side = 8 * round(side * (0.5 if progress < 0.45 * shrink else 0.75) / 8)
    return side if progress >= shrink or reduced_side < MIN_RESIZED_SIDE else reduced_side


class Augmentation(nn.Module):
    """Maps stored rows to augmented model inputs. All frames of a clip get the same parameters.

    Strengths are buffers rather than numbers, so that changing one does not cause a recompilation.
    """

    def __init__(self, config: TrainConfig, frame_count: int | None = None) -> None:
        super().__init__()
        self.kind = config.augment
        self.frame_count = frame_count
        self.has_flip = config.flip
        self.has_warp = config.warp > 0
        self.has_color_jitter = config.colour > 0
        self.has_cutout = config.cutout > 0
        self.has_cutmix = config.cutmix > 0
        self.has_mixup = config.mixup > 0
        self.shift = nn.Buffer(torch.tensor(config.shift))
        self.warp = nn.Buffer(torch.tensor(config.warp))
        self.color_jitter = nn.Buffer(torch.tensor(config.colour))
        self.cutout = nn.Buffer(torch.tensor(config.cutout))
        self.cutmix = nn.Buffer(torch.tensor(config.cutmix))
        # torch.distributions.Beta validates its arguments, which synchronizes a GPU.
        alpha = config.mixup or 1
        mixup_weights = np.random.default_rng(0).beta(alpha, alpha, MIXUP_TABLE_SIZE)
        self.mixup_weights = nn.Buffer(torch.from_numpy(mixup_weights).float())

    def forward(self, rows: Tensor, side: int | None = None) -> tuple[Tensor, Tensor]:
        """Augment rows of pixels.npy, and resize them to `side` if it is given.

        Returns:
            The model inputs, and the (N,) fraction of each that comes from its mixing partner,
            which is the preceding sample (`roll(1, 0)`).
        """
        inputs = convert_to_model_input(rows)
        partner_weights = inputs.new_zeros(len(inputs))
        # A single draw: the compiler may reorder several, and so differ from eager execution.
        values = torch.rand(len(inputs), sum(UNIFORM_COUNTS.values()), device=inputs.device)
        columns = values.split(list(UNIFORM_COUNTS.values()), 1)
        uniform = dict(zip(UNIFORM_COUNTS, columns, strict=True))
        if inputs.ndim == 2:
            return self.apply_mixup(inputs, partner_weights, uniform["mixup"])
        if inputs.ndim == 5:
            clips = sample_frames(inputs, self.frame_count, uniform["frames"])
        else:
            clips = inputs.unsqueeze(2)

        magnitudes = None
        if self.kind in ("randaugment", "strong"):
            is_strong = self.kind == "strong"
            magnitudes = randaugment.compute_magnitudes(uniform["randaugment"], is_strong=is_strong)
        planes = clips.flatten(1, 2)
        if self.kind != "none":
            planes = self.apply_random_affine(planes, uniform["affine"], magnitudes)
        if side and side != planes.shape[-1]:
            planes = F.interpolate(planes, side, mode="bilinear")
        clips = planes.unflatten(1, clips.shape[1:3])
        if magnitudes is not None:
            clips = randaugment.apply_photometric_operations(clips, magnitudes)
        if self.kind != "none" and self.has_color_jitter:
            clips = self.apply_color_jitter(clips, uniform["color"])
        if self.kind != "none" and self.has_cutout:
            clips, partner_weights = self.apply_cutout(clips, uniform["cutout"])
        clips, partner_weights = self.apply_mixup(clips, partner_weights, uniform["mixup"])
        clips = clips.contiguous(memory_format=torch.channels_last_3d)
        return clips if inputs.ndim == 5 else clips.squeeze(2), partner_weights

    def apply_random_affine(
        self, planes: Tensor, uniform: Tensor, magnitudes: randaugment.Magnitudes | None
    ) -> Tensor:
        """Mirror, shift, rotate, shear and zoom (N, planes, H, W) in one resampling."""
        side = planes.shape[-1]
        # Interpolation blurs, and inference sees no blur. Only tiny images need subpixel motion.
        is_nearest = not self.has_warp or side >= MIN_RESIZED_SIDE
        centers = (2 * torch.arange(side, device=planes.device) + 1) / side - 1
        x = centers.view(1, 1, side)
        y = centers.view(1, side, 1)
        flip, xx, xy, yx, yy, shift_x, shift_y = (2 * uniform - 1)[:, :, None, None].unbind(1)
        if self.has_flip:
            x = torch.where(flip < 0, -x, x)
        warp = self.warp / 2
        max_shift = 2 * (self.shift + 0.499 * is_nearest / side)
        source_x = (1 + warp * xx) * x + (warp * xy * y + max_shift * shift_x)
        source_y = (1 + warp * yy) * y + (warp * yx * x + max_shift * shift_y)
        if magnitudes is not None:
            source_x, source_y = randaugment.transform_coordinates(source_x, source_y, magnitudes)
        return F.grid_sample(
            planes.contiguous(),
            torch.stack([source_x, source_y], -1),
            mode="nearest" if is_nearest else "bilinear",
            padding_mode="border" if magnitudes is None else "reflection",
            align_corners=False,
        )

    def apply_color_jitter(self, clips: Tensor, uniform: Tensor) -> Tensor:
        """Scale saturation, contrast, brightness and each channel by random factors."""
        deviations = self.color_jitter * (2 * uniform - 1)[:, :, None, None, None]
        saturation, contrast, brightness = (1 + deviations[:, :3]).split(1, 1)
        tint = 1 + deviations[:, 3 : 3 + clips.shape[1]] / 4
        gain = brightness * tint
        gray = clips.mean(1, keepdim=True)
        mean = gray.mean((2, 3, 4), keepdim=True)
        offset = gain * (contrast * (1 - saturation) * gray + (1 - contrast) * mean)
        return offset.addcmul(clips, gain * contrast * saturation).clamp(0, 1)

    def apply_cutout(self, clips: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
        """Fill a square with gray or, for CutMix, from the partner. Returns the partner weights."""
        side = clips.shape[-1]
        length = (uniform[:, :1, None] * self.cutout * side).ceil()
        start = (uniform[:, 1:3, None] * side - length / 2).floor()
        offsets = torch.arange(side, device=clips.device) - start
        row_mask, column_mask = ((offsets >= 0) & (offsets < length)).float().unbind(1)
        mask = (row_mask[:, :, None] * column_mask[:, None])[:, None, None]
        is_mixed = uniform[:, 3] < self.cutmix
        fill = clips.new_full((), ERASED_VALUE)
        if self.has_cutmix:
            fill = torch.where(is_mixed.view(-1, 1, 1, 1, 1), clips.roll(1, 0), fill)
        return clips.lerp(fill, mask), is_mixed * row_mask.mean(1) * column_mask.mean(1)

    def apply_mixup(
        self, inputs: Tensor, partner_weights: Tensor, uniform: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Blend each input with its partner. An input that CutMix changed is left as it is."""
        if not self.has_mixup:
            return inputs, partner_weights
        indices = (uniform[:, 0] * MIXUP_TABLE_SIZE).long()
        is_unmixed = partner_weights == 0
        # A partner that CutMix changed would contribute a third sample's pixels.
        weights = self.mixup_weights[indices] * (is_unmixed & is_unmixed.roll(1))
        mixed = inputs.lerp(inputs.roll(1, 0), weights.view(-1, *[1] * (inputs.ndim - 1)))
        return mixed, partner_weights + weights
