"""`--verify-diagnostics` across several processes. The native flag sees one, and passes on any bytecode."""

from __future__ import annotations

import re
from dataclasses import dataclass

EXPECTATION = re.compile(
    r"expected-(error|warning|remark|note)(-re)? *(@(?:[+-]\d+|above|below|unknown))? *\{\{(.*)\}\}\s*$",
    re.MULTILINE,
)
_EMITTED = re.compile(r"^(?:.*?:(\d+):\d+|<unknown>:0): (error|warning|remark|note): (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Diagnostic:
    """`line` is 0 where the location is unknown."""

    line: int
    kind: str
    message: str


def emitted_in(stderr: str) -> list[Diagnostic]:
    return [Diagnostic(int(line or 0), kind, message) for line, kind, message in _EMITTED.findall(stderr)]


def _expectations(source: str) -> list[tuple[Diagnostic, str]]:
    """Each expected diagnostic, with the pattern that its message must hold."""
    matches = dict(enumerate(map(EXPECTATION.search, source.split("\n")), 1))
    found = []
    for number, match in matches.items():
        if not match:
            continue
        kind, is_regex, place, text = match.groups()
        line = 0 if place == "@unknown" else number
        if place in ("@above", "@below"):
            while matches.get(line):
                line += 1 if place == "@below" else -1
        elif place and line:
            line += int(place[1:])
        parts = re.split(r"\{\{(.*?)\}\}", text) if is_regex else [text]
        pattern = "".join(f"(?:{part})" if index % 2 else re.escape(part) for index, part in enumerate(parts))
        found.append((Diagnostic(line, kind, text), pattern))
    return found


def mismatches(source: str, emitted: list[Diagnostic], only_expected: bool) -> list[Diagnostic]:
    """An error for each diagnostic that came unexpected, and for each expected one that never came."""
    expected, met, errors = _expectations(source), set(), []
    for item in emitted:
        fitting = {
            want
            for want, pattern in expected
            if (want.line, want.kind) == (item.line, item.kind) and re.search(pattern, item.message)
        }
        met |= fitting
        if not fitting and not only_expected:
            errors.append(Diagnostic(item.line, "error", f"unexpected {item.kind}: {item.message}"))
    return errors + [
        Diagnostic(want.line, "error", f'expected {want.kind} "{want.message}" was not produced')
        for want, _ in expected
        if want not in met
    ]
