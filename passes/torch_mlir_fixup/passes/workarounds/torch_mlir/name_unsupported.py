"""Names every op that is left and that torch-mlir will not lower, so that the user sees them all at once."""

from __future__ import annotations

from torch_mlir_fixup.facts.dtypes import STRING, TO_NUMPY
from torch_mlir_fixup.ir.graph import Node
from torch_mlir_fixup.ir.launches import KIND
from torch_mlir_fixup.ir.types import ListType, OptionalType, TensorType
from torch_mlir_fixup.passes.framework.report import Unsupported
from torch_mlir_fixup.passes.framework.unit import Unit

# The ops that we leave to torch-mlir, in some forms or in all. A test holds the list to the installed wheel.
_NAMES = """
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Bernoulli
    BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike Ceil Celu Clip Concat Constant
    ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace DequantizeLinear Div Dropout Einsum Elu
    Equal Erf Exp Expand EyeLike Flatten Floor Gather GatherElements GatherND Gelu Gemm GlobalAveragePool
    GlobalLpPool GlobalMaxPool Greater GreaterOrEqual HardSigmoid HardSwish Hardmax Identity If
    InstanceNormalization IsInf IsNaN LRN LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax
    LpNormalization MatMul Max MaxPool Mean MelWeightMatrix Min Mish Mod Mul Neg NonZero Not OneHot Or PRelu
    Pad Pow QuantizeLinear RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range Reciprocal
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    ReduceSumSquare Relu Reshape ReverseSequence Round ScatterElements ScatterND Selu Shape Shrink Sigmoid
    Sign Sin Sinh Size Slice Softmax Softplus SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh
    ThresholdedRelu Tile TopK Transpose Trilu Unsqueeze Where Xor
"""
LOWERED = frozenset(_NAMES.split())


def run(unit: Unit) -> bool:
    found: dict[tuple[str, str], list[Node]] = {}
    for node in unit.function.body.walk():
        if node.is_onnx and node.kind != KIND and (reason := _obstacle(unit, node)):
            found.setdefault((node.kind, reason), []).append(node)
    for (kind, reason), nodes in found.items():
        unit.report.unsupported.append(
            Unsupported(unit.function.name, nodes[0].name, kind, reason, len(nodes))
        )
    return False


def _obstacle(unit: Unit, node: Node) -> str | None:
    for value in filter(None, (*node.operands, *node.results)):
        if not isinstance(value.type, TensorType):
            if isinstance(value.type, ListType | OptionalType):
                return "it has a sequence or an optional that did not become tensors; see --sequence-length"
        elif value.type.dtype == STRING:
            return "it works on strings"
    if node.domain or node.op.removeprefix("onnx.") not in LOWERED:
        declined = unit.why_declined(node)
        if declined:
            return f"torch-mlir cannot lower it, and our decomposition does not apply: {declined}"
        return "nothing lowers it"
    result = node.results[0].tensor if node.results else None
    if node.op == "onnx.Cast" and result and result.dtype not in (*TO_NUMPY, "bf16"):
        return f"torch-mlir has no cast to {result.dtype}"
    if result and result.shape is None and all(v.tensor.shape is not None for v in node.operands if v):
        return "the rank of its result is only known at run time"
    return None
