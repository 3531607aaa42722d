"""A spread of the cases, and the products that have kernels of ours, on each device."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from devices.machines import ARM, AVX2, VULKAN, assert_right_on
from e2e.test_cases import CASES, make_feed
from support.running import floats, parse

SPREAD = """backend_reflect_pad concat_paste empty_guard_other_rank if_inside_loop
    loop_carried_grows_from_empty
    loop_early_exit loop_scan_output merged_decoder_empty_dummy scan_dynamic_length
    nms_score_threshold roialign_avg
    squeeze_decided_by_lstm squeeze_live_then_broadcast squeeze_live_then_reshape"""
PATHS = {path.stem: path for path in (*CASES, *Path(__file__).with_name("cases").glob("*.json"))}

on_each_device = pytest.mark.parametrize("machine", [VULKAN, ARM, AVX2], ids=["vulkan", "arm", "avx2"])


@on_each_device
@pytest.mark.parametrize("name", SPREAD.split())
def test_a_case(name, machine):
    model = parse(PATHS[name].with_suffix(".onnxtxt").read_text())
    entries = json.loads(PATHS[name].read_text())["feeds"]
    assert_right_on(machine, model, [make_feed(model, entry, seed) for seed, entry in enumerate(entries)])


@on_each_device
@pytest.mark.parametrize("op", ["MatMul", "MatMulInteger"])
def test_a_product_with_weights(op, machine):
    given, result = ("float", "float") if op == "MatMul" else ("int8", "int32")

    def numbers(*shape):
        return floats(*shape) if op == "MatMul" else np.clip(50 * floats(*shape), -128, 127).astype(np.int8)

    model = parse(f"main ({given}[N,70] x) => ({result}[N,37] y) {{y = {op}(x, w)}}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(numbers(70, 37), "w"))
    assert_right_on(machine, model, [{"x": numbers(rows, 70)} for rows in (0, 1, 19)])
