"""Repairs Silero VAD, compiles it with IREE, and streams audio through it beside onnxruntime."""

import subprocess
import sys
import zipfile
from pathlib import Path

import iree.compiler
import iree.runtime
import numpy as np
import onnxruntime

CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
]
# The model takes 32 ms of audio at a time, after 4 ms of context.
WINDOW = {16000: 576, 8000: 288}


def fetch_silero(folder: Path) -> Path:
    """The model of the `silero-vad` 6.2.0 wheel: Copyright Silero Team, MIT licence."""
    model = folder / "silero_vad.onnx"
    if not model.exists():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"]
        subprocess.run([*pip, "--dest", str(folder), "silero-vad==6.2.0"], check=True)
        with zipfile.ZipFile(next(folder.glob("silero_vad-6.2.0*.whl"))) as wheel:
            model.write_bytes(wheel.read("silero_vad/data/silero_vad.onnx"))
    return model


def main(folder: Path) -> None:
    model, repaired = fetch_silero(folder), folder / "silero_vad.mlir"
    subprocess.run([Path(sys.executable).with_name("torch-mlir-fixup"), model, "-o", repaired], check=True)
    compiled = iree.compiler.compile_file(str(repaired), extra_args=CPU)
    ours = iree.runtime.load_vm_flatbuffer(compiled, driver="local-sync")["spox_graph"]
    original = onnxruntime.InferenceSession(model)
    for (rate, window), batch in zip(WINDOW.items(), (1, 3)):
        our_state = state = np.zeros((2, batch, 128), np.float32)
        largest = 0.0
        for audio in np.random.default_rng(0).uniform(-0.5, 0.5, (30, batch, window)).astype(np.float32):
            speech, state = original.run(None, {"input": audio, "state": state, "sr": np.array(rate)})
            our_speech, our_state = map(np.array, ours(audio, our_state, np.array(rate)))
            np.testing.assert_allclose(our_speech, speech, atol=1e-4)
            np.testing.assert_allclose(our_state, state, rtol=1e-3, atol=1e-3)
            largest = max(largest, np.abs(our_speech - speech).max())
        print(f"{rate} Hz, batch {batch}, 30 windows: IREE equals onnxruntime to {largest:.1e}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
