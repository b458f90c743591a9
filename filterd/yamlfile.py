"""Reads the YAML of config and rule files into text, lists and mappings that know their line.

Every scalar stays the text that was typed (`no`, `007`, `1.10`), and keys are lower-cased.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import yaml

from filterd.errors import ConfigError

MAX_BYTES = 4 << 20  # tens of thousands of rules
MAX_DEPTH = 30  # the deepest sensible rule needs 8
MAX_NODES = 500_000  # aliases can multiply a small file without bound


@dataclass(frozen=True, slots=True)
class Node:
    value: str | list[Node] | dict[str, Node]
    path: Path
    line: int

    def error(self, cause: str) -> ConfigError:
        return ConfigError(f"{self.path}, line {self.line}: {cause}")

    def text(self, what: str) -> str:
        if not isinstance(self.value, str):
            raise self.error(f"{what} must be one value; put text that has [ ] or {{ }} in quotes")
        return self.value

    def items(self) -> list[Node]:
        """The entries of a list; a lone value is a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    def mapping(self, example: str) -> dict[str, Node]:
        if not isinstance(self.value, dict):
            raise self.error(f"expected keys with values, such as `{example}`")
        return self.value

    def plain(self) -> object:
        """Without line numbers, and without the keys that were left empty."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items() if node.value != ""}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value


def read_yaml(path: Path) -> Node | None:
    """None for a file that holds nothing but comments."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    return parse_yaml(data, path)


def parse_yaml(data: bytes, path: Path) -> Node | None:
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{path}: larger than {MAX_BYTES >> 20} MB")
    try:
        return _Builder(path).build(data)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = f"not valid YAML: {error.problem}"
        if error.context_mark:
            cause += f" ({error.context} from line {error.context_mark.line + 1})"
        if b"\t" in b"".join(data.splitlines()[line - 1 : line]):
            cause += "; indent with spaces, not tabs"
        elif b"\xc2\xa0" in data:
            cause += "; the file has no-break spaces: retype them as plain ones"
        elif "an alias" in cause or "an anchor" in cause or "any token" in cause:
            cause += "; put text that starts with * & % or @ in quotes"
        elif "escape" in cause or "hexdecimal" in cause:
            cause += "; put text that has a backslash in single quotes"
        raise ConfigError(f"{path}, line {line}: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise ConfigError(
            f"{path}, line {line}: not readable as text ({error.reason}); save the file as UTF-8"
        ) from None


class _Builder:
    """Works from parser events, so that depth and size are checked before they cost anything."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # with its size and its height
        self.count = self.deepest = 0

    def build(self, data: bytes) -> Node | None:
        self.events = yaml.parse(data, Loader=yaml.CBaseLoader)
        roots = [self._node(e, 0) for e in self.events if isinstance(e, yaml.NodeEvent)]
        roots = [root for root in roots if root.value != ""]
        if len(roots) > 1:
            raise roots[1].error("a second document starts here; remove the `---` above it")
        return roots[0] if roots else None

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        here = Node("", self.path, event.start_mark.line + 1 if event.start_mark else 1)
        before, deepest = self.count, self.deepest
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise here.error("text that starts with * needs quotes")
            node, size, height = self.anchors[event.anchor]
            self._grow(here, size, depth + height)
            return node
        self.deepest = 0
        self._grow(here, 1, depth)
        if getattr(event, "tag", None):
            raise here.error("text that starts with ! needs quotes")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, here.path, here.line)
        else:
            children = []
            while isinstance(child := next(self.events), yaml.NodeEvent):
                children.append(self._node(child, depth + 1))
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = Node(children if is_list else _pair_up(children), here.path, here.line)
        if event.anchor:
            self.anchors[event.anchor] = (node, self.count - before, self.deepest - depth)
        self.deepest = max(self.deepest, deepest)
        return node

    def _grow(self, here: Node, size: int, depth: int) -> None:
        self.count, self.deepest = self.count + size, max(self.deepest, depth)
        if depth > MAX_DEPTH or self.count > MAX_NODES:
            raise here.error(f"more than {MAX_DEPTH} levels or {MAX_NODES:,} values")


def _pair_up(children: list[Node]) -> dict[str, Node]:
    pairs: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        name = key.text("a key").lower()
        if name in pairs:
            raise key.error(f"`{name}` is given twice; keep one, or give it a list")
        pairs[name] = Node(value.value, key.path, key.line)
    return pairs
