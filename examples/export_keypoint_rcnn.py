"""Exports torchvision's KeypointRCNN with random weights, and an image to try it on. It needs torchvision."""

import numpy as np
import torch
import torchvision

torch.manual_seed(0)
model = torchvision.models.detection.keypointrcnn_resnet50_fpn(
    weights=None, weights_backbone=None, box_detections_per_img=10, box_score_thresh=0.0
)
# Without training, activations grow from block to block until no box is valid.
for name, parameter in model.backbone.named_parameters():
    if name.endswith("conv3.weight"):
        parameter.data *= 0.1
image = torch.rand(3, 480, 640)
torch.onnx.export(
    model.eval(),
    ([image],),
    "keypoint_rcnn.onnx",
    dynamo=False,
    opset_version=17,
    input_names=["image"],
    dynamic_axes={"image": {1: "height", 2: "width"}},
)
np.savez("image.npz", image=image.numpy())
