"""Import an overlay's bytes in place of a file, or the private copy in place of the project."""

from __future__ import annotations

import _imp
import io
import marshal
import sys
from importlib import machinery

from pytest_aces.execution.monitor.own_imports import loaded_from
from pytest_aces.execution.monitor.unpatched import os, read_bytes, write_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

    from pytest_aces.execution.monitor.journal import Journal
    from pytest_aces.execution.monitor.tracing import Tracer

    #: Takes the source or its tree, the source and the path, as pytest's rewriting does.
    Rewrite = Callable[[Any, bytes, str], CodeType]

_WRAPPING_LINE = b'\n__import__("sys").aces_monitor.wrappers[__name__](globals())\n'


class Imports:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        #: Is called with the resolved path of each Python file, before any of its code runs.
        self.before_import: Callable[[str], None] = lambda path: None
        self.tracer: Tracer | None = None
        #: Modules in the order in which their imports began. ``sys.modules`` has how they ended.
        self.begun: list[str] = []
        #: The files that were loaded before any overlay could be, as by a ``.pth`` file.
        self._early: set[str] = set()
        self._with_look_ups: set[str] = set()

    def install(self) -> dict[str, Callable[..., object]]:
        """Return the handlers of audit events."""
        for path in filter(None, map(loaded_from, list(sys.modules.values()))):
            if self._journal.can_change(path):
                is_installed = path.startswith(self._journal.plan.installed)
                self._early.add(path if is_installed else (path := os.path.realpath(path)))
                self._journal.depend("file", self._journal.relative(path))
        if self._journal.plan.root != self._journal.plan.project:
            sys.meta_path.insert(0, _Redirection(self))
        loader = machinery.SourceFileLoader
        usual, open_code = loader.get_code, io.open_code

        def get_code(this: Any, name: str) -> CodeType | None:
            path = this.get_filename(name)
            self.begun.append(name)
            self._check_for_copy(name, path)
            if name in self._journal.wrappers and not self._journal.is_project_code(path):
                return self._compile(read_bytes(path) + _WRAPPING_LINE, path, None, None)
            if type(this) is loader:
                cached = machinery.ModuleSpec(name, this, origin=path)
                cached.has_location = True
                return self.code(path, lambda: usual(this, name), cached.cached)
            # A subclass, such as a type checker's, may transform the source.
            source = self._load(path)[1]
            return usual(this, name) if source is None else this.source_to_code(source, path)

        def open_substitute(path: str) -> Any:  # For runpy.run_path.
            is_changed = os.path.realpath(path) in self._journal.plan.changed
            source = self._load(path)[1] if is_changed else None
            return open_code(path) if source is None else io.BytesIO(source)

        loader.get_code = get_code  # type: ignore[method-assign,assignment]
        io.open_code = open_substitute
        return {"cpython.run_file": self._run_script, "exec": self._on_exec}

    def begin(self) -> None:
        journal, plan = self._journal, self._journal.plan
        if not self._early.isdisjoint(plan.changed):
            journal.send("escaped", "*")
        for path in filter(journal.is_project_code, self._early):
            journal.send("early", journal.relative(path))
        if plan.trace:
            from pytest_aces.execution.monitor.tracing import Tracer

            self.tracer = Tracer(journal)

    def redirect_path(self) -> None:
        sys.path[:] = map(self.in_copy, sys.path)

    def in_copy(self, path: str) -> str:
        """Return where the tests find one of the project's files or folders."""
        journal, plan = self._journal, self._journal.plan
        real_path = os.path.realpath(path)
        if plan.root == plan.project or not path or not journal.is_project_code(real_path):
            return path
        return os.path.normpath(os.path.join(plan.root, journal.relative(real_path)))

    def code(
        self,
        path: str,
        usual: Callable[[], CodeType | None],
        bytecode: str | None,
        rewrite: Rewrite | None = None,
    ) -> CodeType | None:
        """Return the code for a file.

        ``usual`` gets it in Python's or pytest's way, from ``bytecode``.
        """
        name, source = self._load(path, may_trace=True)
        if is_traced := name is not None and self._is_traced(name):
            self._with_look_ups.add(os.path.realpath(path))
        if source is None and not is_traced:
            if name and not rewrite and (code := self._from_the_project(path, name, bytecode)):
                return code
            # Python trusts bytecode after an edit of the same size in the same second.
            may_trust = name is None or _is_newer(bytecode, path)
            if may_trust and ((code := usual()) or not rewrite):
                return code
        return self._compile(read_bytes(path) if source is None else source, path, name, rewrite)

    def _from_the_project(self, path: str, name: str, bytecode: str | None) -> CodeType | None:
        """Return the project's own bytecode for an untouched file of the private copy."""
        plan, external = self._journal.plan, sys.modules["_frozen_importlib_external"]
        if plan.root == plan.project or not (bytecode and bytecode.startswith(plan.root)):
            return None
        original = os.path.join(plan.project, name)
        theirs = plan.project + bytecode.removeprefix(plan.root)
        try:
            status, data = os.stat(path), read_bytes(theirs)
            stamp = b"".join(map(external._pack_uint32, (0, status.st_mtime, status.st_size)))
            is_same = status.st_mtime_ns == os.stat(original).st_mtime_ns
            if not (is_same and data[:16] == external.MAGIC_NUMBER + stamp):
                return None
            code: CodeType = marshal.loads(data[16:])
        except (OSError, EOFError, ValueError):
            return None
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
        return code if _is_newer(theirs, original) else None

    def _on_exec(self, code: Any) -> None:
        """Have a module traced that got no look-ups, as when another library's loader made it."""
        if (
            self.tracer
            and getattr(code, "co_name", "") == "<module>"
            and code.co_filename.endswith(".py")
        ):
            journal, path = self._journal, os.path.realpath(code.co_filename)
            if journal.is_project_code(path) and os.path.isfile(path):
                journal.send("imported", name := journal.relative(path))
                if self.tracer.wants(name) and path not in self._with_look_ups:
                    source = journal.plan.changed.get(path) or read_bytes(path)
                    self.tracer.follow(code.co_filename, name, source)

    def _run_script(self, path: str) -> None:
        """Run the overlay's bytes in place of a file that Python is about to run with no import."""
        if (source := self._load(path)[1]) is not None:
            main = sys.modules["__main__"]
            main.__file__ = path
            exec(compile(source, path, "exec", dont_inherit=True), vars(main))
            sys.exit()

    def _load(self, path: str, *, may_trace: bool = False) -> tuple[str | None, bytes | None]:
        """Return the file's name if it is the project's, and the bytes that stand in for it, if
        any.
        """
        journal, real_path = self._journal, os.path.realpath(path)
        self.before_import(real_path)
        if not journal.has_begun:
            self._early.add(real_path)
        plan, name = journal.plan, journal.relative(real_path)
        source = plan.changed.get(real_path)
        if real_path in plan.changed and source is None:
            journal.escape()
        if name in plan.overlaid or real_path in plan.changed:
            journal.send("used", name)
        if not journal.is_project_code(real_path):
            if journal.can_change(real_path):
                journal.depend("file", real_path, is_shared=True)
            return None, self._shown(path, source)
        journal.depend(
            "code" if may_trace and self._is_traced(name) else "file", name, is_shared=True
        )
        if plan.trace:
            journal.send("imported", name)
        return name, self._shown(path, source)

    @staticmethod
    def _shown(path: str, source: bytes | None) -> bytes | None:
        """Let tracebacks and ``inspect.getsource`` show what runs. No mtime means never stale."""
        if source is not None and (linecache := sys.modules.get("linecache")):
            text = sys.modules["_frozen_importlib_external"].decode_source(source)
            linecache.cache[path] = (len(source), None, io.StringIO(text).readlines(), path)
        return source

    def _is_traced(self, name: str) -> bool:
        return bool(self.tracer and self.tracer.wants(name) and not self._journal.plan.by_lines)

    def _check_for_copy(self, module: str, path: str) -> None:
        """Report an installed copy of the project, which no overlay reaches."""
        journal = self._journal
        if path.startswith(journal.plan.installed):
            stem = module.replace(".", "/")
            for name in (f"{stem}.py", f"{stem}/__init__.py"):
                for overlaid in {name, f"src/{name}"} & journal.plan.overlaid:
                    journal.send("copied", overlaid)

    def _compile(
        self, source: bytes, path: str, name: str | None, rewrite: Rewrite | None
    ) -> CodeType:
        """Compile each file once for all workers, away from the user's ``__pycache__``."""
        is_traced = name is not None and self._is_traced(name)
        detail = is_traced and self.tracer and self.tracer.detailed_in(name or "")
        how = f"{sys.version} {sys.flags.optimize} {bool(rewrite)} {detail} {path}\0"
        key = _imp.source_hash(0, how.encode(errors="replace") + source).hex()
        entry = os.path.join(self._journal.plan.bytecode, key)
        try:
            cached: CodeType = marshal.loads(read_bytes(entry))
            return cached
        except OSError:
            pass

        def compiled(tree: Any) -> CodeType:
            return rewrite(tree, source, path) if rewrite else compile(tree, path, "exec", 0, True)

        try:
            traced = (
                self.tracer.tree(source, path, name) if self.tracer and name and is_traced else None
            )
            code = compiled(traced or source)
        except RecursionError:  # Python compiles deeper code from text than from a tree.
            code = compiled(source)
        try:  # noqa: SIM105
            write_bytes(entry, marshal.dumps(code))
        except OSError:
            pass
        return code


class _Redirection:
    """An editable install may find the project by a route of its own, and not by ``sys.path``."""

    def __init__(self, imports: Imports) -> None:
        self._in_copy = imports.in_copy

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        finders: list[Any] = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (f.find_spec(name, path, target) for f in finders if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if not (spec and spec.has_location) or (copy := self._in_copy(spec.origin)) == spec.origin:
            return spec
        if not os.path.exists(copy):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return sys.modules["_frozen_importlib_external"].spec_from_file_location(name, copy)


def _is_newer(bytecode: str | None, source: str) -> bool:
    try:
        return os.stat(bytecode or "").st_mtime_ns > os.stat(source).st_mtime_ns
    except OSError:
        return False
