"""The ops of `com.microsoft` fail where onnxruntime does, and take the defaults that it writes out."""

import onnx
import pytest
from onnxruntime.capi._pybind_state import get_all_operator_schema

from decompositions.row import Row, one
from decompositions.table import microsoft, microsoft_attention, microsoft_weights, quantized
from decompositions.table.microsoft import HEADS, MS
from support.oracle import ask_onnxruntime
from support.running import assert_same, run_compiled, to_mlir
from torch_mlir_fixup.passes import Report

FAR = 2**31 - 1


def spoilt(op, inputs, results, valid, *faults):
    """The first run is valid, and each of the others differs from it by one fault."""
    return Row(op.split()[0], one(MS + op, inputs, results), runs=[valid, *(valid | each for each in faults)])


INVALID = [
    spoilt(
        f"GroupQueryAttention <{HEADS}, do_rotary = 1>",
        "float[N,T,64] q, float[N,L,32] k, float[N,L,32] v, float[N,2,P,16] pk, float[N,2,Q,16] pv, "
        "int32[M] last, int32 total, float[9,8] COS, float[9,8] SIN",
        3,
        {"N": 1, "T": 2, "L": 2, "P": 3, "Q": 3, "last": [4], "total": 5},
        *({"last": last} for last in ([-1], [0], [5], [FAR], [4, 4], [])),
        *({"total": total} for total in (-1, 0, 4, 6, FAR)),
        {"L": 1, "last": [3], "total": 4},
        {"T": 0, "L": 0, "last": [2], "total": 3},
        {"Q": 2},
        {"N": 2, "last": [4, 4]},
        {"P": 8, "Q": 8, "last": [9], "total": 10},
    ),
    spoilt(
        "RotaryEmbedding",
        "float[N,T,8] x, int64[M,S] at, float[R,2] cos, float[R,2] sin",
        1,
        {"N": 1, "T": 2, "R": 4, "at": [[3, 0]]},
        *({"at": at} for at in ([[4, 0]], [[0, -1]], [[2**62, 0]], [[0]], [[0, 0], [0, 0]])),
        {"R": 1, "at": [[0, 0]]},
        {"R": 0},
    ),
    spoilt(
        "MultiHeadAttention <num_heads = 2>",
        "float[N,T,4] q, float[M,S,4] k, float[M,L,4] v, _, int32[N,K] mask, float[1,1,U,S] bias",
        1,
        {"N": 2, "M": 2, "T": 2, "U": 2, "S": 3, "L": 3, "K": 3},
        *({size: 1} for size in "MULK"),
    ),
    spoilt(
        "Attention <num_heads = 2>",
        "float[2,3,4] x, float[4,12] W, float[12] B, int32[M] mask",
        1,
        {"mask": [3, 0]},
        *({"mask": mask} for mask in ([3, -1], [3], [3, 3, 3], [])),
    ),
    spoilt(
        "EmbedLayerNormalization",
        "int32[1,T] x, int32[1,S] z, float[4,4] W, float[2,4] PLACES, float[2,4] Z, float[4] G, float[4] B",
        2,
        {"x": [[3, 0]], "z": [[1, 0]]},
        *({"x": x} for x in ([[4, 0]], [[0, -1]], [[FAR, 0]])),
        *({"z": z} for z in ([[2, 0]], [[0]])),
        {"x": [[0, 0, 0]], "z": [[0, 0, 0]]},
    ),
    spoilt(
        "SkipLayerNormalization",
        "float[N,T,4] x, float[M,S,4] z, float[W] g",
        1,
        {"N": 2, "M": 1, "T": 3, "S": 3, "W": 4},
        {"S": 1},
        {"W": 1},
    ),
    spoilt(
        "MatMulNBits <K = 32, N = 3, block_size = 16>",
        "float[2,K] a, uint8[3,2,8] B, float[6] SCALES, _, int32[G] groups",
        1,
        {"K": 32, "groups": [0, 1] * 16},
        {"K": 31},
        *({"groups": groups} for groups in ([0, 2] * 16, [0, -1] * 16, [0, 1] * 8)),
    ),
    spoilt(
        "MoE",
        "float[N,H] x, float[M,E] logits, float[3,6,4] UP, _, float[3,4,6] DOWN",
        1,
        {"N": 2, "H": 4, "M": 2, "E": 3},
        *({size: 1} for size in "HME"),
    ),
    spoilt(
        "CausalConvWithState",
        "float[1,C,3] x, float[2,1,3] W, _, float[1,2,P] past",
        2,
        {"C": 2, "P": 2},
        {"C": 1},
        {"P": 1},
    ),
]


@pytest.mark.parametrize("row", INVALID, ids=lambda row: row.name)
def test_fails_where_onnxruntime_does(row):
    model, feeds = row.model(), row.feeds()
    wanted, *errors = ask_onnxruntime(model, feeds)
    result, *failures = run_compiled(model, feeds)
    assert_same(result, wanted)
    for run, error, failure in zip(row.runs[1:], errors, failures, strict=True):
        assert isinstance(error, str), run
        assert isinstance(failure, str) and row.name in failure, (run, failure)


def first_row_of_each_op():
    found = {}
    for file in (microsoft, microsoft_attention, microsoft_weights, quantized):
        for row in file.ROWS:
            if MS in row.graph and not row.declines:
                found.setdefault(row.model().graph.node[0].op_type, row)
    return found


ROW_OF = first_row_of_each_op()
SCHEMAS = {schema.name: schema for schema in get_all_operator_schema() if schema.domain == "com.microsoft"}


@pytest.mark.parametrize("op", ROW_OF)
def test_takes_the_defaults_that_onnxruntime_writes_out(op):
    row = ROW_OF[op]
    model = row.model()
    [node] = model.graph.node
    given = {attribute.name for attribute in node.attribute}
    for name, declared in SCHEMAS[op].attributes.items():
        default = onnx.AttributeProto.FromString(declared._default_value)
        if default.type and name not in given:
            node.attribute.append(default)
    to_mlir(model, report := Report())
    assert row.name in {decision.rewrite for decision in report.decisions}, report.declined
