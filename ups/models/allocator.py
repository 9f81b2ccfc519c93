"""The process's memory allocator, configured for a network's large temporary tensors."""

import ctypes
import platform

M_TRIM_THRESHOLD = -1  # from glibc's malloc.h
M_MMAP_THRESHOLD = -3
RETAINED_BYTES = 2**29


def retain_freed_memory() -> None:
    """Keep glibc from returning large blocks to the kernel, which makes each batch page-fault."""
    if platform.libc_ver()[0] == "glibc":
        for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, RETAINED_BYTES)
