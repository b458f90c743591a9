"""Puts the rules that are saved on the web page in force: here, and on every other node."""

import threading

from filterd.config.settings import PAGE_RULES
from filterd.engine import Engine
from filterd.files import replacing

changing = threading.RLock()


def save(engine: Engine, text: str) -> None:
    with changing:
        if engine.database.node:
            engine.database.write(
                "INSERT INTO files VALUES (?, ?)"
                " ON CONFLICT (name) DO UPDATE SET content = excluded.content",
                (PAGE_RULES, text.encode()),
            )
        _install(engine, text.encode())


def follow(engine: Engine) -> None:
    """Take those that were saved on another node."""
    path, sql = engine.state / PAGE_RULES, "SELECT content FROM files WHERE name = ?"
    with changing:
        for (content,) in engine.database.read(sql, (PAGE_RULES,)):
            if not path.exists() or path.read_bytes() != content:
                _install(engine, content)


def _install(engine: Engine, content: bytes) -> None:
    book, path = engine.rules, engine.state / PAGE_RULES
    with replacing(path) as file:
        file.write(content)
    if path not in book.paths:
        book.paths.append(path)
    book.reload()
