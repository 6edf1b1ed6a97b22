"""Import other bytes in place of a file, matched by resolved path.

This file is also copied into a folder on PYTHONPATH as ``sitecustomize``, so that Python
subprocesses do the same. It therefore uses nothing but the standard library.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import io
import linecache
import marshal
import os
import sys
from collections.abc import Callable, Collection
from types import CodeType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Compile = Callable[[bytes, str], CodeType]

_open, _write, _close = os.open, os.write, os.close


class Tripwire(BaseException):
    """Raised in place of running a target, to learn which tests depend on it."""


class Substitution:
    def __init__(
        self, boot: str, before_import: Callable[[str, str], Compile | None] | None = None
    ) -> None:
        self._boot = boot
        self._before_import = before_import
        self._sources: dict[str, bytes] = {}
        #: What is on disk, for the files where that is something else.
        self._originals: dict[str, bytes] = {}
        self._served: list[CodeType] = []

    def install(self) -> None:
        """Hook into imports. Nothing is substituted until ``begin``."""
        loader = importlib.machinery.SourceFileLoader
        usual = loader.get_code

        def get_code(this: Any, name: str) -> CodeType | None:
            path = this.get_filename(name)
            real_path = os.path.realpath(path)
            build = self._before_import(path, real_path) if self._before_import else None
            if build and type(this) is loader:
                return self.code(path, real_path, build)
            if real_path in self._sources:
                # A subclass, such as a type checker's, may transform the source.
                return self.code(path, real_path, this.source_to_code)
            return usual(this, name)

        loader.get_code = get_code  # type: ignore[method-assign,assignment]

    def begin(self, *, may_be_late: bool = True) -> None:
        with open(os.path.join(self._boot, "sources"), "rb") as file:
            self._sources = marshal.loads(file.read())
        for path, source in self._sources.items():
            with open(path, "rb") as file:
                if (original := file.read()) != source:
                    self._originals[path] = original
        vars(sys).update(aces_tripwire=self._trip, aces_signal=self.signal)
        if self._originals:
            self._cover_other_routes()
        if may_be_late and self.is_imported(self._originals):
            self.signal("bypassed")

    def code(self, path: str, real_path: str, build: Compile) -> CodeType:
        source = self._sources.get(real_path)
        if source is None:
            with open(path, "rb") as file:
                return build(file.read(), path)
        self._announce(path, source)
        self._served.append(build(source, path))
        return self._served[-1]

    def signal(self, word: str) -> None:
        fd = _open(os.path.join(self._boot, os.pardir, "out", "signals"), os.O_WRONLY | os.O_APPEND)
        _write(fd, word.encode() + b"\n")
        _close(fd)

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        """Notice the code on disk being run after all, by some route that we do not cover."""
        if not self._originals:
            return
        if event == "exec":
            code = args[0]
            is_module = getattr(code, "co_name", "") == "<module>"
            if is_module and code not in self._served and self.covers(code.co_filename):
                # An import hook's module stays for later tests too.
                self.signal("bypassed" if _is_importing() else "escaped")
        elif event == "compile" and args[1] == "<string>" and isinstance(args[0], bytes):
            if any(_plain(args[0]) == _plain(source) for source in self._originals.values()):
                self.signal("escaped")
        elif event == "subprocess.Popen" and _ignores_environment(args[1]):
            self.signal("escaped")
        elif event == "cpython.run_file" and self.covers(args[0]):
            main = sys.modules["__main__"]
            main.__file__ = args[0]
            exec(self.code(args[0], os.path.realpath(args[0]), _compile), vars(main))
            sys.exit()

    def covers(self, path: object) -> bool:
        is_file = isinstance(path, str) and not path.startswith("<")
        return is_file and os.path.realpath(str(path)) in self._originals

    def _announce(self, path: str, source: bytes) -> None:
        self.signal("loaded")
        # So that tracebacks and inspect.getsource show what runs. No mtime means never stale.
        lines = io.StringIO(importlib.util.decode_source(source)).readlines()
        linecache.cache[path] = (len(source), None, lines, path)

    def _trip(self) -> None:
        self.signal("tripped")
        raise Tripwire

    @staticmethod
    def is_imported(real_paths: Collection[str]) -> bool:
        """Whether one of these files is loaded already, as by a ``.pth`` file."""
        names = {os.path.basename(path) for path in real_paths}
        for module in list(sys.modules.values()):
            # Not getattr, which would wake a lazy module.
            path = object.__getattribute__(module, "__dict__").get("__file__") if module else None
            if path and os.path.basename(path) in names and os.path.realpath(path) in real_paths:
                return True
        return False

    def _cover_other_routes(self) -> None:
        import subprocess

        open_code, popen = io.open_code, subprocess.Popen.__init__

        def open_substitute(path: str) -> Any:  # For runpy.run_path.
            if not self.covers(path):
                return open_code(path)
            self.code(path, os.path.realpath(path), _compile)
            return io.BytesIO(self._sources[os.path.realpath(path)])

        def popen_with_boot(this: Any, *args: Any, **options: Any) -> None:
            # A test may hand a subprocess an environment of its own, or have cleared ours.
            given = options.get("env")
            env = dict(os.environ if given is None else given)
            path = os.fspath(env.get("PYTHONPATH", ""))
            if self._boot not in path.split(os.pathsep) and len(args) <= 10:
                env["PYTHONPATH"] = os.pathsep.join(filter(None, [self._boot, path]))
                options["env"] = {**env, "PYTHONDONTWRITEBYTECODE": "1"}
            popen(this, *args, **options)

        io.open_code = open_substitute
        subprocess.Popen.__init__ = popen_with_boot  # type: ignore[method-assign,assignment]


def _compile(source: bytes, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)


def _is_importing() -> bool:
    import traceback

    callers = [frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe())]
    return "exec_module" in callers[:6]


def _plain(source: bytes) -> bytes:
    return source.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


def _ignores_environment(command: Any) -> bool:
    """Whether it starts Python with a flag that keeps this file from being loaded."""
    words = [os.fsdecode(word) for word in command] if isinstance(command, list | tuple) else []
    if not words or not os.path.basename(words[0]).startswith("python"):
        return False
    for word in words[1:]:
        if not word.startswith("-"):
            break
        if word[1:2] not in "WXcm" and set(word) & set("IES"):
            return True
    return False


def _start_in_subprocess() -> None:
    boot = os.path.dirname(os.path.abspath(__file__))
    substitution = sys.aces_substitution = Substitution(boot)  # type: ignore[attr-defined]
    substitution.install()
    substitution.begin()
    sys.addaudithook(substitution.audit)
    # The user may have a sitecustomize too, which this one hides.
    sys.path[:] = [entry for entry in sys.path if entry != boot]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        theirs = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(theirs)


if __name__ == "sitecustomize":
    _start_in_subprocess()
