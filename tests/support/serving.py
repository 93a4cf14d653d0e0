from contextlib import contextmanager
from threading import Thread


@contextmanager
def serving(server):
    """Runs a `socketserver` server in the background until the block ends."""
    with server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
