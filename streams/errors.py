"""The one error type that users see."""


class InputError(ValueError):
    """Something a user supplied is wrong. The text names the cause and, where known, the fix."""
