import pytest

from tests.budgets.spend.logs import store


@pytest.fixture
def budgeted(project):
    store(project)
    return project
