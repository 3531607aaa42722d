"""`python export.py FOLDER [NAME ...]` downloads or exports each model that the folder lacks."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def downloaded(repository, file):
    return lambda scratch: Path(hf_hub_download(repository, f"onnx/{file}.onnx"))


def with_optimum(repository, task, file="model"):
    def export(scratch):
        from optimum.exporters.onnx import main_export

        main_export(repository, scratch, task=task, do_validation=False)
        return scratch / f"{file}.onnx"

    return export


def with_model_builder(scratch):
    arguments = ["--model_name", SMOLLM, "--precision", "int4", "--execution_provider", "cpu"]
    arguments += ["--output", scratch, "--cache_dir", scratch / "cache", "--extra_options", "hf_token=false"]
    subprocess.run([sys.executable, "-m", "onnxruntime_genai.models.builder", *arguments], check=True)
    return scratch / "model.onnx"


def classifier(name, has_open_batch, scratch):
    import timm
    import torch

    network, images = (
        timm.create_model(name, pretrained=True).eval(),
        torch.rand(1 + has_open_batch, 3, 224, 224),
    )
    options = {"dynamic_shapes": [{0: "batch"}]} if has_open_batch else {"dynamo": False, "opset_version": 17}
    torch.onnx.export(network, (images,), scratch / "model.onnx", input_names=["x"], **options)
    return scratch / "model.onnx"


def detector(name, scratch):
    """With random weights."""
    import torch
    import torchvision

    torch.manual_seed(0)
    limits = {"box_detections_per_img": 10, "box_score_thresh": 0.0, "rpn_post_nms_top_n_test": 100}
    network = torchvision.models.get_model(name, weights=None, weights_backbone=None, **limits)
    image = torch.rand(3, 240, 320)
    for key, parameter in network.backbone.named_parameters():
        # Untrained, activations would grow from block to block until no box is valid.
        parameter.data *= 0.1 if key.endswith("conv3.weight") else 1
    for layer in network.backbone.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    # Statistics of a real input keep the scores from all being equal.
    network.backbone.train()(torch.randn(2, 3, 320, 416))
    sizes = {"image": {1: "height", 2: "width"}}
    options = {"dynamo": False, "opset_version": 17, "input_names": ["image"], "dynamic_axes": sizes}
    torch.onnx.export(network.eval(), ([image],), scratch / "model.onnx", **options)
    return scratch / "model.onnx"


def untrained(name, scratch, **inputs):
    """A network of `networks.py` or torchvision. A size of an input that is a pair is dynamic."""
    import networks
    import torch
    import torchvision

    torch.manual_seed(0)
    no_weights = {"weights_backbone": None} if "deeplab" in name else {}
    network = getattr(networks, name, partial(torchvision.models.get_model, name, **no_weights))()
    example = tuple(
        torch.randn([size[1] if isinstance(size, tuple) else size for size in sizes])
        for sizes in inputs.values()
    )
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    network.train()(*example)
    axes = {
        key: {axis: size[0] for axis, size in enumerate(sizes) if isinstance(size, tuple)}
        for key, sizes in inputs.items()
    }
    options = {"dynamo": False, "opset_version": 17, "input_names": list(inputs), "dynamic_axes": axes}
    torch.onnx.export(network.eval(), example, scratch / "model.onnx", **options)
    return scratch / "model.onnx"


def in_float16(source):
    def convert(scratch):
        from onnxruntime.transformers import float16

        model = float16.convert_float_to_float16(onnx.load(source(scratch)), keep_io_types=True)
        onnx.save(model, scratch / "half.onnx")
        return scratch / "half.onnx"

    return convert


def in_qdq_form(source, samples, **options):
    def quantize(scratch):
        from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

        class Samples(CalibrationDataReader):
            get_next = partial(next, iter(samples()), None)

        # Without VNNI, onnxruntime's own products saturate on weights of all 8 bits.
        form = {"activation_type": QuantType.QUInt8, "per_channel": True, "reduce_range": True}
        quantize_static(source(scratch), scratch / "qdq.onnx", Samples(), **form, **options)
        return scratch / "qdq.onnx"

    return quantize


def with_scales_of_two(source):
    """As Vitis AI writes them. Sums are then exact, so untrained boxes do not follow the rounding."""

    def round_scales(scratch):
        model = onnx.load(source(scratch))
        scales = {node.input[1] for node in model.graph.node if node.op_type.endswith("uantizeLinear")}
        for tensor in filter(lambda tensor: tensor.name in scales, model.graph.initializer):
            powers = np.exp2(np.round(np.log2(onnx.numpy_helper.to_array(tensor))))
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(powers), tensor.name))
        onnx.save(model, scratch / "powers.onnx")
        return scratch / "powers.onnx"

    return round_scales


def with_dynamic_quantizer(source):
    def quantize(scratch):
        from onnxruntime.quantization import quantize_dynamic

        quantize_dynamic(source(scratch), scratch / "int8.onnx", reduce_range=True)
        return scratch / "int8.onnx"

    return quantize


def noise(name, *shape):
    return lambda: [{name: np.random.default_rng(7).standard_normal(shape, np.float32)}]


def pixels():
    return [{"image": np.random.default_rng(7).random((3, 240, 320), np.float32)}]


WHISPER_ENCODER = downloaded("Xenova/whisper-tiny", "encoder_model")
KEYPOINT_RCNN = partial(detector, "keypointrcnn_resnet50_fpn")
DINOV2 = with_optimum("facebook/dinov2-small", "feature-extraction")
BATCH, HEIGHT, WIDTH = ("batch", 2), ("height", 96), ("width", 96)
SOURCES = {
    "resnet50": partial(classifier, "resnet50.a1_in1k", True),
    "resnet18_qdq": in_qdq_form(partial(classifier, "resnet18.a1_in1k", False), noise("x", 1, 3, 224, 224)),
    "detr": with_optimum("facebook/detr-resnet-50", "object-detection"),
    "minilm": downloaded("Xenova/all-MiniLM-L6-v2", "model"),
    "minilm_int8": downloaded("Xenova/all-MiniLM-L6-v2", "model_quantized"),
    "distilgpt2": with_optimum("distilbert/distilgpt2", "text-generation-with-past"),
    "smollm2_int4": with_model_builder,
    "whisper_encoder": WHISPER_ENCODER,
    "whisper_encoder_half": in_float16(WHISPER_ENCODER),
    "whisper_decoder": downloaded("Xenova/whisper-tiny", "decoder_model_merged"),
    "efficientnet_b0": partial(untrained, "efficientnet_b0", x=[BATCH, 3, 224, 224]),
    "deeplab": partial(untrained, "deeplabv3_mobilenet_v3_large", x=[BATCH, 3, HEIGHT, WIDTH]),
    "style_transfer": partial(untrained, "style_transfer", x=[BATCH, 3, HEIGHT, WIDTH]),
    "diffusion_unet": partial(
        untrained,
        "DiffusionUnet",
        x=[BATCH, 4, ("height", 8), ("width", 8)],
        time=[BATCH, 256],
        prompt=[BATCH, ("tokens", 5), 768],
    ),
    "conformer": partial(
        untrained,
        "StreamingConformer",
        x=[BATCH, ("frames", 67), 80],
        past=[6, BATCH, ("past", 64), 512],
        frames=[6, BATCH, 256, 14],
    ),
    "smollm2": with_optimum(SMOLLM, "text-generation-with-past"),
    "vit": with_optimum("google/vit-base-patch16-224", "image-classification"),
    "t5_decoder": with_optimum(
        "google-t5/t5-small", "text2text-generation-with-past", "decoder_model_merged"
    ),
    "t5_encoder": with_optimum("google-t5/t5-small", "text2text-generation", "encoder_model"),
    "dinov2_int8": with_dynamic_quantizer(DINOV2),
    "wav2vec2": with_optimum("facebook/wav2vec2-base-960h", "automatic-speech-recognition"),
    "faster_rcnn": partial(detector, "fasterrcnn_mobilenet_v3_large_320_fpn"),
    "keypoint_rcnn": KEYPOINT_RCNN,
    "keypoint_rcnn_qdq": with_scales_of_two(
        in_qdq_form(KEYPOINT_RCNN, pixels, op_types_to_quantize=["Conv", "ConvTranspose", "Gemm"])
    ),
}


def main(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names or SOURCES:
        if not (path := folder / f"{name}.onnx").exists():
            with TemporaryDirectory(dir=folder) as scratch:
                onnx.save(onnx.load(SOURCES[name](Path(scratch))), whole := Path(scratch, "whole.onnx"))
                whole.rename(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
