"""RoiAlign as one kernel."""

from __future__ import annotations

from torch_mlir_fixup.build.conditions import check_data, check_operands
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_floats
from torch_mlir_fixup.kernels.box_bins import MOST_SAMPLES, BoxBins


@decomposes("RoiAlign", because="IREE compiles its reads to slow gathers")
def bins_kernel(
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    *,
    coordinate_transformation_mode: str,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Tensor:
    require_floats(x, boxes)
    require(mode == "avg" and sampling_ratio >= 0, "it takes no mean")
    require(x.rank == 4 and boxes.rank == 2 and images.rank == 1, "its operands do not fit")
    require(output_height > 0 and output_width > 0, "it is always empty")
    count = boxes.size(0)
    check_operands(images.size(0) == count, "it needs a batch index for each box")
    check_operands((images >= 0) & (images < x.size(0)), "its batch indices must lie within the batch")
    is_centred = coordinate_transformation_mode == "half_pixel"
    corners = boxes * spatial_scale - 0.5 * is_centred
    if not sampling_ratio:
        check_data(abs(corners) <= MOST_SAMPLES / 2, "its boxes are out of range")
    kernel = BoxBins(machine(), sampling_ratio, is_centred)
    operands = [x.transpose(0, 2, 3, 1), corners, images]
    return launch(kernel, operands, [count, output_height, output_width, x.size(1)]).transpose(0, 3, 1, 2)
