"""The error that users are meant to read."""


class FgbgError(Exception):
    """Bad input, or a job that cannot be done. The message is one line that names the cause."""
