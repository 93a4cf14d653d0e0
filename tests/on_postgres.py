"""Runs pytest with a throwaway PostgreSQL as the database of every test that does not choose its own."""

import os
import subprocess
import sys

from tests.support.backends import running_postgres

if __name__ == "__main__":
    with running_postgres() as server:
        environment = os.environ | {"TEST_POSTGRES_URL": server.url}
        sys.exit(subprocess.run([sys.executable, "-m", "pytest", *sys.argv[1:]], env=environment).returncode)
