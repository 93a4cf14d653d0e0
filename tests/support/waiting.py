import socket
import time


def wait_until(condition, *, timeout=90):
    """Return the first true value of `condition()`. The time-out is generous: it only bounds a failing test."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {timeout} s: {condition}"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
