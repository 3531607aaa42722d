"""The errors that users see. Anything else that escapes is a bug."""

__all__ = ["FixupError", "Refusal"]


class FixupError(Exception):
    """Bad input or a bad option. The message names the cause."""


class Refusal(FixupError):
    """A valid model that cannot be repaired soundly. The message names the node and the way out."""

    def __init__(self, message: str, location: object = None) -> None:
        super().__init__(message)
        self.location = location
