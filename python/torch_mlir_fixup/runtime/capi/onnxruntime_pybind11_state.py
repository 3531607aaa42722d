"""onnxruntime's exceptions, for a program that has changed its import."""


class Fail(Exception):
    pass


class InvalidArgument(Exception):
    pass


class InvalidGraph(Exception):
    pass


class InvalidProtobuf(Exception):
    pass


class NoSuchFile(Exception):
    pass


class NotImplemented(Exception):
    pass


class RuntimeException(Exception):
    pass


class EPFail(Exception):
    """Programs catch it to retry on the CPU. A session never raises it."""
