"""Programs that others wrote for onnxruntime, with only its session replaced, and our two examples."""

import re
import runpy
import wave
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from faster_whisper import vad
from faster_whisper.audio import decode_audio
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from tokenizers import Tokenizer

from models.catalog import FLOAT, HALF, MODELS
from models.test_models import assert_close, original
from support.running import run_as_mlir, run_ort
from torch_mlir_fixup.runtime import InferenceSession

EXAMPLES = Path(__file__).parents[2] / "examples"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCE = "The quick brown fox jumps over the lazy dog."


def spoken():
    files = [hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json")]
    chunks = PiperVoice.load(*files).synthesize(SENTENCE, SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0))
    return next(iter(chunks))


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    """A second of silence, the sentence, and three more."""
    chunk, path = spoken(), tmp_path_factory.mktemp("speech") / "speech.wav"
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, chunk.sample_rate, 0, "NONE", ""))
        file.writeframes(
            np.pad(chunk.audio_int16_array, (chunk.sample_rate, 3 * chunk.sample_rate)).tobytes()
        )
    return str(path)


def test_piper_speaks(monkeypatch):
    want = spoken().audio_float_array
    monkeypatch.setattr(onnxruntime, "InferenceSession", InferenceSession)
    assert_close([spoken().audio_float_array], [want], 1e-3)


def test_faster_whisper_finds_the_speech(speech, monkeypatch):
    want = vad.get_speech_timestamps(decode_audio(speech))
    monkeypatch.setattr(onnxruntime, "InferenceSession", InferenceSession)
    vad.get_vad_model.cache_clear()
    assert isinstance(vad.get_vad_model().session, InferenceSession)
    assert vad.get_speech_timestamps(decode_audio(speech)) == want
    assert len(want) == 1


def test_the_example_transcribes(speech, compiled):
    example = runpy.run_path(str(EXAMPLES / "transcribe.py"))
    sessions = [InferenceSession(compiled(name)[0]) for name in ("whisper_encoder", "whisper_decoder")]
    text = example["transcribe"](*sessions, Tokenizer.from_pretrained(example["REPOSITORY"]), speech)
    assert text.lower() == SENTENCE.lower()


def test_float16_is_right_on_every_frame_of_speech(speech, compiled):
    feed = {"input_features": runpy.run_path(str(EXAMPLES / "transcribe.py"))["spectrogram"](speech)}
    session, peer = (
        InferenceSession(compiled("whisper_encoder_half")[0]),
        original(MODELS["whisper_encoder_half"]),
    )
    [got], [want] = (runner.run(["last_hidden_state"], feed)[0] for runner in (session, peer))
    assert_close(got, want, 3 * HALF)


def test_the_guide_to_shipping(compiled, monkeypatch):
    monkeypatch.chdir(compiled("minilm")[0].parent)
    [program] = re.findall(
        r"(?ms)^```python\n(.*?)^```", (EXAMPLES.parent / "docs" / "shipping.md").read_text()
    )
    exec(program, names := {})
    assert_close([names["vectors"]], original(MODELS["minilm"]).run(None, names["feed"]), FLOAT)


def test_the_example_generates(compiled):
    generate = runpy.run_path(str(EXAMPLES / "generate_text.py"))["generate"]
    prompt = Tokenizer.from_pretrained("distilbert/distilgpt2").encode("The capital of France is").ids
    want = generate(original(MODELS["distilgpt2"]), prompt, 20)
    assert generate(InferenceSession(compiled("distilgpt2")[0]), prompt, 20) == want


def test_a_voice_compiles_as_mlir():
    """Its number of frames comes from the data, and no kernel of ours stands between its layers."""
    model = onnx.load(hf_hub_download("rhasspy/piper-voices", VOICE))
    feed = {"input": np.array([[1, 14, 2]]), "input_lengths": np.array([3]), "scales": np.float32([0, 1, 0])}
    assert_close(run_as_mlir(model, [feed])[0], run_ort(model, [feed])[0], FLOAT)
