from torch_mlir_fixup.decompositions import decomposes


@decomposes("com.example.Marker")
def marker(x, label):
    return x
