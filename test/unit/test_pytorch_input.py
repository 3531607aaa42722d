"""What is said about a PyTorch file before PyTorch starts. The rest is in `test/frameworks`."""

import importlib.util
import pickle
import zipfile
from pathlib import Path

import pytest

from support.models import PLAIN_IF


class Module:
    """Unpickling it would make a file."""

    def __reduce__(self):
        return open, ("unpickled", "w"), {"_modules": {}}


WEIGHTS = b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\n."


def archive(name, members):
    with zipfile.ZipFile(name, "w") as file:
        for member, data in members.items():
            file.writestr(f"saved/{member}", data)
    return name


@pytest.mark.parametrize(
    ("data", "what"),
    [(WEIGHTS, "a state_dict"), (pickle.dumps(Module()), "a pickled module"), (pickle.dumps(1), "a pickle")],
)
def test_a_pickle_is_named_and_never_loaded(data, what, cli):
    Path("legacy.pth").write_bytes(data)
    for name in (archive("model.pt", {"data.pkl": data}), "legacy.pth"):
        done = cli(name)
        assert done.returncode == 1
        assert f"{name} is {what}" in done.stderr
        assert "torch.jit.script(model).save" in done.stderr
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "cannot read model.pt"),
        (b"", "is empty"),
        (b"PK\x03\x04 and no more", "truncated or damaged"),
        (b"version https://git-lfs.github.com", "git lfs pull"),
        (b"some text", "no PyTorch file"),
    ],
)
def test_other_files(data, message, cli):
    if data is not None:
        Path("model.pt").write_bytes(data)
    done = cli("model.pt", "-o", "out.mlir")
    assert (done.returncode, Path("out.mlir").exists()) == (1, False)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("name", "member"), [("model.jit", "constants.pkl"), ("model.pt2", "archive_format")]
)
def test_without_pytorch_the_error_names_the_extra(name, member, cli, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "torch" else find(name))
    assert 'needs torch: run `pip install ".[torch]"`' in cli(archive(name, {member: b""})).stderr


def test_example_inputs_are_only_for_pytorch(cli, save):
    assert "is for a PyTorch file" in cli(save(PLAIN_IF), "--example-inputs", "inputs.npz").stderr
