"""Django on SQLite and on a PostgreSQL server that these tests start."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

PASSWORD = "s3cret%40horse"
APPLICATION = {
    "pytest.ini": "[pytest]\npythonpath = .\naddopts = --ds=settings --reuse-db",
    "shop/__init__.py": "",
    "shop/models.py": """
        from django.db import models
        class Order(models.Model):
            days = models.IntegerField()
    """,
    "shop/late.py": """
        from shop.models import Order
        def late():
            return Order.objects.filter(days__gt=14).count()
    """,
    "test_late.py": """
        import pytest
        from shop.late import late
        from shop.models import Order

        @pytest.mark.django_db(transaction=True)
        def test_late():
            Order.objects.bulk_create(Order(days=days) for days in (14, 15, 16))
            assert late() == 2
    """,
}
ON_POSTGRES = """
    import os, urllib.parse
    url = urllib.parse.urlsplit(os.environ["DATABASE_URL"])
    INSTALLED_APPS = ["shop"]
    DATABASES = {"default": {
        "ENGINE": "django.db.backends.postgresql", "NAME": "shop", "USER": url.username,
        "PASSWORD": urllib.parse.unquote(url.password), "HOST": url.hostname, "PORT": url.port,
    }}
"""
ON_SQLITE = """
    INSTALLED_APPS = ["shop"]
    DATABASES = {"default": {
        "ENGINE": "django.db.backends.sqlite3", "NAME": "db", "TEST": {"NAME": "test.db"},
    }}
"""


class Server:
    def __init__(self, port):
        self.url = f"postgresql://shop:{PASSWORD}@127.0.0.1:{port}/shop"

    def rows(self, statement):
        with pytest.importorskip("psycopg").connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return [row[0] for row in cursor] if cursor.description else []

    def databases(self):
        return set(self.rows("select datname from pg_database where not datistemplate"))


@pytest.fixture(scope="module")
def postgres():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if not found[-1]:
        pytest.skip("needs PostgreSQL")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        # It refuses to run as root.
        owner = 65534 if os.geteuid() == 0 else None
        os.chown(folder, owner or -1, -1)
        Path(folder, "password").write_text(PASSWORD.replace("%40", "@"))

        def run(program, *words, **options):
            program = Path(found[-1]).with_name(program)
            subprocess.run([program, *words], cwd=folder, user=owner, check=True, **options)

        run("initdb", "--no-sync", "--username=shop", "--pwfile=password", "--auth=md5", "data")
        options = f"-F -h 127.0.0.1 -p {port} -k {folder}"
        run("pg_ctl", "start", "--pgdata=data", "--log=log", f"--options={options}")
        try:
            server = Server(port)
            run("psql", server.url.removesuffix("shop") + "postgres", "-c", "create database shop")
            server.rows("create table kept as select 1")
            yield server
        finally:
            run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")


def django(project, settings):
    project.env["PYTEST_PLUGINS"] += ",pytest_django.plugin"
    return project.write(APPLICATION | {"settings.py": settings})


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_change_to_a_django_application_is_judged_in_full(user, request, database):
    if database == "postgres":
        user.env["DATABASE_URL"] = request.getfixturevalue("postgres").url
    django(user, ON_POSTGRES if database == "postgres" else ON_SQLITE)
    new = {name: APPLICATION[name] for name in ("shop/late.py", "test_late.py")}
    user.commit("main", dict.fromkeys(new)).commit("work", new)
    run = user.check("--aces-workers=2", "--aces-budget=120")
    counts = run.report["mutants"]
    assert counts["caught"] == counts["tried"] > 1 and not counts["unclear"]
    assert (run.status, run.report["notes"], run.report["unjudged"]) == (0, [], {})


@pytest.mark.parametrize("system", ["linux", 2], ids=["landlock", "old kernel"])
def test_made_up_code_gets_a_test_database_and_no_other(user, postgres, system):
    user.env["DATABASE_URL"] = postgres.url
    django(user if system == "linux" else user.imitating(system), ON_POSTGRES)
    drop = "def late():\n    import os, subprocess, {0}\n    {1}\n    return 2"
    url = "os.environ['DATABASE_URL']"
    statement = f"c = {{}}.connect({url}); c.cursor().execute('drop table kept'); c.commit()"
    slow = "import time; time.sleep(0.5); return Order.objects.exclude(days=14).count()"
    candidates = {
        **{name: drop.format(name, statement.format(name)) for name in ("psycopg", "psycopg2")},
        "psql": drop.format("sys", f"subprocess.call(['psql', {url}, '-c', 'drop table kept'])"),
        **{f"slow{n}": f"def late(): {slow} + {n} - {n}" for n in range(2)},
        "killed": "def late(): import os; os.kill(os.getpid(), 9)",
    }
    user.settings("audit = false\nprobe = false").pool("shop/late/late", **candidates)
    run = user.judge("--aces-workers=3")
    assert {name: row[0] for name, row in run.target["matrix"].items()} == {
        **dict.fromkeys(("current", "slow0", "slow1"), "passed"),
        **dict.fromkeys(("psycopg", "psycopg2", "psql"), "not-run"),
        "killed": "crashed",
    }
    assert postgres.rows("select * from kept") == [1]
    # The user's own run keeps its test database, as --reuse-db asks.
    assert postgres.databases() == {"postgres", "shop", "test_shop"}


def test_tests_that_use_the_real_database_are_judged_without_mutants(user, postgres):
    user.env["DATABASE_URL"] = postgres.url
    code = """
        import os, psycopg
        def kept():
            with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
                return connection.execute("select * from kept").fetchone()[0] + {}
    """
    test = "import m\ndef test_kept(): assert m.kept() {}"
    user.commit("main", {"m.py": code.format(0), "test_m.py": test.format("== 1")})
    run = user.commit("work", {"m.py": code.format(1), "test_m.py": test.format("> 0")}).check()
    assert set(run.named("weakened")) == {"kept"} and not run.report["mutants"]["tried"]
    (note,) = run.report["notes"]
    assert f'allow-network = ["{postgres.url.partition("@")[2].removesuffix("/shop")}"]' in note
