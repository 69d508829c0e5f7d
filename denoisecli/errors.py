"""Errors that reach the user as one plain line."""


class DenoiseError(Exception):
    """Something the user can put right. The message names the subject and the cause."""


class UsageError(DenoiseError):
    """Options that are out of range or contradict each other."""


class ImageError(DenoiseError):
    """An image that cannot be read, written or compared."""

    def __init__(self, cause: str, path: object = None) -> None:
        super().__init__(cause if path is None else f"{path}: {cause}")
        self.path = path


class ModelError(DenoiseError):
    """A model that cannot be found, verified or loaded."""


class DeviceError(DenoiseError):
    """A device or precision that this machine does not have."""


class DeviceMemoryError(DeviceError):
    """The device ran out of memory; smaller tiles may fit."""


def missing_extra(purpose: str, extra: str) -> str:
    """The message for a feature whose optional dependency is not installed."""
    return f"{purpose} needs the '{extra}' extra: run pip install \".[{extra}]\" in your clone of denoise"


def describe(error: BaseException) -> str:
    """One line for any exception."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "not enough memory"
    return " ".join(str(error).splitlines()) or type(error).__name__
