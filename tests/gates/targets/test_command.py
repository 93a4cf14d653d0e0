"""What a command target may print, and how it starts."""

import json

import pytest

from gates.targets import command
from gates.targets.protocol import TargetDidNotStart

ECHO = "def handle(id, input): say(id=id, decision=input)"


def test_other_output_is_logged_and_never_taken_for_an_answer(bundle):
    bundle.command(r"""
        def handle(id, input):
            write(b"hello\r\n\xff\xfe\n[1]\n42\n{broken\n\n")
            say(id=id, function="decide", input=input)
            say(id=id, level="info", msg="working")
            say(id=[id], decision="wrong")
            say(id="0", decision="wrong")
            write(b"draft: " + json.dumps({"id": id, "decision": "wrong"}).encode() + b"\n")
            print("warning", file=sys.stderr)
            write(json.dumps({"id": id, "decision": input}).encode() + b"\r\n")
            say(id=id, decision="second thoughts")
    """)
    assert bundle.decisions(*"abcdef") == list("abcdef")
    assert {"hello", "\ufffd\ufffd", "42", "{broken", "warning"} <= set(bundle.log)
    assert sum("second thoughts" in line for line in bundle.log) == 6


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ("""b'"result": 1'""", "neither a decision nor a report"),
        ("""b'"decision": approve'""", "not valid JSON"),
        (r"""b'"decision": "\xff"'""", "not valid JSON"),
        ("""b'"report": ' + b'[' * 100_000""", "100 levels"),
        ("""b'"decision": "' + b'x' * 2_000_000 + b'"'""", "larger than 1 MB"),
        ("""b'"decision": "' + b'x' * 20_000_000 + b'"'""", "larger than 1 MB"),
    ],
)
def test_a_broken_answer_costs_its_case_without_a_restart(bundle, members, cause):
    bundle.command(f"""
        def handle(id, input):
            if input == "bad":
                return write(b'{{' + {members} + b', "id": "' + id.encode() + b'"}}\\n')
            say(id=id, decision=input)
    """)
    bad, good = bundle.decisions("bad", "good")
    assert cause in bad
    assert good == "good"
    assert len(bundle.notes("starts")) == 1


def test_big_inputs_and_a_flood_of_stderr_cause_no_deadlock(bundle):
    bundle.command("""
        def handle(id, input):
            sys.stderr.write("x" * 500_000 + "\\n")
            say(id=id, decision=input)
    """)
    inputs = [letter * 900_000 for letter in "abcde"]
    assert bundle.decisions(*inputs) == inputs
    assert max(map(len, bundle.log)) < 5_000


def test_a_last_answer_needs_no_newline(bundle):
    bundle.command("def handle(id, input): write(json.dumps({'id': id, 'decision': input}).encode()); sys.exit()")
    assert bundle.decisions("a") == ["a"]


def test_a_time_out_quotes_a_line_that_was_nearly_the_answer(bundle):
    bundle.command("def handle(id, input): print({'id': id, 'decision': input}, flush=True)", timeoutSeconds=1)
    assert "'decision': 'a'" in bundle.ask("a")[0].error


def test_the_process_gets_its_folder_the_given_environment_and_the_candidate(bundle):
    bundle.table = {"command": ["env"]}
    bundle.candidate = "9f2c1e7"
    with pytest.raises(TargetDidNotStart):
        bundle.ask("a")
    assert sorted(bundle.log) == ["EGBE_CANDIDATE=9f2c1e7", f"PATH={bundle.environment['PATH']}"]

    bundle.command("def handle(id, input): say(id=id, decision=os.getcwd())")
    assert bundle.decisions("a") == [str(bundle.directory.resolve())]


def test_a_question_holds_an_id_the_function_and_the_input(bundle):
    bundle.command("def handle(id, input): say(id=id, decision=line)")
    question = json.loads(bundle.decisions({"days": 45})[0])
    assert question == {"id": question["id"], "function": "decide", "input": {"days": 45}}


def test_one_process_starts_on_open_and_serves_every_ask(bundle):
    bundle.command(ECHO)
    with bundle.open() as target:
        bundle.wait_until(lambda: bundle.notes("starts"))
        for value in "ab":
            assert [(index, answer.decision) for index, answer in target.ask(bundle.questions(value))] == [(0, value)]
    assert len(bundle.notes("starts")) == 1


def test_questions_are_taken_only_as_they_are_sent(bundle):
    bundle.command(ECHO, concurrency=3)
    questions = iter(bundle.questions(*"abcdefgh"))
    with bundle.open() as target:
        next(target.ask(questions))
    assert len(list(questions)) == 5


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (["no-such-program"], "No such file or directory: 'no-such-program'"),
        (["/"], "Permission denied"),
        (["true"], "exited with code 0"),
        (["sh", "-c", "echo API_KEY is not set >&2; exit 3"], "code 3. Its last output:\nAPI_KEY is not set"),
    ],
)
def test_a_program_that_cannot_start_says_why_on_every_ask(bundle, program, cause):
    bundle.table = {"command": program}
    with bundle.open() as target:
        for _ in range(2):
            with pytest.raises(TargetDidNotStart, match=cause):
                next(target.ask(bundle.questions("a", "b")))


def test_a_missing_folder_is_named(bundle):
    bundle.table = {"command": ["true"]}
    bundle.directory /= "gone"
    with pytest.raises(TargetDidNotStart, match="gone"):
        bundle.ask("a")


def test_a_wrapper_that_reads_ahead_and_dies_did_not_start(bundle):
    bundle.command("""
        threading.Thread(target=os.read, args=(0, 999), daemon=True).start()
        time.sleep(0.4)
        sys.exit("no route")
    """)
    with pytest.raises(TargetDidNotStart, match="no route"):
        bundle.ask("a", "b")


def test_a_start_that_hangs_is_ended(bundle, monkeypatch):
    monkeypatch.setattr(command, "EXTRA_START_SECONDS", 0)
    bundle.command("time.sleep(600)", timeoutSeconds=0.3)
    with pytest.raises(TargetDidNotStart, match=r"did not read its first case within 0\.3 s"):
        bundle.ask("x" * 500_000, "b")
