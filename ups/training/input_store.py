"""Supplies batches of stored rows on the compute device, without waiting for that device."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

MAX_MEMORY_FRACTION = 1 / 3  # of a GPU's free memory, for a resident copy of the data
PREFETCH_BATCH_COUNT = 4


class InputStore:
    """Gathers rows from a copy on the GPU if one fits, and otherwise from the memory map.

    In the second case the host reads ahead of the GPU into pinned memory, and transfers use a
    separate stream, so both overlap the training steps.
    """

    def __init__(self, rows: np.ndarray, device: torch.device) -> None:
        self.rows = rows
        self.device = device
        self._device_rows: Tensor | None = None
        self._copy_stream: torch.cuda.Stream | None = None
        self._pending_events: deque[torch.Event] = deque()
        if device.type == "cuda":
            if rows.nbytes < MAX_MEMORY_FRACTION * torch.cuda.mem_get_info()[0]:
                self._device_rows = torch.tensor(rows, device=device)
            else:
                self._copy_stream = torch.cuda.Stream()

    def read_rows(self, row_indices: np.ndarray) -> Tensor:
        return self.gather_rows(self.transfer_batch(row_indices))

    def gather_rows(self, batch: Tensor) -> Tensor:
        """Return the rows of a result of `transfer_batch`. A CUDA graph can capture this."""
        return batch if self._device_rows is None else self._device_rows.index_select(0, batch)

    def transfer_batch(self, row_indices: np.ndarray) -> Tensor:
        """Copy the rows to the device, or only `row_indices` if the data is resident."""
        if self._device_rows is not None:
            return self.copy_to_device(row_indices)
        if self._copy_stream is None:
            return self.copy_to_device(self.rows[row_indices])
        compute_stream = torch.cuda.current_stream()
        self._pending_events.append(compute_stream.record_event())
        if len(self._pending_events) > PREFETCH_BATCH_COUNT:
            self._pending_events.popleft().synchronize()
        with torch.cuda.stream(self._copy_stream):
            batch = self.copy_to_device(self.rows[row_indices])
        compute_stream.wait_stream(self._copy_stream)
        batch.record_stream(compute_stream)
        return batch

    def copy_to_device(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)
