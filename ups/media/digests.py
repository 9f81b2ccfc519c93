"""Content digests of samples, as 32 hexadecimal characters."""

import hashlib
from typing import IO

import numpy as np

DIGEST_LENGTH = 32
UNREADABLE_DIGEST = "0" * DIGEST_LENGTH  # assigned to a file that could not be opened


def hash_sample(sample: np.ndarray | bytes) -> str:
    """Return the digest of an array's shape and values, or of an encoded file's bytes."""
    if isinstance(sample, np.ndarray):
        sample = repr(sample.shape).encode() + sample.tobytes()
    return hashlib.sha256(sample).hexdigest()[:DIGEST_LENGTH]


def hash_stream(file: IO[bytes]) -> str:
    """Return the digest of `file`, and rewind it.

    hashlib.file_digest is slower on small files, because it zeroes a large buffer for each.
    """
    hasher = hashlib.sha256()
    while chunk := file.read(2**16):
        hasher.update(chunk)
    file.seek(0)
    return hasher.hexdigest()[:DIGEST_LENGTH]
