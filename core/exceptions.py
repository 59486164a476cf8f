"""The exceptions that callers handle."""


class InputError(ValueError):
    """Invalid data or settings. The message names the cause and the remedy, for display to the user."""


class SizeLimitError(InputError):
    """An input exceeds a size limit."""


class StoppedError(Exception):
    """A computation was cancelled before it had a partial result."""
