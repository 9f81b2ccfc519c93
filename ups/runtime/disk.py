"""Recognition of a full disk in the exceptions of the libraries that write files."""

import errno
import re

# NumPy, safetensors and torch report a failed write without an errno.
DISK_FULL_PATTERN = re.compile(
    r"No space left on device|Disk quota exceeded|\d+ requested and \d+ written"
    r"|PytorchStreamWriter failed writing|database or disk is full"
)


def is_disk_full_error(error: BaseException) -> bool:
    """Return whether `error`, or an exception that led to it, reports a full disk or quota."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    if getattr(error, "sqlite_errorname", None) == "SQLITE_IOERR_SHMSIZE":
        return True  # DVC's state database cannot extend its write-ahead log index
    if DISK_FULL_PATTERN.search(str(error)):
        return True
    return error.__context__ is not None and is_disk_full_error(error.__context__)
