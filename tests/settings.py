"""The real settings, in a throwaway home, so that tests and mypy leave the developer's own data alone."""

import os
from tempfile import TemporaryDirectory

_home = TemporaryDirectory(prefix="egbe-tests-")
os.environ["EGBE_HOME"] = _home.name
# Set by `make test-postgres`. The developer's own DATABASE_URL and REDIS_URL are never used.
_postgres = os.environ.get("TEST_POSTGRES_URL")
os.environ |= {"DATABASE_URL": f"{_postgres}/postgres" if _postgres else "", "REDIS_URL": ""}

from egbe_site.settings import *  # noqa: E402, F403
from egbe_site.settings import DATABASES  # noqa: E402

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Otherwise each test's client would list every static file as it starts.

if DATABASES["default"]["ENGINE"] == "django.db.backends.sqlite3":
    # A file, because a database in memory does not lock between threads as the real one does.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home.name}/test.sqlite3"}
