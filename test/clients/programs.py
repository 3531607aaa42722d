"""Programs on libraries that import onnxruntime. `programs.py NAME FOLDER` leaves a result there."""

import pickle
import shutil
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

SENTENCE = "Seven small ships sailed past the old lighthouse."
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def downloaded(folder, repository, names):
    for name in names.split():
        hf_hub_download(repository, name, local_dir=folder / repository)
    return folder / repository


def picture_of(text, width):
    from PIL import Image, ImageDraw, ImageFont

    picture = Image.new("RGB", (width, 56), "white")
    ImageDraw.Draw(picture).text((10, 10), text, "black", ImageFont.load_default(30))
    return picture


def recording(folder):
    """What `piper` has said on onnxruntime, at 16 kHz."""
    from scipy.signal import resample

    samples = pickle.loads((folder / "piper.onnxruntime").read_bytes())
    return resample(samples, len(samples) * 16000 // 22050).astype(np.float32) / 2


def whisper(folder):
    settings = "config.json generation_config.json preprocessor_config.json vocab.json added_tokens.json"
    return downloaded(
        folder, "Xenova/whisper-tiny", f"{settings} onnx/encoder_model.onnx onnx/decoder_model_merged.onnx"
    )


@program
def piper(folder):
    from piper import PiperVoice, SynthesisConfig

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = PiperVoice.load(downloaded(folder, "rhasspy/piper-voices", f"{name} {name}.json") / name)
    [chunk] = voice.synthesize(SENTENCE, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    return chunk.audio_float_array


@program
def rapidocr(_):
    from rapidocr import RapidOCR

    models = files("rapidocr") / "models"
    paths = {
        "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
        "Cls.model_path": str(models / "ch_ppocr_mobile_v2.0_cls_mobile.onnx"),
        "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
    }
    return " ".join(RapidOCR(params=paths)(np.asarray(picture_of(SENTENCE, 760))).txts)


@program
def ddddocr(_):
    from ddddocr import DdddOcr

    return DdddOcr(show_ad=False).classification(picture_of("ship85", 130))


@program
def openwakeword(folder):
    from openwakeword.model import Model

    np.random.seed(1)
    detector = Model([str(files("openwakeword") / "resources/models/alexa_v0.1.onnx")], vad_threshold=0.2)
    frames = (recording(folder)[: 25 * 1280] * 2**15).astype(np.int16).reshape(25, 1280)
    scores = [score for frame in frames for score in detector.predict(frame).values()]
    return np.float32([*scores, *detector.preprocessor.get_features().ravel()])


@program
def silero_vad(folder):
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    return get_speech_timestamps(torch.tensor(np.pad(recording(folder), 16000)), load_silero_vad(onnx=True))


@program
def fastembed(folder):
    from fastembed import TextEmbedding

    settings = "config.json tokenizer.json tokenizer_config.json special_tokens_map.json"
    local = downloaded(folder, "Xenova/all-MiniLM-L6-v2", f"{settings} onnx/model.onnx")
    shutil.copy(local / "onnx/model.onnx", local)
    embedding = TextEmbedding(
        "sentence-transformers/all-MiniLM-L6-v2", str(folder), specific_model_path=str(local)
    )
    return np.stack(list(embedding.embed([SENTENCE, "Yes.", SENTENCE * 5])))


@program
def optimum(folder):
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from transformers import WhisperFeatureExtractor

    local = whisper(folder)
    features = WhisperFeatureExtractor.from_pretrained(local)(
        recording(folder), sampling_rate=16000, return_tensors="pt"
    )
    model = ORTModelForSpeechSeq2Seq.from_pretrained(
        local, subfolder="onnx", use_merged=True, use_io_binding=True
    )
    # It cannot size buffers for the attention maps of this export, so it must not bind them.
    names = model.decoder.output_names
    model.decoder.output_names = {name: names[name] for name in names if "attentions" not in name}
    return model.generate(features.input_features, language="en", max_new_tokens=20).tolist()


@program
def onnx_asr(folder):
    from onnx_asr import load_model

    return load_model("whisper", whisper(folder)).recognize(recording(folder), language="en")


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    result = PROGRAMS[name](folder)
    runtime = sys.modules["onnxruntime"].InferenceSession.__module__.partition(".")[0]
    (folder / f"{name}.{runtime}").write_bytes(pickle.dumps(result))
