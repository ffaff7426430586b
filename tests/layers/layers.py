# SPDX-License-Identifier: BSD-3-Clause
"""Usage: layers.py SRC

Checks that each module of the crate in SRC names only those that lib.rs declares before it, and
imports nothing from them with a glob.
"""

import re
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

TOKEN = re.compile(
    r"""
    //[^\n]* | /\*.*?\*/                                 # Comments
    | b?r(?P<fence>\#*)".*?"(?P=fence)                   # Raw strings
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])'               # Strings and characters
    | (?P<code> \w+ | :: | \S )
    """,
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    text: str
    line: int


class Name(NamedTuple):
    """A path from the crate's root, and the line on which it leaves that root."""

    path: tuple[str, ...]
    line: int


def tokens_of(file: Path) -> deque[Token]:
    source, tokens = file.read_text(), deque[Token]()
    line, position = 1, 0
    for match in TOKEN.finditer(source):
        line += source.count("\n", position, match.start())
        position = match.start()
        if match["code"]:
            tokens.append(Token(match["code"], line))
    return tokens


def take(tokens: deque[Token], text: str) -> bool:
    found = bool(tokens) and tokens[0].text == text
    if found:
        tokens.popleft()
    return found


def follow(tokens: deque[Token], name: Name) -> Iterator[Name]:
    """Takes the rest of a path, which a group may split into many."""
    if take(tokens, "{"):
        while not take(tokens, "}"):
            yield from follow(tokens, name)
            take(tokens, ",")
        return
    text, line = tokens.popleft()
    steps = {"crate": (), "super": name.path[:-1], "self": name.path}
    name = Name(steps.get(text, (*name.path, text)), name.line if name.path else line)
    if take(tokens, "::") and tokens[0].text != "<":
        yield from follow(tokens, name)
        return
    if take(tokens, "as"):
        tokens.popleft()
    yield name


def names_in(tokens: deque[Token], module: tuple[str, ...]) -> Iterator[Name]:
    """Every path that starts at `crate`, `super` or `self`."""
    # The module inside each open brace
    scopes = [module]
    while len(tokens) > 2:
        first, second, third = (tokens[index].text for index in range(3))
        if first in ("crate", "super", "self") and second in ("::", "as"):
            yield from follow(tokens, Name(scopes[-1], tokens[0].line))
        elif first == "mod" and third == "{":
            scopes.append((*scopes[-1], second))
            for _ in range(3):
                tokens.popleft()
        elif (text := tokens.popleft().text) == "{":
            scopes.append(scopes[-1])
        elif text == "}":
            scopes.pop()


def fault_of(path: tuple[str, ...], layer: str, order: list[str]) -> str | None:
    # What lib.rs exports, or a new name for the root, could lead to any layer.
    if not path or path[0] not in order:
        return f"`{layer}` names `{'::'.join(('crate', *path))}`, which is in no layer"
    if order.index(path[0]) > order.index(layer):
        return f"`{layer}` names `{path[0]}`, which is above it"
    if path[0] != layer and path[-1] == "*":
        return f"`{layer}` imports from `{path[0]}` with a glob"
    return None


def faults(source: Path) -> Iterator[str]:
    root = source / "lib.rs"
    order = re.findall(r"\bmod (\w+) ;", " ".join(token.text for token in tokens_of(root)))
    for file in sorted(set(source.rglob("*.rs")) - {root}):
        module = tuple(part for part in file.relative_to(source).with_suffix("").parts if part != "mod")
        if module[0] not in order:
            yield f"{file}:1: lib.rs declares no layer `{module[0]}`"
            continue
        for path, line in names_in(tokens_of(file), module):
            if fault := fault_of(path, module[0], order):
                yield f"{file}:{line}: {fault}"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit("\n".join(dict.fromkeys(faults(Path(sys.argv[1])))) or None)
