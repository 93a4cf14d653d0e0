import subprocess
import sys

import pytest

from tests.gates.importers.files import read, refusal, statuses
from tests.support.cli import environment

TESTS = """
import pytest

@pytest.fixture
def leaky():
    yield
    raise OSError("teardown")

def test_good(): pass
def test_bad(leaky): assert 1 == 2
def test_leaks(leaky): pass

@pytest.mark.xfail
def test_known(): assert False
"""


def run_pytest(folder, source):
    (folder / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", "test_it.py"]
    subprocess.run(command, cwd=folder, env=environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD=1), capture_output=True)
    return (folder / "out.xml").read_bytes()


def test_pytests_own_report_is_read(tmp_path):
    content = run_pytest(tmp_path, TESTS)

    assert read(content).unfinished is None
    assert statuses(content) == {
        "test_it::test_good": "passed",
        "test_it::test_bad": "failed",
        "test_it::test_bad [repeat 2]": "error",
        "test_it::test_leaks": "error",
        "test_it::test_known": "skipped",
    }


def test_an_interrupted_pytest_run_is_unfinished(tmp_path):
    results = read(run_pytest(tmp_path, "def test_a(): pass\ndef test_b(): raise KeyboardInterrupt\n"))

    assert results.unfinished
    assert [row.status for row in results.rows] == ["passed", "error"]


def test_nested_suites_name_the_cases_that_have_no_class():
    content = """<testsuites failures="1"><testsuite name="shop" tests="2" failures="1">
        <testsuite name="cart"><testcase name="adds"/></testsuite>
        <testsuite name="till"><testcase name="adds"><failure message="Off by 1">Trace</failure></testcase></testsuite>
    </testsuite></testsuites>"""

    assert statuses(content) == {"shop::cart::adds": "passed", "shop::till::adds": "failed"}
    results = read(content)
    assert (results.unfinished, results.rows[1].reasons) == (None, ("Off by 1",))


@pytest.mark.parametrize(
    ("case", "status"),
    [
        ('name="a"><skipped/><failure/>', "failed"),
        ('name="a"><error/><failure/>', "failed"),
        ('name="a" status="notrun" result="suppressed">', "skipped"),
        ('name="a" status="run" result="completed">', "passed"),
        ('name="a" status="fail">', "failed"),
        ('name="a"><system-out>error</system-out>', "passed"),
    ],
)
def test_the_worst_outcome_that_a_case_states_counts(case, status):
    assert statuses(f"<testsuite><testcase {case}</testcase></testsuite>") == {"a": status}


def test_a_suite_that_broke_outside_its_tests_is_an_error_and_unfinished():
    content = '<testsuite name="db"><testcase name="a"/><error message="No database"/></testsuite>'

    assert statuses(content) == {"db::a": "passed", "db": "error"}
    assert "broke outside its tests" in read(content).unfinished


@pytest.mark.parametrize("counts", ['failures="1"', 'errors="1"', 'tests="2"'])
def test_a_suite_that_counts_more_than_it_shows_is_unfinished(counts):
    assert 'suite "s" counts' in read(f'<testsuite name="s" {counts}><testcase name="a"/></testsuite>').unfinished


@pytest.mark.parametrize("suite", ['tests="2" skipped="1"', 'name="pytest" tests="4"'])
def test_unlisted_skips_and_subtests_are_not_missing_results(suite):
    assert read(f'<testsuite {suite}><testcase name="a"/></testsuite>').unfinished is None


def test_promptfoos_numbering_is_no_part_of_an_id():
    content = '<testsuites name="promptfoo"><testcase classname="p" name="test 12: greets"/></testsuites>'

    assert statuses(content) == {"p::greets": "passed"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE t [<!ENTITY a "b">]><testsuite><testcase name="&a;"/></testsuite>', "DOCTYPE"),
        ('<!DOCTYPE t SYSTEM "other.dtd"><testsuite><testcase name="a"/></testsuite>', "DOCTYPE"),
        ("<html/>", "not JUnit XML"),
        ('<testsuite tests="0"/>', "no results"),
        ('<testsuite><testcase name="a" status="odd"/></testsuite>', 'Unknown status "odd"'),
        ('<testsuite><testcase name="a"/></testsuite>\n<testsuite/>', "line 2: Not valid XML"),
        ('<?xml version="1.0" encoding="none"?><testsuite/>', "encoding"),
        pytest.param("<testsuite>" * 101, "more than 100 levels", id="deep"),
        pytest.param(f'<testsuite name="{"x" * 18_000_000}"/>', "longer than 16 MB", id="long"),
    ],
)
def test_a_refusal_names_the_cause(content, cause):
    assert cause in refusal(content)
