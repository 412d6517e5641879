"""Decides in which releases each law binds, and shows the evidence for the decision."""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import laws
from .laws import Law
from .source import Release


def binding_releases(law: Law, releases: Sequence[Release]) -> list[str]:
    """Those that were read, that have the code and value of one that was read, or whose markers all hold."""
    texts = {release.name: release.text(*law.sources) for release in releases}
    for name in law.read:
        if name not in texts:
            raise ValueError(f"law {law.name}: it was read in {name}, which is not unpacked")
        for marker in law.markers_for(name):
            if not marker.holds(texts[name]):
                raise ValueError(f"law {law.name}: marker {marker.pattern} fails in {name}, where the law was read")
    if not any(texts[name] for name in law.read):
        raise ValueError(f"law {law.name}: its sources name no code in a release where it was read")
    known = {(texts[name], law.value(name)) for name in law.read}

    def binds(name: str) -> bool:
        if (texts[name], law.value(name)) in known:
            return True
        markers = law.markers_for(name)
        # Code that has moved away satisfies every negative marker, and proves nothing.
        return bool(texts[name] and markers) and all(marker.holds(texts[name]) for marker in markers)

    return [name for name in texts if binds(name)]


def rebind(path: Path, releases: Sequence[Release]) -> Iterator[str]:
    """Rewrites a file's `binds` lines. Yields a line for each law that only advises somewhere."""
    names = [release.name for release in releases]
    binds = {}
    for law in laws.parse(path):
        if not law.read:
            continue
        bound = binding_releases(law, releases)
        binds[law.name] = laws.spans(bound, names)
        advisory = [name for name in names if name not in bound and law.value(name)]
        if advisory:
            yield f"{law.name} only advises in {laws.spans(advisory, names)}"
    path.write_text(laws.with_binds(path.read_text(), binds))


def marker_report(law: Law, releases: Sequence[Release]) -> Iterator[str]:
    texts = {release.name: release.text(*law.sources) for release in releases}
    yield f"{law.name}: code found in {laws.spans((name for name in texts if texts[name]), list(texts))}"
    for marker in law.markers:
        holding = laws.spans((name for name in texts if marker.holds(texts[name])), list(texts))
        yield f"  {marker.value} {marker.pattern}: {holding or 'nowhere'}"


def history(law: Law, releases: Sequence[Release]) -> Iterator[str]:
    for old, new in itertools.pairwise(releases):
        before, after = (release.text(*law.sources).splitlines() for release in (old, new))
        yield from difflib.unified_diff(before, after, old.name, new.name, n=1, lineterm="")
