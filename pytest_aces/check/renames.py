"""Follow what a change renames, so that one version's tests can run on the other's code."""

from __future__ import annotations

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from pytest_aces.check.change import Change
from pytest_aces.core.source import changes
from pytest_aces.core.source.python_file import Source

_WORD = re.compile(r"[^\W\d]\w*")
#: A function may share its name with an attribute, so a call counts apart from other uses.
_USE = rf"{_WORD.pattern}\(?"
#: These lines look alike for any two functions, so they show no rename.
_DECLARATION = re.compile(r"(async def|def|class|import|from)\b")
#: Two functions whose words agree this far are one.
_ALIKE = 0.7
_MOST_COMPARISONS = 2500


def find_renames(change: Change, gone: Collection[str], added: Collection[str]) -> dict[str, str]:
    """Return the new name for each old one. Only the old code has ``gone``, the new ``added``."""
    if not (gone and added):
        return {}
    old, new = (
        list(filter(None, map(version.source, change.python_files)))
        for version in (change.base, change.now)
    )
    uses = dict(_uses(new, added))
    votes = Counter[tuple[str, str]]()
    for line, words in _uses(old, gone):
        # A use that is otherwise the same outweighs any likeness.
        votes.update(2 * list(zip(words, uses.get(line, ()), strict=False)))
    for paths in change.renamed.items():
        before, after = (PurePosixPath(path).stem for path in paths)
        votes.update([(before, after)] if before in gone and after in added else [])
    scores: dict[tuple[str, str], float] = dict(votes)
    pairs = itertools.product(_bodies(old, gone), _bodies(new, added))
    for (before, one), (after, other) in itertools.islice(pairs, _MOST_COMPARISONS):
        matcher = difflib.SequenceMatcher(None, one, other, autojunk=False)
        if matcher.quick_ratio() >= _ALIKE and (likeness := matcher.ratio()) >= _ALIKE:
            scores[before, after] = scores.get((before, after), 0) + likeness

    found: dict[str, str] = {}
    for before, after in sorted(scores, key=lambda pair: (-scores[pair], pair)):
        if before not in found and after not in found.values():
            found[before] = after
    return found


def translated(source: Source, other: Source | None, renames: Mapping[str, str]) -> Source:
    """Return it with the other version's names. A use that its counterpart has too is kept."""
    if not renames:
        return source
    kept = set(re.findall(_USE, other.text)) if other else set()
    # In a string, only a whole dotted name is one, as in the target of a patch.
    pattern = rf"""(["'])[\w.]+\1|"[^"\n]*"|'[^'\n]*'|{_USE}"""

    def rename(use: re.Match[str]) -> str:
        return use[0] if use[0] in kept else _WORD.sub(lambda w: renames.get(w[0], w[0]), use[0])

    def replace(found: re.Match[str]) -> str:
        is_text = found[0][0] in "\"'" and not found[1]
        return found[0] if is_text else re.sub(_USE, rename, found[0])

    text = re.sub(pattern, replace, source.text)
    if text == source.text:
        return source
    return changes.parse(text.encode(source.encoding, errors="replace"), source.name) or source


def _uses(sources: list[Source], words: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each line that has some of these words, without them, and those that it had."""
    for line in (line.strip() for source in sources for line in source.lines):
        found = [word for word in _WORD.findall(line) if word in words]
        if found and not _DECLARATION.match(line):
            yield _WORD.sub(lambda word: "" if word[0] in words else word[0], line), found


def _bodies(sources: list[Source], words: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    for source in sources:
        for node, *_ in source.functions.values():
            if node.name in words:
                tokens = re.findall(r"\w+|[^\w\s(),:]", source.text_of(node))
                yield node.name, [token for token in tokens if token not in ("def", node.name)]
