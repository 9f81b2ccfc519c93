"""Run a command on a GPU that no other job of this project uses: on_gpu.py ID,ID... COMMAND..."""

import itertools
import os
import sys
from pathlib import Path

from filelock import lock_descriptor

LOCK_DIRECTORY = Path(".ups/gpus")


def acquire_gpu(gpu_ids: list[str]) -> str:
    """Lock the first free slot. Slots beyond the GPU count need a raised `--resources gpu`."""
    LOCK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for slot_index in itertools.count():
        descriptor = os.open(LOCK_DIRECTORY / str(slot_index), os.O_CREAT | os.O_WRONLY)
        if lock_descriptor(descriptor, blocking=False):
            os.set_inheritable(descriptor, True)  # the command holds the lock until it exits
            break
    return gpu_ids[slot_index % len(gpu_ids)]


if __name__ == "__main__":
    os.environ["CUDA_VISIBLE_DEVICES"] = acquire_gpu(sys.argv[1].split(","))
    os.execvp(sys.argv[2], sys.argv[2:])
