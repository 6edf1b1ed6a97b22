"""Give each worker test databases of its own, and keep it out of all others.

The drivers here connect from C, with no audit event. Landlock would stop them, but it cannot
tell one database on a server from another, and other systems lack it.
"""

from __future__ import annotations

import errno
import marshal
import sys

from pytest_aces.execution.monitor.callers import caller_frame, module_of
from pytest_aces.execution.monitor.network import Network, is_local
from pytest_aces.execution.monitor.unpatched import os, write_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from pytest_aces.execution.monitor.journal import Journal

#: How the file starts that says how to drop a test database, should its job be killed.
LEFTOVER = "database-"
#: Where the usual builds look for the server when no host is given.
_POSTGRES_FOLDERS = ("/var/run/postgresql", "/tmp")
_MYSQL_SOCKETS = ("/var/run/mysqld/mysqld.sock", "/var/lib/mysql/mysql.sock", "/tmp/mysql.sock")
#: PostgreSQL cuts names after 63 bytes, which must leave room for our suffix.
_LONGEST_STEM = 36


class Databases:
    def __init__(self, journal: Journal, network: Network) -> None:
        self._journal, self._network = journal, network

    def install(self) -> dict[str, Callable[..., object]]:
        """Wrap each library once it is imported. There are no audit events to handle."""
        self._journal.after_import("django.db.backends.base.creation", self._wrap_django)
        self._journal.after_import("psycopg", self._wrap_psycopg)
        self._journal.after_import("psycopg2", self._wrap_psycopg2)
        self._journal.after_import("MySQLdb.connections", self._wrap_mysql)
        return {}

    def _wrap_django(self, module: dict[str, Any]) -> None:
        """Rename the test databases on servers. SQLite's lie in memory or in the copy."""
        plan, kind = self._journal.plan, module["BaseDatabaseCreation"]
        name_of, create, destroy = (
            kind._get_test_db_name,
            kind._create_test_db,
            kind._destroy_test_db,
        )

        def note_of(name: str) -> str:
            return os.path.join(plan.folder, "out", LEFTOVER + name.encode().hex())

        def own_name(this: Any) -> str:
            name: str = name_of(this)
            if this.connection.vendor not in ("postgresql", "mysql") or plan.suffix in name:
                return name
            return name[-_LONGEST_STEM:] + plan.suffix

        def noting(this: Any, *args: Any, **options: Any) -> Any:
            if plan.suffix in (name := own_name(this)):
                write_bytes(note_of(name), marshal.dumps(_how_to_drop(this.connection, name)))
            return create(this, *args, **options)

        def forgetting(this: Any, test_database_name: str, *args: Any, **options: Any) -> None:
            destroy(this, test_database_name, *args, **options)
            if os.path.exists(note := note_of(test_database_name)):
                os.unlink(note)

        kind._get_test_db_name, kind._create_test_db = own_name, noting
        kind._destroy_test_db = forgetting

    def _wrap_psycopg(self, module: dict[str, Any]) -> None:
        parse = sys.modules["psycopg.conninfo"].conninfo_to_dict

        def guarded(usual: Any) -> Any:
            def connect(kind: Any, /, conninfo: str = "", **options: Any) -> Any:
                self._admit_postgres(parse(conninfo), options)
                return usual(kind, conninfo, **options)

            return classmethod(connect)

        for kind in (module["Connection"], module["AsyncConnection"]):
            kind.connect = guarded(kind.connect.__func__)
        module["connect"] = module["Connection"].connect

    def _wrap_psycopg2(self, module: dict[str, Any]) -> None:
        usual, parse = module["_connect"], sys.modules["psycopg2.extensions"].parse_dsn

        def connect(dsn: str, *args: Any, **options: Any) -> Any:
            self._admit_postgres(parse(dsn), {})
            return usual(dsn, *args, **options)

        module["_connect"] = connect

    def _wrap_mysql(self, module: dict[str, Any]) -> None:
        usual = module["Connection"].__init__

        def connect(this: Any, *args: Any, **options: Any) -> None:
            names = ("host", "user", "password", "database", "port", "unix_socket")
            given = dict(zip(names, args, strict=False)) | options
            host, port = given.get("host") or "localhost", int(given.get("port") or 3306)
            sockets = [given["unix_socket"]] if given.get("unix_socket") else _MYSQL_SOCKETS
            servers = [(path, 0) for path in sockets] if host == "localhost" else [(host, port)]
            password = given.get("password") or given.get("passwd") or os.environ.get("MYSQL_PWD")
            self._admit(servers, given.get("database") or given.get("db"), password)
            usual(this, *args, **options)

        module["Connection"].__init__ = connect

    def _admit_postgres(self, parsed: dict[str, Any], options: dict[str, Any]) -> None:
        def given(name: str, variable: str) -> str:
            return str(options.get(name) or parsed.get(name) or os.environ.get(variable) or "")

        hosts = given("hostaddr", "PGHOSTADDR") or given("host", "PGHOST")
        numbers = [int(n) if n.isdigit() else 5432 for n in given("port", "PGPORT").split(",")]
        servers = [
            (f"{host}/.s.PGSQL.{port}", 0) if os.path.isabs(host) else (host, port)
            for host in (hosts.split(",") if hosts else _POSTGRES_FOLDERS)
            for port in numbers
        ]
        self._admit(servers, given("dbname", "PGDATABASE"), given("password", "PGPASSWORD"))

    def _admit(self, servers: list[tuple[str, int]], name: Any, password: Any) -> None:
        """Raise unless the job may open this database. A server with no port is a Unix socket."""
        journal, plan = self._journal, self._journal.plan
        if not journal.has_begun:
            return
        if plan.suffix not in str(name) and not _is_making_a_test_database():
            for host, port in servers:
                self._network.admit(host, port) if port else self._network.admit_file(host)
            return
        # The server may be gone tomorrow, or back.
        journal.depend("unwatched")
        wants = [("variable", n) for n, parts in plan.stand_ins.items() if password in parts]
        if "network" in plan.kernel and plan.addresses is not None:
            wants += [("database", str(port or host)) for host, port in servers]
            wants += [("port", "53") for host, port in servers if port and not is_local(host)]
        if [want for want in wants if journal.ask_for(*want)]:
            journal.refuse("allow-network", "{}:{}".format(*servers[0]).removesuffix(":0"))
            raise PermissionError(errno.EACCES, "pytest-aces has not opened this database yet")


def _is_making_a_test_database() -> bool:
    """Tell whether Django connects only to create or drop one, which takes another database."""
    frame, callers = caller_frame(1), set()
    while frame:
        if module_of(frame).startswith("django.db.backends."):
            callers.add(frame.f_code.co_name)
        frame = frame.f_back
    return not callers.isdisjoint(("_create_test_db", "_destroy_test_db"))


def _how_to_drop(connection: Any, name: str) -> tuple[str, dict[str, str | int], str]:
    """Return the driver's name, the arguments of its ``connect``, and the statement."""
    given = connection.get_connection_params().items()
    options = {key: value for key, value in given if type(value) in (str, int)}
    statement = f"DROP DATABASE IF EXISTS {connection.ops.quote_name(name)}"
    options.pop("database", None)
    if connection.vendor == "postgresql":
        options["dbname"] = "postgres"
        statement += " WITH (FORCE)"
    return connection.Database.__name__, options, statement
