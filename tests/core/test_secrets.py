"""No secret reaches a report, a stored file or a prompt, and made-up code gets only stand-ins."""

import base64
import random
import string

import pytest

from pytest_aces.execution.secrets import MASK, Secrets, secrets_in, secrets_in_file, stand_in

KEY = "sk-live-Zq81xTrw0042pLmnVVk9"


@pytest.mark.parametrize(
    ("name", "value", "secrets"),
    [
        ("OPENAI_API_KEY", KEY, [KEY]),
        ("db_password", "correct horse", ["correct horse"]),
        ("DATABASE_URL", "postgres://me:p%40ssw0rd!@db/shop", ["p%40ssw0rd!"]),
        ("CONNECTION", "Server=db;Password=Tr0ub4dor;Port=1", ["Tr0ub4dor"]),
        ("CHAT_WEBHOOK", "https://chat.example/T0/B1/xyz", ["https://chat.example/T0/B1/xyz"]),
        ("MAX_TOKENS", "4096", []),
        ("MAX_TOKENS", "100000000", []),
        ("SORT_KEY", "price", []),
        ("KEYBOARD", "us-international", []),
        ("TOKEN_URL", "https://login.example/token", []),
        ("KEY_FILE", __file__, []),
        ("GITHUB_SHA", "a1" * 20, []),
    ],
)
def test_which_variables_hold_a_secret(name, value, secrets):
    assert secrets_in(name, value) == secrets


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", f"DEBUG=1\nAPI_KEY={KEY}\n"),
        (".env", f"\ufeffexport API_KEY = '{KEY}'  # Live.\r\n"),
        (".env.local", f"PAYMENTS={KEY}"),
        ("secrets.toml", f'[shop]\ntoken = "{KEY}"'),
        ("config.json", f'{{"shop":{{"client_secret":"{KEY}","name":"a long name"}}}}'),
        ("config.yaml", f"shop:\n\tpassword: {KEY}\n"),
        ("local_settings.py", f'SECRET_KEY = "{KEY}"\nkey = some_function()'),
        ("secretkey.txt", f"{KEY}\n"),
    ],
)
def test_a_secret_is_found_in_each_kind_of_file(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert secrets_in_file(tmp_path / name) == [KEY]


@pytest.mark.parametrize(
    "form",
    [
        KEY,
        KEY.upper(),
        KEY[9:-3],
        f"{KEY[:12]}...{KEY[-6:]}",
        base64.b64encode(f"me:{KEY}".encode()).decode()[4:-4],
    ],
)
def test_a_secret_is_masked_also_in_part(form):
    masked = Secrets([KEY]).mask(f"got '{form}' here")
    assert masked.lower().replace("sk-live-", "").replace(f"...{MASK}", "") == f"got '{MASK}' here"


def test_a_word_that_holds_a_short_secret_is_left_alone():
    assert Secrets(["postgres"]).mask("postgresql: 'postgres'") == f"postgresql: '{MASK}'"


@pytest.mark.parametrize("seed", range(30))
def test_a_stand_in_has_the_shape_and_no_long_run_survives_masking(seed):
    chance = random.Random(seed)
    secret = "".join(chance.choices(string.ascii_letters + string.digits + "+/", k=seed + 16))
    other = stand_in(secret)
    assert other != secret and [c.isdigit() for c in other] == [c.isdigit() for c in secret]
    start = chance.randrange(len(secret) - 12)
    text = f"{'é' * seed} {secret[start : start + 12]} and {secret}{secret}."
    assert Secrets([secret]).mask(text) == f"{'é' * seed} {MASK} and {MASK}."


LOADERS = {
    "variable": "",
    "env file": "os.environ.update([open('.env').read().split('=')])",
    "vault": f"os.environ['SHOP_API_KEY'] = {KEY[::-1]!r}[::-1]",
    "outside file": "KEY = open(os.path.expanduser('~/shop.ini')).read().split()[-1]",
}


@pytest.mark.parametrize("loader", LOADERS)
def test_a_key_is_in_no_report_no_stored_file_and_no_prompt(user, loader):
    code = f'''
        import os
        KEY = None
        {LOADERS[loader]}
        def key(): return KEY or os.environ["SHOP_API_KEY"]
        def header(name, retries):
            """Return a header of a request."""
            return {{name: "Bearer " + key(), "Retries": retries + 1}}
    '''
    tests = """
        import pytest, client
        def test_header(): assert client.header("Auth", 2)["Auth"].startswith("Bearer ")
        @pytest.mark.parametrize("name", [client.key(), client.key().encode()])
        def test_any_name(name): client.header(name, 0)
    """
    user.commit("main").commit("main", {".gitignore": "__pycache__\n.pytest_cache\n.env\n"})
    if loader == "variable":
        user.env["SHOP_API_KEY"] = KEY
    elif loader != "vault":
        path = ".env" if loader == "env file" else "../home/shop.ini"
        user.write({path: f"SHOP_API_KEY={KEY}" if loader == "env file" else f"token: {KEY}"})
    user.commit("work", {"client.py": code, "test_client.py": tests})
    wrong = "import client\ndef test(): assert client.header('a', 0)['a'] + '!' * 99 == ''"
    user.pool("client/header", wrong, other="def header(name, retries): return {name: key()[1:]}")

    kinds = ("html", "sarif", "gitlab", "markdown")
    run = user.check("--aces-budget=60", *(f"--aces-{kind}=../report.{kind}" for kind in kinds))
    prompt = user.aces("generate", "client.py::header", "--dry-run")
    files = [*user.root.parent.glob("report.*"), *(user.root / ".aces").rglob("*")]
    texts = {path.name: path.read_bytes() for path in files if path.is_file()}
    texts |= {"terminal": run.output.encode(), "prompt": prompt.output.encode()}
    assert run.report["mutants"]["tried"] and MASK in prompt.output
    assert not [name for name in texts if KEY[8:16].encode() in texts[name]]
    assert not [name for name in texts if KEY[-6:].encode() in texts[name]]
    assert not any("Bearer" in (finding["suggestion"] or "") for finding in run.findings())


def test_made_up_code_gets_stand_ins_and_a_test_that_they_fail_is_not_accused(user):
    secrets = {"API_KEY": KEY, "DB": "postgres://postgres:postgres@db/postgres"}
    user.env.update(secrets, MAX_TOKENS="4096", SORT_KEY="created_at")
    tests = f"""
        import os, subprocess, sys, m
        def test_has_no_key(): assert m.f() and {KEY[::-1]!r}[::-1] not in os.environ.values()
        def test_finds_one(): assert m.f() and os.environ["API_KEY"].startswith("sk-live-")
        def test_address(): assert m.f() and os.environ["DB"].count("postgres") == 3
        def test_number(): assert m.f() and dict(os.environ)["MAX_TOKENS"] == "4096"
        def test_wrong(): assert m.f() == 2
        def test_word(): assert m.f() and dict(os.environ)["SORT_KEY"] == "created_at"
        def test_child():
            code = "import os; assert os.getenv('SORT_KEY') == 'created_at'"
            assert m.f() and subprocess.call([sys.executable, "-c", code]) == 0
    """
    user.write({"m.py": "def f(): return 1"}).pool("m/f", tests, zero="def f(): return 0")
    run = user.judge()
    assert run.target["matrix"]["current"] == ["passed"] * 4 + ["failed"] + ["not-run"] * 2
    assert run.target["matrix"]["zero"][:5] == ["failed"] * 5
    assert run.says('allow-env = ["SORT_KEY"]')


def test_a_failure_in_the_users_own_run_is_reported_without_the_key(project):
    project.env["API_KEY"] = KEY
    test = "import os\ndef test_key(): assert os.environ['API_KEY'] == ''"
    project.commit("main").commit("work", {"test_a.py": test, "test_b.py": "import nowhere"})
    assert project.check("--continue-on-collection-errors").report["failing"] == {
        "test_a.py::test_key": f"AssertionError: assert '{MASK}' == ''",
        "test_b.py": "ModuleNotFoundError: No module named 'nowhere'",
    }
