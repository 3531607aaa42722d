"""TorchScript and `torch.export` files through the command, against PyTorch."""

from pathlib import Path
from typing import Optional

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch._higher_order_ops import scan, while_loop

from support.running import assert_same, floats, run_iree
from support.targets import report
from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.frontends.pytorch.comparison import compare_export

X = floats(2, 4)
SIGNS = [{"x": abs(X)}, {"x": -abs(X)}, {"x": floats(5, 4)}]


def scripted(cli, module, example, *flags, name="model.pt"):
    torch.jit.script(module).save(name)
    np.savez("example.npz", **example)
    return cli(name, "--example-inputs", "example.npz", *flags, "--report", "report.json")


def exported(cli, module, example, *flags, dynamic=True):
    sizes = {name: {0: torch.export.Dim.DYNAMIC} for name in example} if dynamic else None
    arguments = {name: torch.tensor(array) for name, array in example.items()}
    torch.export.save(torch.export.export(module, (), arguments, dynamic_shapes=sizes), "model.pt2")
    return cli("model.pt2", *flags, "--report", "report.json")


def assert_equals_pytorch(done, module, feeds):
    assert done.returncode == 0, done.stderr
    for feed, got in zip(feeds, run_iree(done.stdout, feeds, *report()["iree_flags"])):
        want = module(*(torch.tensor(array) for array in feed.values()))
        assert_same(got, [want.detach().numpy()])


def assert_refused(done, *words):
    assert done.returncode == 1
    assert [word for word in words if word not in done.stderr] == [], done.stderr
    assert not done.stdout


class Branch(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(self, x):
        if x.sum() > 0:
            return self.layer(x).tanh()
        return x * 2


class Break(nn.Module):
    def forward(self, x):
        for _ in range(8):
            x = x * 0.5
            if x.sum() < 1:
                break
        return x


class While(nn.Module):
    def forward(self, x):
        while x.max() > 0.1:
            x = x * 0.5
        return x


class Appends(nn.Module):
    def forward(self, x):
        rows = [x[0]]
        for row in range(x.size(0)):
            rows.append(rows[-1].tanh() + x[row])
        return torch.stack(rows)


class Cond(Branch):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: self.layer(x).tanh(), lambda x: x * 2, (x,))


class WhileLoop(nn.Module):
    def forward(self, x):
        return while_loop(lambda x: x.max() > 0.1, lambda x: (x * 0.5,), (x,))[0]


class Scan(nn.Module):
    def forward(self, x):
        return scan(lambda state, row: ((state + row).tanh(), state * row), torch.zeros(4), x)[1]


@pytest.mark.parametrize(
    ("kind", "op"), [(Branch, "If"), (Break, "Loop"), (While, "Loop"), (Appends, "Loop")]
)
def test_scripted_control_flow_stays(kind, op, cli):
    done = scripted(cli, module := kind(), SIGNS[0], "--input-shape", "x=?,4", "--to", "torch")
    assert_equals_pytorch(done, module, SIGNS)
    assert f"torch.prim.{op}" in done.stdout


@pytest.mark.parametrize(("kind", "op"), [(Cond, "If"), (WhileLoop, "Loop"), (Scan, "Loop")])
def test_exported_control_flow_stays(kind, op, cli):
    done = exported(cli, module := kind().requires_grad_(False), SIGNS[0], "--to", "torch")
    assert_equals_pytorch(done, module, SIGNS)
    assert f"torch.prim.{op}" in done.stdout


def linear(x: Tensor, weight: Tensor, bias: Optional[Tensor]):  # noqa: UP045
    if x.dim() == 2 and bias is not None:
        return torch.addmm(bias, x, weight.t())
    y = x.matmul(weight.t())
    if bias is not None:
        y += bias
    return y


class ByRank(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(8, 5), nn.Linear(5, 3, bias=False)

    def forward(self, x):
        hidden = linear(F.interpolate(x, scale_factor=2.0), self.first.weight, self.first.bias)
        return linear(hidden, self.second.weight, self.second.bias)


def test_branches_on_rank_and_none_are_gone(cli):
    feeds = [{"x": floats(batch, 2, 4, 4)} for batch in (1, 3)]
    done = scripted(cli, module := ByRank(), feeds[0], "--input-shape", "x=?,2,4,4", "--to", "torch")
    assert_equals_pytorch(done, module, feeds)
    assert "torch.prim.If" not in done.stdout


class NegativeRemainder(nn.Module):
    def forward(self, x):
        return x + (x.size(0) - 4) % 3 + (x.size(0) - 5) // 2


@pytest.mark.parametrize("save", [scripted, exported])
def test_integer_division_is_pythons(save, cli):
    done = save(cli, module := NegativeRemainder(), SIGNS[0], "--input-shape", "x=?,4", "--to", "torch")
    assert_equals_pytorch(done, module, SIGNS)


class Arguments(nn.Module):
    def forward(self, x, scale: float, count: int, shift: Optional[Tensor] = None, negate: bool = False):  # noqa: UP045
        for _ in range(count):
            x = x * scale
        if shift is not None:
            x = x + shift
        return -x if negate else x, x.sum()


def test_numbers_are_inputs_and_defaults_are_not(cli):
    example = {"count": np.array(2), "x": X, "scale": np.array(0.5)}
    done = scripted(cli, Arguments(), example, "--to", "torch", "--check", name="model.jit")
    assert done.returncode == 0, done.stderr
    [got] = run_iree(done.stdout, [[X, np.array(2.0), np.array(3)]], *report()["iree_flags"])
    assert_same(got, [X * 8, np.asarray((X * 8).sum())])


def test_a_traced_network_saved_in_training_mode(cli):
    layers = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.ReLU(inplace=True), nn.Dropout())
    done = scripted(cli, layers, {"input": X}, "--to", "torch")
    assert_equals_pytorch(done, layers.eval(), [{"input": X}])
    assert "training mode" in done.stderr
    done = scripted(cli, torch.jit.trace(layers, torch.tensor(X)), {"input": X}, "--to", "torch")
    assert_equals_pytorch(done, layers, [{"input": X}])


class ThroughAView(nn.Module):
    def forward(self, x):
        y = x * 2
        y.view(-1).add_(1)
        return y


def test_a_write_through_a_view(cli):
    assert_refused(
        scripted(cli, ThroughAView(), SIGNS[0]), "PyTorch's exporter", "aten::add_", "torch.export"
    )
    assert_equals_pytorch(exported(cli, ThroughAView(), SIGNS[0], "--to", "torch"), ThroughAView(), SIGNS)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        self.calls.add_(1)
        return x * self.calls


@pytest.mark.parametrize("save", [scripted, exported])
def test_state_between_calls_is_refused(save, cli):
    assert_refused(save(cli, Stateful(), SIGNS[0]), "keeps state", "'calls'")


class Asserts(nn.Module):
    def forward(self, x):
        assert x.sum() > 0
        return x + torch.rand_like(x)


def test_what_the_export_cannot_promise_is_noted(cli):
    done = scripted(cli, Asserts(), SIGNS[0])
    assert done.returncode == 0, done.stderr
    assert "drops the raise or assert in test_pytorch_files.py" in done.stderr
    assert "output 0 is random" in done.stderr
    assert_refused(scripted(cli, Asserts(), SIGNS[1]), "PyTorch fails on the example inputs")


def test_an_export_that_differs_is_refused(save):
    path = save("m (float[2,4] x) => (float[2,4] y) {y = Neg(x)}")
    assert compare_export(path, {"x": X}, [-X], [-X]) == []
    for wanted in ([X], [-X[0]], [-X, X]):
        with pytest.raises(Refusal, match="PyTorch's exporter changes the model's result"):
            compare_export(path, {"x": X}, wanted, wanted)


def test_check_takes_pytorch_as_the_original(cli):
    # The export has lost the assert, so only PyTorch itself rejects this input.
    class Guarded(nn.Module):
        def forward(self, x):
            assert x.sum() > 0, "the sum must be positive"
            return x * 2

    np.savez("negative.npz", **SIGNS[1])
    done = scripted(cli, Guarded(), SIGNS[0], "--check-inputs", "negative.npz")
    assert_refused(done, "the sum must be positive")
    assert exported(cli, Cond(), SIGNS[0], "--check").returncode == 0


@pytest.mark.parametrize(
    ("example", "flags", "message"),
    [
        ({}, [], "has none of 'x'"),
        ({"x": X, "y": X}, [], "there is no input 'y'; the valid names are: 'x'"),
        ({"x": X}, ["--input-shape", "x=?,5"], "does not fit its example"),
        ({"x": abs(floats(2, 3))}, [], "cannot be multiplied"),
    ],
)
def test_bad_examples(example, flags, message, cli):
    assert_refused(scripted(cli, Branch(), example, *flags), message)


@pytest.mark.parametrize("zipped", [True, False])
def test_files_without_a_program(zipped, cli):
    torch.save(Branch().state_dict(), "weights.pt", _use_new_zipfile_serialization=zipped)
    assert_refused(cli("weights.pt"), "a state_dict", "torch.jit.script", "torch.export.save")
    torch.save(Branch(), "module.pth", _use_new_zipfile_serialization=zipped)
    assert_refused(cli("module.pth"), "a pickled module", "torch.jit.script")


def test_a_pt2_keeps_its_signature(cli):
    class Nested(nn.Module):
        def forward(self, pair, factor, *, shift):
            return {"sum": (pair[0] + pair[1]) * factor + shift}

    x = torch.tensor(X)
    torch.export.save(torch.export.export(Nested(), ((x, x + 1), 3), {"shift": x * 2}), "model.pt2")
    done = cli("model.pt2", "-o", "model.onnx", "--check")
    assert done.returncode == 0, done.stderr
    assert Path("model.onnx").exists()


class Same(nn.Module):
    def forward(self, x):
        return x


@pytest.mark.parametrize("save", [scripted, exported])
def test_a_model_that_returns_its_input(save, cli):
    assert_equals_pytorch(
        save(cli, Same(), SIGNS[0], "--input-shape", "x=?,4", "--to", "torch"), Same(), SIGNS
    )


class OwnTranslations(nn.Module):
    def forward(self, x):
        rows = x.size(0)
        whole = (x * 4).long()
        parts = [
            x // 0.3,
            x % 0.7,
            (whole // 3).float(),
            F.logsigmoid(x * 90),
            x.roll(3, 0),
            x.chunk(2, 1)[1],
        ]
        parts += [x.amax(1, True), x.argmin(1, True).float(), x.mean(1, True), whole.any(1, True).float()]
        return torch.cat(parts, 1).clamp(max=50) + int(rows * 0.7)


def test_our_translations_compile(cli):
    done = scripted(cli, module := OwnTranslations(), SIGNS[0], "--input-shape", "x=?,4", "--to", "torch")
    assert_equals_pytorch(done, module, [*SIGNS, {"x": floats(90, 4)}])
