"""Disjoint sets."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

_T = TypeVar("_T", bound=Hashable)


class Groups(Generic[_T]):
    def __init__(self) -> None:
        self._groups: dict[_T, list[_T]] = {}

    def of(self, item: _T) -> list[_T]:
        return self._groups.setdefault(item, [item])

    def all(self) -> list[list[_T]]:
        return _distinct(self._groups.values())

    def unite(self, items: Iterable[_T]) -> None:
        groups = sorted(_distinct(map(self.of, items)), key=len)
        for small in groups[:-1]:
            groups[-1] += small
            self._groups.update(dict.fromkeys(small, groups[-1]))


def _distinct(groups: Iterable[list[_T]]) -> list[list[_T]]:
    return list({id(group): group for group in groups}.values())
