"""Errors that the user can correct. The CLI and the stages print them without a traceback."""

DISK_FULL_MESSAGE = "The disk is full. Free some space and run the same command again."


class UpsError(Exception):
    """Base class. The message names the parameter or file, its value and the remedy."""


class ConfigError(UpsError):
    """A setting or a command-line option is invalid."""


class DataError(UpsError):
    """An input file or label table is unreadable, inconsistent or ambiguous."""


class ArtifactError(UpsError):
    """A pipeline output is missing, corrupt, or has an unsupported format version."""


class TrainingError(UpsError):
    """Training or inference diverged or was interrupted."""


class DeviceError(UpsError):
    """The requested compute device is unavailable or unsupported."""


class ProjectError(UpsError):
    """A project cannot be created, upgraded or run."""
