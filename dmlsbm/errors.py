"""The errors a user can act on. Each message names the cause and the fix."""

from dmlsbm.urls import shown


class DmlsbmError(Exception):
    """Base of every error that dmlsbm raises on purpose."""


class InputError(DmlsbmError, ValueError):
    """The network, a file or a setting is wrong or ambiguous."""


class StoreError(DmlsbmError, OSError):
    """A store is missing, damaged, busy or cannot be written."""


class ResourceError(DmlsbmError, RuntimeError):
    """The machine or cluster cannot run this job."""


def cause_of(error: BaseException) -> str:
    """What another library's error says, fit to quote in one of ours."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return shown(text).rstrip(".")
