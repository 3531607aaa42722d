"""The errors that users see. Anything else that escapes is a bug."""

__all__ = ["FixupError", "Refusal", "RunError"]

DEBUG_VARIABLE = "TORCH_MLIR_FIXUP_DEBUG"


class FixupError(Exception):
    """Bad input or a bad option. The message names the cause."""


class Refusal(FixupError):
    """A valid model that cannot be repaired soundly. The message names the node and the way out.

    `nodes` has the reason for each node's name, where no MLIR `location` names the only one.
    """

    def __init__(self, message: str, location: object = None, nodes: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.location, self.nodes = location, nodes or {}
        if name := getattr(location, "name_str", None):
            self.nodes[name] = message.partition("\n")[0]

    def __reduce__(self) -> tuple[object, ...]:
        """A location cannot leave its process."""
        return Refusal, (str(self), None, self.nodes)


class RunError(FixupError):
    """A bad feed, or a run-time check that failed. The message names the input or the node."""


class UpstreamChanged(FixupError):
    """A guard reads internals of another project, and no longer understands them."""

    def __str__(self) -> str:
        return f"{self.args[0]}; install the versions that torch-mlir-fixup asks for"


def describe_bug(error: BaseException) -> str:
    return f"internal error, please report it ({error!r}); {DEBUG_VARIABLE}=1 shows where"
