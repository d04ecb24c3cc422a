"""Allocator settings for processes that datagen starts. Library calls do not change the caller's settings."""

import ctypes
import platform

# M_TRIM_THRESHOLD and M_MMAP_THRESHOLD.
_MALLOC_THRESHOLDS = {-1: 2**27, -3: 2**25}


def retain_freed_memory() -> None:
    """Stop glibc from returning freed memory to the system.

    Otherwise each block's arrays cause new page faults, which take a sixth of the build time.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, size in _MALLOC_THRESHOLDS.items():
            ctypes.CDLL(None).mallopt(option, size)
