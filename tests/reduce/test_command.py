"""`framewalk reduce` and `Model.reduce`, with real processes."""

import os
import signal
import subprocess
import sys

import pytest

import framewalk
from framewalk.errors import UsageError
from framewalk_app.cli import main
from tests.exports import write_export
from tests.reduce.commands import chain, ops_in, python, refusing

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes and signals")
_READ = "import sys, time; data = open(sys.argv[1], 'rb').read()\n"


@pytest.fixture
def source(tmp_path):
    chain(8, Erfc=3).write(tmp_path / "graph.pb")
    return tmp_path / "graph.pb"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "small.pb"


@pytest.fixture
def said(capsys, source, out):
    def said(*words, status=0):
        assert main(list(map(str, ["reduce", source, "-o", out, *words]))) == status
        return "".join(capsys.readouterr())

    return said


def test_it_shows_progress_and_what_is_left(said, out):
    text = said("--", *refusing("Erfc"))
    assert "Try 1: 19 nodes of 19 left." in text
    assert "still fails, with 2 nodes of 19" in text and "Its ops: Erfc." in text
    assert ops_in(out) == ["Erfc", "Placeholder"]


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_match_counts_whatever_the_status_and_the_op_it_names_comes_first(said, stream):
    program = f"{_READ}print('no Erfc', file=sys.{stream}) if b'Erfc' in data else sys.exit(1)"
    assert "2 nodes of 19 after 2 tries" in said("--match", "no E", "--", *python(program, "{}"))


def test_another_status_is_another_failure(said, out):
    said("--", *python(f"{_READ}sys.exit(3 if b'Erfc' in data else 4)", "{}"))
    assert ops_in(out) == ["Erfc", "Placeholder"]


def test_the_command_gets_its_words_and_the_names_of_the_ends(said):
    program = "import sys; sys.exit(' '.join(sys.argv[2:]))"
    text = said("--", *python(program, "{}", "--", "-i={inputs}", "{outputs}", "{x}"))
    assert "whole model. -- -i=x:0 y:0 {x}" in text
    assert "The command says: -- -i=x:0 layer0:0 {x}" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--", *refusing("Sin")], "does not fail on the whole model. It exits with 0"),
        (["--match", "other", "--", *refusing("Erfc")], 'never prints "other". Its output ends'),
        (["--timeout", "0.1", "--", *python(f"{_READ}time.sleep(60)", "{}")], "after 0.1 s"),
        (["--", *python("pass")], "The command has no {}"),
        (["--", "no-such-converter", "{}"], "no-such-converter cannot be started"),
        (["--match", "", "--", *refusing("Erfc")], "empty text"),
        (["--timeout", "nan", "--", *refusing("Erfc")], "Give a time above 0"),
    ],
)
def test_it_refuses_to_start(said, out, words, message):
    assert message in said(*words, status=2)
    assert not out.exists()


def test_nothing_of_the_users_is_replaced(source, tmp_path):
    export = write_export(tmp_path / "export")
    for model, out in ((source, source), (export, export), (export, tmp_path)):
        with pytest.raises(UsageError, match=r"Choose another|choose another"):
            framewalk.load(model).reduce(out, refusing())
    with pytest.raises(UsageError, match="Save it"):
        chain(2).model().reduce(tmp_path / "small.pb", refusing())


def test_a_command_that_spoils_its_input_spoils_only_a_copy(said, source, out):
    before = source.read_bytes()
    program = f"{_READ}open(sys.argv[1], 'w'); sys.exit(len(data) == {len(before)})"
    assert "is a copy of the model" in said("--", *python(program, "{}"))
    assert source.read_bytes() == out.read_bytes() == before


def test_the_result_is_text_if_its_name_says_so(source, tmp_path):
    result = framewalk.load(source).reduce(tmp_path / "small.pbtxt", refusing("Erfc"))
    assert 'op: "Erfc"' in result.path.read_text()


def test_the_result_fails_after_every_try(tmp_path):
    export, seen = write_export(tmp_path / "export"), []
    (export / "assets").mkdir()
    (export / "assets" / "words.txt").write_text("a")

    def look(state):
        seen.append(("Less" in ops_in(state.path), (state.path / "assets").exists()))

    framewalk.load(export).reduce(tmp_path / "small", refusing("Less"), progress=look)
    assert (seen[0], seen[-1]) == ((True, True), (True, False))
    assert all(fails for fails, _ in seen)


# On a small model its child holds a named pipe open, whose reader so learns when it has died.
_HANGING = f"""{_READ}import os
if len(data) > int(sys.argv[3]):
    sys.exit(1)
pipe = open(sys.argv[2], "wb", 0)
if os.fork() == 0:
    pipe.write(b"!")
time.sleep(600)
"""


@posix
def test_a_try_that_runs_out_of_time_is_killed_with_its_children(out, tmp_path):
    chain(1).write(source := tmp_path / "graph.pb")
    os.mkfifo(pipe := tmp_path / "pipe")
    hanging = python(_HANGING, "{}", pipe, source.stat().st_size - 1)

    def stop(state):
        if state.timeouts:
            raise KeyboardInterrupt

    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with pytest.raises(KeyboardInterrupt):
            framewalk.load(source).reduce(out, hanging, timeout=2, progress=stop)
        os.set_blocking(reader.fileno(), True)
        assert reader.read() == b"!"
    assert "MatMul" in ops_in(out)


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_stopping_kills_the_try_and_keeps_the_best(source, out, tmp_path, name):
    os.mkfifo(pipe := tmp_path / "pipe")
    hanging = python(_HANGING, "{}", pipe, str(source.stat().st_size // 3))
    process = subprocess.Popen(
        [sys.executable, "-m", "framewalk_app", "reduce", source, "-o", out, "--", *hanging],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with pipe.open("rb") as reader:
        assert reader.read(1) == b"!"
        process.send_signal(getattr(signal, name))
        assert reader.read() == b""
    assert f"Stopped. {out} still fails" in process.communicate()[0]
    assert process.returncode == 130
    assert 2 < len(ops_in(out)) < 19
