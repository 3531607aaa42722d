"""The ops of `ai.onnx.ml`, which scikit-learn and the boosting libraries are exported to."""

FILES = "features encoders linear svm trees"
