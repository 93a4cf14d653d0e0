def pytest_addoption(parser):
    group = parser.getgroup("chaos")
    group.addoption("--faults", type=int, help="How many faults to cause on each set-up. By default, one of each kind.")
    group.addoption("--seed", type=int, default=1, help="Decides the faults, their order and the work.")
