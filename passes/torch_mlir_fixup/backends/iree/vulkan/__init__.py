"""Edits between the phases of `iree-compile`, for a Vulkan device.

IREE writes each kernel for a device that has every number. `narrowing.py` then spells those that the real
device lacks in words of 32 bits, with the same results. Buffers keep their layout.
"""
