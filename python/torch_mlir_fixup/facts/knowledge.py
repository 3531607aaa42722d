"""What the enclosing conditions and earlier checks say about symbols."""

from __future__ import annotations

from torch_mlir_fixup.facts.arithmetic import INTERVAL_RULES, primitive
from torch_mlir_fixup.facts.dims import Bounds, Dim, Expr, Symbol, bounds, of_symbol

_HUGE = 2**400


class Knowledge:
    """Ranges of expressions, layered over those of a parent that it never changes."""

    def __init__(self, parent: Knowledge | None = None) -> None:
        self._ranges: dict[Expr, Bounds] = {}
        self._layers: tuple[dict[Expr, Bounds], ...] = (self._ranges, *(parent._layers if parent else ()))

    def truth(self, condition: Dim) -> bool | None:
        low, high = self.bounds(condition)
        return bool(low) if low == high else None

    def bounds(self, dim: Dim) -> Bounds:
        return self._bounds(dim, {})

    def assume(self, condition: Dim, holds: bool = True) -> None:
        self.restrict(condition, int(holds), int(holds))

    def restrict(self, dim: Dim, low: int, high: int) -> None:
        if isinstance(dim, int):
            return
        part, scale = primitive(dim)
        low, high = low - dim.offset, high - dim.offset
        if scale < 0:
            low, high, scale = -high, -low, -scale
        before = self.bounds(part)
        after = _meet(before, (-(-low // scale), high // scale))
        if after != before:
            self._ranges[part] = after
            if symbol := part.symbol:
                self._restrict_arguments(symbol, *after)

    def _restrict_arguments(self, symbol: Symbol, low: int, high: int) -> None:
        args = symbol.args
        if symbol.kind == "is_zero" and low == 1:
            self.restrict(args[0], 0, 0)
        elif symbol.kind == "is_zero" and high == 0:
            least, most = self.bounds(args[0])
            self.restrict(args[0], least + (least == 0), most - (most == 0))
        elif symbol.kind == "non_negative":
            self.restrict(args[0], *((0, _HUGE) if low else (-_HUGE, -1)))
        elif symbol.kind in ("min", "max"):
            for arg in args:
                self.restrict(arg, *((low, _HUGE) if symbol.kind == "min" else (-_HUGE, high)))
        elif symbol.kind == "select":
            for arm, taken in ((args[1], True), (args[2], False)):
                least, most = self.bounds(arm)
                if most < low or high < least:
                    self.assume(args[0], not taken)

    def _bounds(self, dim: Dim, seen: dict[Symbol, Bounds]) -> Bounds:
        if isinstance(dim, int):
            return dim, dim
        result = bounds(dim, lambda symbol: self._symbol_bounds(symbol, seen))
        part, scale = primitive(dim)
        if known := self._stated(part):
            low, high = sorted(end * scale + dim.offset for end in known)
            result = _meet(result, (low, high))
        return result

    def _symbol_bounds(self, symbol: Symbol, seen: dict[Symbol, Bounds]) -> Bounds:
        if symbol not in seen:
            result = self._stated(of_symbol(symbol)) or symbol.bounds
            if symbol.kind:
                arguments = (self._bounds(arg, seen) for arg in symbol.args)
                result = _meet(result, INTERVAL_RULES[symbol.kind](*arguments))
            seen[symbol] = result
        return seen[symbol]

    def _stated(self, part: Expr) -> Bounds | None:
        return next((layer[part] for layer in self._layers if part in layer), None)


def _meet(a: Bounds, b: Bounds) -> Bounds:
    """A contradiction means that the path is never taken, so any answer is sound there."""
    low, high = max(a[0], b[0]), min(a[1], b[1])
    return (low, high) if low <= high else a
