"""The ops of `ai.onnx.ml` that prepare features."""

from __future__ import annotations

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes


@decomposes("ai.onnx.ml.Binarizer", because="torch-mlir cannot lower it")
def binarizer(x: Tensor, *, threshold: float = 0.0) -> Tensor:
    return (x.to("f32") > threshold).to(x.dtype)


@decomposes("ai.onnx.ml.ArrayFeatureExtractor", because="torch-mlir cannot lower it")
def array_feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    return (x[None] if x.rank == 1 else x).take(indices.flatten(), -1)
