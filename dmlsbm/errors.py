"""The errors a user can act on. Each message names the cause and the fix."""


class DmlsbmError(Exception):
    """Base of every error that dmlsbm raises on purpose."""


class InputError(DmlsbmError, ValueError):
    """The network, a file or a setting is wrong or ambiguous."""


class StoreError(DmlsbmError, OSError):
    """A store is missing, damaged, busy or cannot be written."""


class ResourceError(DmlsbmError, RuntimeError):
    """The machine or cluster cannot run this job."""
