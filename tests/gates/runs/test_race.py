import json
import os
import subprocess
import sys

CAP = 10_000


def test_racing_sources_never_pass_the_cap_and_nothing_that_fits_is_refused(backends, tmp_path, pytestconfig):
    environment = {**os.environ, "DATABASE_URL": "", "EGBE_HOME": str(tmp_path), **backends}
    command = [sys.executable, "-m", "tests.gates.runs.racers"]

    raced = subprocess.run(command, cwd=pytestconfig.rootpath, env=environment, capture_output=True, text=True)

    assert raced.returncode == 0, raced.stderr
    report = json.loads(raced.stdout)
    assert report["differences"] == []
    assert {answer["status"] for answer in report["answers"]} == {201, 202, 403}
    for month in ("2031-01", "2031-02"):
        answers = [answer for answer in report["answers"] if answer["month"] == month]
        admitted = [answer for answer in answers if answer["status"] != 403]
        assert {answer["source"] for answer in admitted} == {"hosted", "portable", "shadow", "import"}
        assert sum(answer["size"] for answer in admitted) == report["used"][month] <= CAP
        assert min(answer["size"] for answer in answers if answer["status"] == 403) > CAP - report["used"][month]
