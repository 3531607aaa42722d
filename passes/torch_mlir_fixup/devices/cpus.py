"""The vectors of each kind of CPU, and the tiles in which its products run."""

from __future__ import annotations

from dataclasses import dataclass, replace

from torch_mlir_fixup.runtime.processors import Processor


@dataclass(frozen=True)
class Tile:
    """The sums of `rows` by `width` elements, which stay in registers.

    One `instruction` of `kernels/tiles.py` multiplies `depth` neighbours of the type `dtype`.
    """

    rows: int
    width: int
    instruction: str = "fma"
    dtype: str = "f32"
    depth: int = 1
    # Against the other tiles for floats, or for integers.
    speed: float = 1
    # A feature of LLVM's that the processor must have.
    needs: str = ""
    # With larger ones, the instruction may saturate.
    largest_weight: int = 128

    @property
    def fewer_rows(self) -> int:
        """Tiles of this height make up the rest."""
        return self.rows - 2 if self.rows <= 6 else self.rows // 2


@dataclass(frozen=True)
class Machine:
    """`lanes` floats fill a register. A product of two activations has `rows` by `width` sums."""

    architecture: str
    needs: str
    lanes: int
    rows: int
    width: int
    tiles: tuple[Tile, ...]
    # The feature with which one instruction widens float16. `of` clears it if the processor has it.
    halves_need: str = "f16c"

    @property
    def may_round(self) -> bool:
        """Whether one instruction rounds a float to a whole number."""
        return self.architecture == "aarch64" or self.needs.startswith("avx")

    @staticmethod
    def of(processor: Processor) -> Machine:
        features = {"", *processor.features}
        fitting = (each for each in MACHINES if each.architecture in ("", processor.architecture))
        found = next(each for each in fitting if each.needs in features)
        tiles = tuple(tile for tile in found.tiles if tile.needs in features)
        return replace(
            found, tiles=tiles, halves_need="" if found.halves_need in features else found.halves_need
        )

    def tile_for(self, columns: int, dtypes: tuple[str, ...] = ("f32",), largest_weight: int = 0) -> Tile:
        """The fastest for so many columns. Those that fill up its last panel are wasted."""
        fitting = [
            tile for tile in self.tiles if tile.dtype in dtypes and tile.largest_weight >= largest_weight
        ]
        return max(fitting, key=lambda tile: tile.speed / (columns + -columns % tile.width or 1))


def _pairs(rows: int, width: int, instruction: str = "pmaddwd", speed: float = 1) -> Tile:
    return Tile(rows, width, instruction, "si16", 2, speed)


def _small_bytes(rows: int, width: int, needs: str = "") -> Tile:
    return Tile(rows, width, "pmaddubsw", "ui8", 4, 1.33, needs, largest_weight=64)


def _bytes(rows: int, width: int, needs: str, speed: float = 4) -> Tile:
    return Tile(rows, width, "vpdpbusd", "ui8", 4, speed, needs)


# Each row takes an integer register for its address, so x86 has room for eight rows.
_AVX512 = (
    *(Tile(6, 64), Tile(8, 32, speed=0.95), Tile(8, 16, speed=0.8)),
    *(_bytes(6, 64, "avx512vnni"), _bytes(8, 32, "avx512vnni", 3.8), _bytes(8, 16, "avx512vnni", 3.2)),
    *(_pairs(8, 32), _small_bytes(8, 32)),
)
_AVX_FLOATS = Tile(6, 16), Tile(8, 8, speed=0.8)
# A product of integers takes a register before it is added, and AVX2 has only sixteen.
_AVX2 = (*_AVX_FLOATS, _pairs(5, 16), _small_bytes(5, 16), _bytes(6, 16, "avxvnni"))
_NEON = (
    *(Tile(6, 16), Tile(12, 4, speed=0.5), _pairs(6, 8, "pairs")),
    Tile(6, 16, "sdot", "si8", 4, 8, "dotprod"),
    Tile(8, 8, "smmla", "si8", 8, 16, "i8mm"),
)

# The first that fits a processor counts.
MACHINES = (
    Machine("x86_64", "avx512bw", 16, 8, 32, _AVX512),
    Machine("x86_64", "avx2", 8, 6, 16, _AVX2),
    Machine("x86_64", "avx", 8, 6, 16, (*_AVX_FLOATS, _pairs(4, 8, "pairs"))),
    Machine("x86_64", "", 4, 4, 8, (Tile(4, 8), _pairs(4, 8))),
    Machine("aarch64", "", 4, 6, 16, _NEON, halves_need=""),
    Machine("", "", 4, 4, 8, (Tile(4, 8), _pairs(4, 8, "pairs"))),
)
