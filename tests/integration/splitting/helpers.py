"""Embedding data sets, and queries on their splits."""

import numpy as np


def write_embeddings(labels, **arrays):
    """Write a.npz, whose first rows do not depend on its length, and return its settings."""
    embeddings = np.random.default_rng(0).normal(size=(len(labels), 2))
    np.savez("a.npz", x=embeddings, y=labels, **arrays)
    return {"path": "a.npz"}


def list_members(samples, *splits):
    return {sample_id for sample_id, row in samples.items() if row["split"] in splits}
