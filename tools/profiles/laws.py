"""The law files of rules/data. vllm/vllm.laws describes the format."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .source import order

WIDTH = 120


@dataclass(frozen=True)
class Marker:
    value: str
    pattern: str

    def holds(self, text: str) -> bool:
        absent = self.pattern.startswith("!")
        return (re.search(self.pattern.removeprefix("!"), text) is None) == absent


@dataclass
class Law:
    name: str
    sources: list[str] = field(default_factory=list)
    read: list[str] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)
    changes: list[tuple[str, str]] = field(default_factory=list)

    def value(self, release: str) -> str:
        """The last `at` line that applies. Two releases with the same one have the same value."""
        applying = [value for since, value in self.changes if order(since) <= order(release)]
        return applying[-1] if applying else ""

    def markers_for(self, release: str) -> list[Marker]:
        return [marker for marker in self.markers if marker.value in ("*", self.value(release))]

    def add(self, keyword: str, rest: str) -> None:
        head, _, tail = rest.partition(" ")
        if keyword == "source":
            self.sources += rest.split()
        elif keyword == "read":
            self.read += rest.split()
        elif keyword == "marker":
            self.markers.append(Marker(head, tail))
        elif keyword == "at":
            self.changes.append((head, tail))
        elif keyword not in ("about", "binds"):
            raise ValueError(f"law {self.name}: unknown keyword {keyword!r}")


def parse(path: Path) -> list[Law]:
    laws: list[Law] = []
    for line in path.read_text().splitlines():
        keyword, _, rest = line.strip().partition(" ")
        if keyword == "law":
            laws.append(Law(rest))
        elif keyword and not keyword.startswith("#"):
            if not laws:
                raise ValueError(f"{path}: {keyword!r} stands before the first law")
            laws[-1].add(keyword, rest)
    return laws


def spans(chosen: Iterable[str], releases: Sequence[str]) -> str:
    """Runs of neighbouring releases, as in `0.10.0-0.13.0 0.19.0`."""
    runs: list[list[int]] = []
    for index in sorted(releases.index(release) for release in chosen):
        if runs and runs[-1][1] == index - 1:
            runs[-1][1] = index
        else:
            runs.append([index, index])
    return " ".join(releases[a] if a == b else f"{releases[a]}-{releases[b]}" for a, b in runs)


def with_binds(text: str, binds: Mapping[str, str]) -> str:
    """A law file's text with the `binds` line of each named law replaced."""

    def replace(match: re.Match[str]) -> str:
        if match[1] not in binds:
            return match[0]
        line = f"  binds {binds[match[1]]}\n" if binds[match[1]] else ""
        return re.sub(r"(?m)^ +binds\b.*\n", "", match[0]) + line

    return re.sub(r"(?m)^law (\S+)\n(?: +\S.*\n)*", replace, text)


def at_lines(release: str, words: Sequence[str], *, first: bool) -> list[str]:
    """`at` lines for a base or for changes. A base that needs several lines goes on as additions."""
    lines: list[str] = []
    for word in words:
        if lines and len(lines[-1]) + len(word) + 2 <= WIDTH:
            lines[-1] += " " + ("+" if first and len(lines) > 1 else "") + word
        else:
            lines.append(f"  at {release} " + ("+" if first and lines else "") + word)
    return lines


def as_changes(values: Mapping[str, Mapping[str, str]]) -> list[str]:
    """A set (empty values) or map for each release, written as a base and its changes."""
    lines: list[str] = []
    before: Mapping[str, str] = {}
    for release, now in values.items():
        added = [key + ("=" + now[key] if now[key] else "") for key in sorted(now) if before.get(key) != now[key]]
        removed = [f"-{key}" for key in sorted(before) if key not in now]
        words = [f"+{word}" for word in added] + removed if lines else added
        lines += at_lines(release, words, first=not lines)
        before = now
    return lines
