"""Stages that avoid a defect of torch-mlir which spans several ops. One of a single op is a decomposition."""
