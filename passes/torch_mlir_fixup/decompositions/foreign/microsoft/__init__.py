"""The ops of `com.microsoft`, which onnxruntime's optimiser, quantiser and model builder write."""

FILES = "attention fused quantized"
