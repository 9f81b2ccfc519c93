"""Encoded test images, and their stored rows."""

import io

import numpy as np
import tifffile
from PIL import Image

from ups.config.decode import DecodeConfig
from ups.media.decoder import Decoder
from ups.media.fitting import create_configured_mapping

GRADIENT = np.add.outer(np.arange(96), np.arange(64) * 2).astype(np.uint8)
GRADIENT_IMAGE = Image.fromarray(GRADIENT).convert("RGB")
RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)


def encode_image(image, format_name="PNG", **options):
    file = io.BytesIO()
    image.save(file, format_name, **options)
    return file.getvalue()


def encode_tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


def decode_image(sample, **settings):
    config = DecodeConfig(**{"size": 16} | settings)
    decoder = Decoder("image", config, mapping=create_configured_mapping(config))
    return decoder.decode_sample(sample).astype(int)
