"""A decoder of 60 narrow layers, in which each cache has a length of its own."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from decompositions.row import Row
from support.running import assert_same, session
from torch_mlir_fixup.errors import RunError
from torch_mlir_fixup.runtime import InferenceSession

LAYERS = 60
EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "generate_text.py"))
LAYER = """n# = LayerNormalization(x#, Gain) p# = MatMul(n#, Scale#) r# = Reshape(p#, by_head)
    t# = Transpose <perm = [0, 2, 1, 3]> (r#) present_# = Concat <axis = 2> (past_key_values_#, t#)
    k# = Transpose <perm = [0, 1, 3, 2]> (present_#) s# = MatMul(t#, k#) m# = Add(s#, penalty)
    w# = Softmax(m#) o# = MatMul(w#, present_#) u# = Transpose <perm = [0, 2, 1, 3]> (o#)
    v# = Reshape(u#, merged) x@ = Add(x#, v#)"""


def decoder():
    def each(text):
        return [text.replace("#", str(index)).replace("@", str(index + 1)) for index in range(LAYERS)]

    inputs = ", ".join(each("float[B,2,P#,4] past_key_values_#, float[8,8] Scale#"))
    graph = f"""(int64[B,L] input_ids, int64[B,T] attention_mask, int64[B,L] position_ids, {inputs},
        float[50,8] Words, float[40,8] Places, float[8] Gain, float[8,50] Head)
        => (logits, {", ".join(each("present_#"))})
        <int64[4] by_head = {{0, 0, 2, 4}}, int64[3] merged = {{0, 0, 8}}, int64[2] axes = {{1, 2}}> {{
        a = Gather(Words, input_ids) b = Gather(Places, position_ids) x0 = Add(a, b)
        c = Cast <to = 1> (attention_mask) d = Log(c) penalty = Unsqueeze(d, axes)
        {" ".join(each(LAYER))} logits = MatMul(x{LAYERS}, Head)}}"""
    return Row("decoder", graph).model()


def test_it_loads_generates_and_names_the_node_that_rejects_an_input():
    model = decoder()
    ours, original = InferenceSession(model, fallback=False), session(model)
    assert EXAMPLE["generate"](ours, [3, 1, 4], 8) == EXAMPLE["generate"](original, [3, 1, 4], 8)
    feed = {f"past_key_values_{index}": np.ones((2, 2, 1, 4), np.float32) for index in range(LAYERS)}
    feed |= {"attention_mask": np.array([[0, 1, 1], [1, 1, 1]]), "position_ids": np.array([[1, 2]])}
    feed["position_ids"] = feed["position_ids"].repeat(2, 0)
    feed["input_ids"] = np.array([[5, 49], [-50, 0]])
    assert_same(ours.run(None, feed), original.run(None, feed), 1e-3)
    with pytest.raises(RunError, match="Gather 'a'"):
        ours.run(None, feed | {"input_ids": np.array([[5, 50], [0, 0]])})
    for layer in (0, 31, LAYERS - 1):
        with pytest.raises(RunError, match=f"Concat 'present_{layer}': its operands differ in size"):
            ours.run(None, feed | {f"past_key_values_{layer}": np.ones((3, 2, 1, 4), np.float32)})
