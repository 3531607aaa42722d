"""Stages that avoid a defect of IREE which spans several ops. One of a single op is a decomposition."""
