"""Which ops round more than once."""

_NAMES = """AffineGrid Attention AveragePool BatchNormalization Col2Im Conv ConvTranspose CumSum DFT
    DeformConv Det Einsum GRU Gemm GlobalAveragePool GlobalLpPool GridSample GroupNormalization
    InstanceNormalization LRN LSTM LayerNormalization LogSoftmax LpNormalization LpPool MatMul Mean
    MeanVarianceNormalization NegativeLogLikelihoodLoss RMSNormalization RNN Range ReduceL1 ReduceL2
    ReduceLogSum ReduceLogSumExp ReduceMean ReduceProd ReduceSum ReduceSumSquare Resize RoiAlign
    RotaryEmbedding STFT Softmax SoftmaxCrossEntropyLoss Sum
    CausalConvWithState CumProd LinearAttention Upsample"""
# Their results hang on the order of their terms, so their error is a share of the largest.
SUMMING = frozenset(_NAMES.split())
