"""The ops of `com.microsoft`, which onnxruntime's optimiser, quantiser and model builder write.

Where a schema and the CPU kernel disagree, these follow the kernel.
"""

FILES = """attention causal_conv embeddings experts fused grouped_attention integer_products
linear_attention low_bits normalization quantized rotary"""
