"""What `--to stablehlo` writes, run in XLA on the CPU."""

from pathlib import Path

import jax
import numpy as np
import pytest
from jax.extend.backend import get_backend

from support.running import assert_same, parse, run_ort
from support.targets import CONTROL_FLOW, INTEGERS

jax.config.update("jax_enable_x64", True)
MODELS = CONTROL_FLOW | INTEGERS


def run_xla(text, feeds):
    cpu = get_backend("cpu")
    program = cpu.compile_and_load(text, cpu.local_devices()[:1])
    runs = (program.execute([jax.device_put(array) for array in feed.values()]) for feed in feeds)
    return [[np.asarray(output) for output in outputs] for outputs in runs]


@pytest.mark.parametrize("name", MODELS)
def test_equals_onnxruntime(name, cli, save):
    text, feeds = MODELS[name]
    done = cli(save(text), "--to", "stablehlo", "--no-fallback")
    assert done.returncode == 0, done.stderr
    for got, want in zip(run_xla(done.stdout, feeds), run_ort(parse(text), feeds)):
        assert_same(got, want)


def test_a_weight_in_a_resource(cli):
    weight = np.arange(300, dtype=np.float32)
    type = "!torch.vtensor<[300],f32>"
    Path("in.mlir").write_text(f"""
    func.func @forward(%x: {type}) -> {type} {{
      %w = torch.vtensor.literal(dense_resource<w> : tensor<300xf32>) : {type}
      %y = torch.aten.mul.Tensor %x, %w : {type}, {type} -> {type}
      return %y : {type}
    }}
    {{-# dialect_resources: {{ builtin: {{ w: "0x04000000{weight.tobytes().hex()}" }} }} #-}}""")
    done = cli("in.mlir", "--to", "stablehlo")
    assert_same(run_xla(done.stdout, [{"x": weight}])[0], [weight * weight])
