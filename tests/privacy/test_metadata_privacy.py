"""What a profile and its journals say about the user, and what they must not say."""

import json
import os
import shlex
import socket
from pathlib import Path

import pytest

from support.harness import PYTHON, mpirun, run
from support.writing import OUTPUT, load

SECRET = "s3cr3tv4lue"
MINIMAL = ["scope-launch", "-q", "--metadata-detail", "minimal"]

# "X" stands for the secret.
ARGUMENTS = [
    (["--password=X X", "next"], ["--password=***", "next"]),
    (["--token", "X", "next"], ["--token", "***", "next"]),
    (["-passwd", "-X"], ["-passwd", "***"]),
    (["--pswd", "X", "--db-psw=X", "PSK=X"], ["--pswd", "***", "--db-psw=***", "PSK=***"]),
    (["API_KEY=X", "PGPASSWORD=X", "hfToken=X"], ["API_KEY=***", "PGPASSWORD=***", "hfToken=***"]),
    (["-Ddb.secret=X", "--opt=auth_token=X"], ["-Ddb.secret=***", "--opt=auth_token=***"]),
    (["--db=pg://ann:X/@X@db:5432/a"], ["--db=pg://ann:***@db:5432/a"]),
    (["https://h/?a=1&access_token=X"], ["https://h/?a=1&access_token=***"]),
    (["-H", "Authorization: Bearer X"], ["-H", "Authorization: ***"]),
    (['{"password": "X"}', "-u", "ann:X"], ['{"password": ***', "-u", "ann:***"]),
    (["-c", "KEY='X X' a --token \"X X\"; b"], ["-c", "KEY=*** a --token ***; b"]),
    (["-lc", "a --pass \\\n X\\ X|b PW=$(echo X) c"], ["-lc", "a --pass \\\n ***|b PW=*** c"]),
    (["-c", "token = 'X X'; go()"], ["-c", "token = ***; go()"]),
    (
        ["--primary-db-password=X", "--public-api-key", "X"],
        ["--primary-db-password=***", "--public-api-key", "***"],
    ),
    (
        ["--adminpass", "X", "--rootpw=X", "--api-keys=X"],
        ["--adminpass", "***", "--rootpw=***", "--api-keys=***"],
    ),
    (["https://X@host/a", "db.password", "X"], ["https://***@host/a", "db.password", "***"]),
    (["ghp_AbcdefgX", "--hub=hf_AbcdefgX"], ["***", "--hub=***"]),
    (["host", "a --secret X"], ["host", "a --secret ***"]),
    (["/usr/bin/mysql", "-p", "db", "-pX"], ["/usr/bin/mysql", "-p", "db", "-p***"]),
    (["sqlplus", "-S", "ann/X@db", "@sql/a"], ["sqlplus", "-S", "ann/***", "@sql/a"]),
    (["-c", "bin/expdp userid=ann/X; ls a/b"], ["-c", "bin/expdp userid=ann/***; ls a/b"]),
    (["sshpass", "-p", "X", "ssh", "-p", "22"], ["sshpass", "-p", "***", "ssh", "-p", "22"]),
    (
        ["-c", "redis-cli -a X ping; unzip -o -P'X X' a; ls -P a"],
        ["-c", "redis-cli -a *** ping; unzip -o -P*** a; ls -P a"],
    ),
]
HARMLESS = [
    *("--max-tokens", "50", "--tokenizer=bert", "--password-file", "f", "--author=ann"),
    *("/mysql/app", "-p4", "-p", "4"),
    *("--bypass", "1", "hf_energies_of_benzene", "--sort-key", "a"),
    *("--passes", "3", "--no-auth", "in.dat", "--use-token", "--fast", "key", "value"),
    *("http://host:80/a@b", "ssh://git@host/a", "test_token.py::test_a", "-c", "echo a; echo b"),
]


def stored():
    return b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_secrets_are_hidden_in_journals_profiles_and_copies(play):
    typed = [word.replace("X", SECRET) for words, _ in ARGUMENTS for word in words]
    command = ["bash", "-c", "kill -9 $$", *typed, *HARMLESS]
    run("scope-launch", "--archive=archive", *command, status=-9)
    assert b"--tokenizer" in stored() and SECRET.encode() not in stored()
    summary = run("scope-merge", OUTPUT)
    assert SECRET not in summary.stdout + summary.stderr and SECRET.encode() not in stored()
    expected = [word for _, words in ARGUMENTS for word in words]
    assert shlex.split(load().metadata["command"])[3:] == expected + HARMLESS


def test_a_url_at_the_end_of_what_is_stored_shows_no_password():
    run("scope-launch", "-q", "true", "a" * 16000, f"pg://ann:{SECRET * 100}@db")
    assert SECRET not in load().metadata["command"]


@pytest.mark.parametrize("launcher", [[], mpirun(2)], ids=["merged", "collective"])
def test_the_user_is_that_of_the_user_id(steps, launcher):
    run(*launcher, "scope-launch", "-q", steps, "own:1", env={"USER": "ann", "LOGNAME": "ann"})
    assert load().metadata["user"] == run("id", "-un").stdout.strip()


@pytest.mark.root
def test_a_user_without_a_name_is_a_number():
    run("unshare", "--map-user=54321", "scope-launch", "-q", "true", env={"USER": "ann"})
    assert load().metadata["user"] == "54321"


@pytest.fixture
def identity():
    """Variables and words that tell who ran what, and where."""
    env = {"LOADEDMODULES": "telling-module", "SLURM_JOB_NAME": "telling-name"}
    env |= {"SLURM_JOB_ID": "987654321", "SLURM_ARRAY_JOB_ID": "987654320"}
    return env, [*env.values(), "telling-host", "telling-argument", os.getcwd()]


ON_HOST = ["unshare", "--uts", "sh", "-c", 'hostname telling-host && exec "$@"', "sh"]


@pytest.mark.root
def test_minimal_journals_do_not_tell(identity):
    env, telling = identity
    command = ["bash", "-c", "kill -9 $$", "telling-argument"]
    run(*ON_HOST, *MINIMAL, "-o", "p.h5", *command, env=env, status=-9)
    assert b"node#" in stored()
    assert [word for word in telling if word.encode() in stored()] == []
    assert json.loads(run("scope-profiler", "watch", "--json", "p.h5", status=None).stdout)["ranks"]


def test_a_minimal_profile_does_not_tell_and_can_be_read(identity, tmp_path_factory):
    env, telling = identity
    script = tmp_path_factory.mktemp("telling-folder") / "app.py"
    script.write_text(
        "import time, scope_profiler as sp\n"
        "@sp.profile\n"
        "def solve():\n"
        "    while time.process_time() < 0.3: pass\n"
        "solve()\n"
    )
    options = ["--sample", "--archive=archive", "--journal-dir=local", "-o", "p.h5"]
    run(*mpirun(2), *MINIMAL, *options, PYTHON, script, "telling-argument", env=env)
    telling += ["telling-folder"]
    assert [word for word in telling if word.encode() in stored()] == []
    profile = load("p.h5")
    assert "user" not in profile.metadata and profile.metadata["num_nodes"] == 1
    assert socket.gethostname() not in {rank["host"] for rank in profile.ranks}
    assert any(frame["file"].endswith("/app.py") for frame in profile.tables["frames"])
    assert "solve" in run("scope-profiler", "inspect", "--full", "p.h5").stdout
    for command in ["diff", "p.h5"], ["check", "p.h5"], ["report", "-o", "report.html"]:
        run("scope-profiler", *command, "p.h5")
    assert "p.h5" in run("scope-profiler", "history", ".").stdout
