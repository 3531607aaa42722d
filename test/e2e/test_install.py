import subprocess
import sys
import sysconfig
from pathlib import Path

from support.models import PLAIN_IF

ROOT = Path(__file__).parents[2]


def test_a_built_wheel_works_outside_the_checkout(tmp_path, save):
    pip, site = [sys.executable, "-m", "pip", "--quiet"], tmp_path / "site"
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl")], check=True)
    # Without `site`, the editable install stays out of sight, and only its dependencies are on the path.
    environment = {"PYTHONPATH": f"{site}:{sysconfig.get_path('purelib')}"}

    def run(script, *args, **options):
        command = [sys.executable, "-S", site / "bin" / script, *args]
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True, **options)

    repaired = run("torch-mlir-fixup", save(PLAIN_IF), "--check")
    assert "torch.prim.If" in run("torch-mlir-fixup-opt", "--onnx-fixup-pipeline", input=repaired)
    code = f"from torch_mlir_fixup.runtime import InferenceSession as S; S({str(save(PLAIN_IF))!r})"
    environment["TORCH_MLIR_FIXUP_CACHE"] = str(tmp_path / "cache")
    subprocess.run([sys.executable, "-S", "-c", code], env=environment, cwd=tmp_path, check=True)
    assert (site / "torch_mlir_fixup" / "py.typed").exists()
