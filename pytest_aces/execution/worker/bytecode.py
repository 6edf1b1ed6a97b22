"""Compile each project file once for all workers, away from the user's ``__pycache__``."""

from __future__ import annotations

import contextlib
import hashlib
import marshal
import os
from collections.abc import Callable
from types import CodeType


class SharedBytecode:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def compile(
        self, source: bytes, path: str, rewrite: Callable[[], CodeType] | None = None
    ) -> CodeType:
        key = hashlib.blake2s(b"%d %b\0%b" % (rewrite is None, os.fsencode(path), source))
        entry = os.path.join(self._folder, key.hexdigest())
        with contextlib.suppress(OSError), open(entry, "rb") as file:
            cached: CodeType = marshal.loads(file.read())
            return cached
        code = rewrite() if rewrite else compile(source, path, "exec", dont_inherit=True)
        with contextlib.suppress(OSError):
            draft = f"{entry}.{os.getpid()}"
            with open(draft, "wb") as file:
                file.write(marshal.dumps(code))
            os.replace(draft, entry)
        return code
