from support.running import lower, parse, to_mlir

MODEL = """<ir_version: 10, opset_import: ["": 17, "com.example": 1]>
    main (float[3] x) => (float[3] y) {y = com.example.Sin(x)}"""


def test_a_foreign_op_is_not_lowered_as_its_namesake():
    mlir = to_mlir(parse(MODEL))
    assert to_mlir(mlir) == mlir
    assert "aten.sin" not in lower(mlir)
