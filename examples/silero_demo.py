"""Silero VAD fails after the stock importer. Repaired, it streams audio in IREE as onnxruntime does."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime

from torch_mlir_fixup.runtime import InferenceSession

BIN = Path(sys.executable).parent
WIDTH = 105
# The model takes 32 ms of audio at a time, after 4 ms of context.
WINDOW = {16000: 576, 8000: 288}


def fetch_silero(folder: Path) -> Path:
    """The model of the `silero-vad` 6.2.0 wheel: Copyright Silero Team, MIT licence."""
    model = folder / "silero_vad.onnx"
    if not model.exists():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"]
        subprocess.run([*pip, "--dest", str(folder), "silero-vad==6.2.0"], check=True, capture_output=True)
        with zipfile.ZipFile(next(folder.glob("silero_vad-6.2.0*.whl"))) as wheel:
            model.write_bytes(wheel.read("silero_vad/data/silero_vad.onnx"))
    return model


def run(tool: str, *args: str | Path) -> subprocess.CompletedProcess[str]:
    print("$", tool, *args, flush=True)
    return subprocess.run([BIN / tool, *args], capture_output=True, text=True, check=False)


def show_stock_failure(model: Path) -> None:
    imported = model.with_name("stock.mlir")
    run("torch-mlir-import-onnx", model, "-o", imported)
    lowered = run("torch-mlir-opt", "--torch-onnx-to-torch-backend-pipeline", imported)
    errors = [line.partition(": error: ")[2] for line in lowered.stderr.splitlines() if ": error: " in line]
    print(f"error: {errors[0][:WIDTH]}..." if errors else "(the stock tools take this model now)", end="\n\n")


def main(folder: Path) -> None:
    model, compiled = fetch_silero(folder), folder / "silero_vad.vmfb"
    show_stock_failure(model)
    repair = run("torch-mlir-fixup", model, "-o", compiled)
    if repair.returncode:
        sys.exit(repair.stderr)
    for line in repair.stderr.splitlines():
        print(line if len(line) <= WIDTH else line[:WIDTH] + "...")
    print()
    ours, original = InferenceSession(compiled), onnxruntime.InferenceSession(model)
    for (rate, window), batch in zip(WINDOW.items(), (1, 3)):
        our_state = state = np.zeros((2, batch, 128), np.float32)
        largest = 0.0
        for audio in np.random.default_rng(0).uniform(-0.5, 0.5, (30, batch, window)).astype(np.float32):
            feed = {"input": audio, "sr": np.array(rate)}
            speech, state = original.run(None, feed | {"state": state})
            our_speech, our_state = ours.run(None, feed | {"state": our_state})
            np.testing.assert_allclose(our_speech, speech, atol=1e-4)
            np.testing.assert_allclose(our_state, state, rtol=1e-3, atol=1e-3)
            largest = max(largest, np.abs(our_speech - speech).max())
        print(f"{rate} Hz, batch {batch}, 30 windows: IREE equals onnxruntime to {largest:.1e}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
