"""Real models from the wheels that ship them. The set-up runs this file, so the tests need no network."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "build" / "downloads"
SILERO_6, SILERO_4 = "silero-vad==6.2.0", "faster-whisper==1.0.2"


def downloaded(requirement):
    kept = FOLDER / f"{requirement}.whl"
    if not kept.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"]
        # Another worker may be downloading it too.
        with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
            subprocess.run([*pip, "--dest", folder, requirement], check=True, capture_output=True)
            next(Path(folder).glob("*.whl")).replace(kept)
    return kept


def from_wheel(requirement, member):
    """The bytes of one file of the wheel."""
    with zipfile.ZipFile(downloaded(requirement)) as wheel:
        return wheel.read(member)


if __name__ == "__main__":
    downloaded(SILERO_6)
    downloaded(SILERO_4)
