"""Serves a Python callable from the working directory as a command target.

Usage: host.py MODULE:CALLABLE CONCURRENCY. No question is read until the import has succeeded: that is how the
caller tells start-up from work.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder

TYPE_CHECKING = False  # Importing typing would slow every start.
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from typing import Any, BinaryIO

encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
decode = json.JSONDecoder().decode
_standard: dict[str, Any] = {}


def standard(name: str) -> Any:
    """A standard module that is too slow to import before it is needed."""
    if name not in _standard:
        _standard[name] = import_module(name)
    return _standard[name]


def take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Move the protocol to private descriptors. The user's code reads an empty stdin and prints to the log."""
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    answers.write(b"\n")  # Ends any line that a site hook began.
    return questions, answers


def import_from(folder: str) -> None:
    """Give the folder's modules first place, as `python agent.py` would, while we keep the standard ones."""
    names = {entry.removesuffix(".py") for entry in os.listdir(folder)} & sys.stdlib_module_names  # noqa: PTH208
    shadowed = {name for name in names if (spec := PathFinder.find_spec(name, [folder])) and spec.has_location}
    if shadowed:
        standard("asyncio")
        standard("traceback")
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] in shadowed and module.__spec__ and module.__spec__.has_location:
                del sys.modules[name]
    sys.path.insert(0, folder)


def load(reference: str) -> Callable[[str, Any], Any]:
    module, _, attributes = reference.partition(":")
    try:
        __import__(module)  # Unlike import_module, it leaves importlib's frames out of a traceback.
        found: Any = sys.modules[module]
        for attribute in attributes.split("."):
            found = getattr(found, attribute)
    except Exception as error:
        print_traceback(error)
        sys.exit(f'Could not import "{reference}" from {sys.path[0]} with {sys.executable}.')
    if not callable(found):
        sys.exit(f'"{reference}" is not callable.')
    return found  # type: ignore[no-any-return]


def print_traceback(error: BaseException) -> None:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    text = "".join(standard("traceback").format_exception(type(error), error, frames))
    os.write(2, text.encode(errors="backslashreplace"))


def describe(error: BaseException) -> str:
    print_traceback(error)
    if isinstance(error, SystemExit):
        return f"The target exited: it called sys.exit({error.code!r})."
    return "".join(standard("traceback").format_exception_only(error)).strip()


def run_loop(run: Callable[[], object]) -> None:
    """sys.exit in any task breaks out of the event loop. Whoever awaits that task gets it once the loop resumes."""
    with suppress(SystemExit, KeyboardInterrupt):
        run()


class Host:
    """Worker threads take turns at reading a question. Awaitables share one event loop in the main thread."""

    def __init__(self, decide: Callable[[str, Any], Any], questions: BinaryIO, answers: BinaryIO) -> None:
        self._decide = decide
        self._questions, self._reading = questions, threading.Lock()
        self._answers, self._writing = answers, threading.Lock()
        self._loop: AbstractEventLoop | None = None
        self._making_loop = threading.Lock()
        self._wake_main = threading.Event()
        self._finished = False

    def serve(self, concurrency: int) -> None:
        if concurrency == 1:  # In the thread that imported it, for code that is not thread-safe.
            self._work()
            return
        for _ in range(concurrency):
            threading.Thread(target=self._work).start()
        self._wake_main.wait()
        while self._loop and not self._finished:
            run_loop(self._loop.run_forever)

    def _work(self) -> None:
        while line := self._next_line():
            question = decode(line.decode())
            outcome = self._call(question["function"], question["input"])
            try:
                text = encode({**outcome, "id": question["id"]})
            except Exception as error:
                text = encode({"id": question["id"], "error": f"The answer cannot be written as JSON: {error}."})
            with self._writing:
                # The one thing that UTF-8 refuses, a lone surrogate, becomes its JSON escape.
                self._answers.write(text.encode(errors="backslashreplace") + b"\n")
                self._answers.flush()
        self._finished = True
        self._wake_main.set()
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def _next_line(self) -> bytes:
        with self._reading:
            return self._questions.readline()

    def _call(self, function: str, argument: Any) -> dict[str, Any]:
        try:
            outcome = self._decide(function, argument)
            if isinstance(outcome, Awaitable):
                outcome = self._wait_for(outcome)
        except BaseException as error:
            return {"error": describe(error)}
        if isinstance(outcome, dict):
            return outcome
        return {"error": f"The target must return a dict with a decision or a report, not {type(outcome).__name__}."}

    def _wait_for(self, awaitable: Awaitable[Any]) -> Any:
        asyncio = standard("asyncio")
        with self._making_loop:
            loop = self._loop = self._loop or asyncio.new_event_loop()
        if threading.current_thread() is threading.main_thread():
            task = asyncio.ensure_future(awaitable, loop=loop)
            while not task.done():
                run_loop(lambda: loop.run_until_complete(task))
            return task.result()

        async def as_coroutine() -> Any:
            return await awaitable

        self._wake_main.set()
        return asyncio.run_coroutine_threadsafe(as_coroutine(), loop).result()


def main(reference: str, concurrency: int) -> None:
    questions, answers = take_standard_streams()
    import_from(os.getcwd())  # noqa: PTH109
    Host(load(reference), questions, answers).serve(concurrency)


if __name__ == "__main__":
    reference, concurrency = sys.argv[1:]
    del sys.argv[1:]  # The user's module may parse its arguments on import.
    main(reference, int(concurrency))
