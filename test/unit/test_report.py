import contextlib
import json
import os
import pty
import subprocess
from pathlib import Path

from support.models import CHECKED, tanh_or_neg
from support.running import BIN

REASON = "after the else branch, output 'y' has rank 3, but is declared with rank 2"
CHECK = f"If 'r': condition 'r_is_one' must be true, because {REASON}"


def test_a_few_lines_by_default(cli, save):
    assert cli(save(CHECKED), "-o", "m.mlir").stderr.splitlines() == [
        "repaired: 1 If pruned",
        "rewritten in plainer ops: 1 Squeeze",
        f"checked at run time: {CHECK}",
        "warning: give iree-compile --iree-opt-strip-assertions=false: "
        "from --iree-opt-level=O1 on, IREE would strip the run-time checks",
        "next: the same command with -o m.vmfb compiles it with IREE",
    ]


def test_every_decision_as_plain_text_when_piped(cli, save):
    assert cli(save(CHECKED), "--verbose").stderr.splitlines()[:3] == [
        "main: 1 pruned, 1 decomposed, 1 checked at run time",
        f"  If 'r' pruned to its then branch [signature]: {REASON}",
        f"    check: {CHECK}",
    ]
    assert cli("model.onnx", "--quiet").stderr == ""


def test_version_1_of_the_json_format(cli, save):
    cli(save(CHECKED), "--report", "report.json")
    decision = {"function": "main", "node": "r", "op": "onnx.If", "within": [], "action": "pruned"}
    decision |= {"reason": REASON, "proof": "signature", "branch": "then", "check": CHECK}
    report = json.loads(Path("report.json").read_text())
    assert report.items() >= {"version": 1, "segments": [], "notes": []}.items()
    assert report["decisions"][0].items() >= decision.items()


def test_many_decisions_are_grouped(cli, save):
    chain = "".join(tanh_or_neg(f"x{i + 1}", source=f"x{i}") for i in range(50))
    done = cli(save(f"m (float[2] x0) => (float[2] x50) <bool c = {{1}}> {{{chain}}}"), "-v")
    assert done.stderr.splitlines() == ["m: 50 pruned", "  50 x If pruned [constant]: 'x1', 'x2', 'x3', ..."]


def test_a_coloured_tree_on_a_terminal(save, tmp_path):
    ours, theirs = pty.openpty()
    command = [BIN / "torch-mlir-fixup", save(CHECKED), "-v", "-o", tmp_path / "out.mlir"]
    shown = b""
    with subprocess.Popen(command, stderr=theirs, env={"TERM": "xterm", "LANG": "C.UTF-8"}):
        os.close(theirs)
        # Reading fails once the other end is closed.
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    assert "Repairing" in shown.decode()
    assert "└── " in shown.decode()
    assert "\x1b[33mIf 'r' pruned" in shown.decode()
