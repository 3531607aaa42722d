"""The inputs on which each model is compared and timed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[2] / "build" / "models"
# A quantiser rounds some values the other way, as it does between onnxruntime's own optimisation levels.
FLOAT, HALF, QUANTISED = 1e-3, 1e-2, 0.1


@dataclass(frozen=True)
class Model:
    """`feeds` makes inputs by name from a session's `get_inputs()`. The first `timed` of them are timed.

    `error` bounds the root mean square of an output's difference, as a share of the output's.
    The output at `argmax` holds the places of maxima, a few of which may be tied within rounding.
    """

    name: str
    title: str
    feeds: Callable
    error: float = FLOAT
    timed: tuple[str, ...] = ("",)
    argmax: int | None = None

    @property
    def path(self):
        return FOLDER / f"{self.name}.onnx"

    def feeds_for(self, session):
        inputs = session.get_inputs()
        return [{info.name: feed[info.name] for info in inputs} for feed in self.feeds(inputs)]


def _noise(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape, np.float32)


def _ids(*shape):
    return np.random.default_rng(1).integers(100, 20_000, shape)


def _ones(*shape):
    return np.ones(shape, np.int64)


def _cache(inputs, batch, own, encoded=0):
    past = [info for info in inputs if info.name.startswith("past_key_values")]
    lengths = {info.name: encoded if "encoder" in info.name else own for info in past}
    return {info.name: _noise(batch, info.shape[1], lengths[info.name], 64) for info in past}


def tensors(*shapes):
    return lambda inputs: [{inputs[0].name: _noise(*shape)} for shape in shapes]


def photos(inputs, sizes=((240, 320), (301, 207))):
    return [{"image": np.random.default_rng(0).random((3, *size), np.float32)} for size in sizes]


def photos_at_full_size(inputs):
    """They need no Resize. Its last bit gives an untrained int8 detector other boxes, in onnxruntime too."""
    return photos(inputs, [(800, 832), (864, 800)])


def masked_images(inputs):
    sizes = [(1, 320, 416), (2, 160, 201)]
    return [{"pixel_values": _noise(n, 3, h, w), "pixel_mask": _ones(n, h, w)} for n, h, w in sizes]


def sentences(inputs):
    return [
        {"input_ids": _ids(*size), "attention_mask": _ones(*size), "token_type_ids": 0 * _ones(*size)}
        for size in [(1, 128), (4, 9), (1, 1)]
    ]


def prompt_and_steps(inputs):
    return [
        {
            "input_ids": _ids(batch, new),
            "attention_mask": _ones(batch, seen + new),
            "position_ids": _ones(batch, 1) * np.arange(seen, seen + new),
            **_cache(inputs, batch, seen),
        }
        for batch, seen, new in [(1, 0, 32), (1, 64, 1), (3, 7, 1)]
    ]


def both_branches(frames, width, inputs):
    encoded = {"encoder_hidden_states": _noise(1, frames, width), "encoder_attention_mask": _ones(1, frames)}
    later = {"input_ids": _ids(1, 1), "use_cache_branch": np.array([True]), **_cache(inputs, 1, 20, frames)}
    first = {"input_ids": _ids(1, 3), "use_cache_branch": np.array([False]), **_cache(inputs, 1, 0)}
    return [encoded | later, encoded | first]


def latents(inputs):
    sizes = [(1, 32, 32, 77), (2, 6, 10, 3)]
    return [
        {"x": _noise(n, 4, h, w), "time": _noise(n, 256), "prompt": _noise(n, t, 768)} for n, h, w, t in sizes
    ]


def chunks_of_speech(inputs):
    return [
        {"x": _noise(n, length, 80), "past": _noise(6, n, past, 512), "frames": _noise(6, n, 256, 14)}
        for n, length, past in [(1, 67, 64), (2, 31, 0)]
    ]


_IMAGE, _SPEECH, _PHASES = (1, 3, 224, 224), (1, 80, 3000), ("prompt", "step")

# The limits on compiling and the figures for speed are about these.
TIMED = [
    Model("resnet50", "ResNet-50", tensors(_IMAGE, (2, 3, 224, 224))),
    Model("resnet18_qdq", "ResNet-18, QDQ", tensors(_IMAGE), QUANTISED),
    Model("detr", "DETR", masked_images),
    Model("minilm", "MiniLM", sentences),
    Model("minilm_int8", "MiniLM, int8", sentences, QUANTISED),
    Model("distilgpt2", "distilgpt2", prompt_and_steps, timed=_PHASES),
    Model("smollm2_int4", "SmolLM2, int4", prompt_and_steps, 3 * QUANTISED, timed=_PHASES),
    Model("whisper_encoder", "Whisper encoder", tensors(_SPEECH)),
    Model("whisper_encoder_half", "Whisper encoder, float16", tensors(_SPEECH), HALF),
    Model("whisper_decoder", "Whisper decoder", partial(both_branches, 1500, 384)),
    Model("efficientnet_b0", "EfficientNet-B0", tensors(_IMAGE, (2, 3, 224, 224))),
    Model("deeplab", "DeepLab on MobileNet", tensors((1, 3, 384, 384), (2, 3, 97, 130))),
    Model("style_transfer", "Style transfer", tensors(_IMAGE, (2, 3, 40, 28))),
    Model("diffusion_unet", "Diffusion U-Net", latents),
    Model("conformer", "Streaming conformer", chunks_of_speech),
]
OTHERS = [
    Model("smollm2", "SmolLM2", prompt_and_steps, timed=_PHASES),
    Model("vit", "ViT", tensors(_IMAGE, (2, 3, 224, 224))),
    Model("t5_encoder", "T5 encoder", sentences),
    Model("t5_decoder", "T5 decoder", partial(both_branches, 40, 512)),
    Model("dinov2_int8", "DINOv2, int8", tensors(_IMAGE, (2, 3, 98, 140)), 3 * QUANTISED),
    Model("wav2vec2", "wav2vec2", tensors((1, 32_000), (2, 4000))),
    Model("faster_rcnn", "Faster R-CNN", photos),
    Model("keypoint_rcnn", "KeypointRCNN", photos, argmax=3),
    Model("keypoint_rcnn_qdq", "KeypointRCNN, QDQ", photos_at_full_size, QUANTISED),
]
MODELS = {model.name: model for model in TIMED + OTHERS}
