"""A child process, whose coroutine methods the server calls over its pipes.

Cancelling a call cancels it in the child, and waits until it has ended there. A child that stays
silent is killed, so every call is answered, if only by ProcessDiedError.
"""

import asyncio
import os
import pickle
import signal
import sys
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, Self

from tsuyaku.concurrency.threads import run_blocking, wait_until_ended
from tsuyaku.errors import TsuyakuError
from tsuyaku.service.observability.logs import RemoteFault, describe_fault

HEADER_BYTES = 8  # a message's length, before its pickle
# A child sends a heartbeat this often. Missed beats are counted, since the time would also pass
# while the whole machine is suspended.
HEARTBEAT_SECONDS = 1
MAX_MISSED_BEATS, MAX_MISSED_BEATS_AT_START = 10, 60
# The engine's threads and the event loop wait this long for a thread that is busy in Python. At
# the default of 5 ms, a sentence's few hundred waits would add seconds.
GIL_SWITCH_SECONDS = 0.0005


class ProcessDiedError(TsuyakuError):
    """The child has gone: it stopped answering, or was killed, perhaps for lack of memory."""


class Child:
    """The server's end. The process runs a module, which calls `serve_parent`."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process, self.pid = process, process.pid
        self._numbers = count()
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self.is_alive = True
        self.missed_beats = MAX_MISSED_BEATS - MAX_MISSED_BEATS_AT_START
        self.ended = asyncio.create_task(self._read_replies())  # gives its exit status

    @classmethod
    async def start(cls, module: str) -> Self:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", module),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # out of reach of the terminal's Ctrl-C
        )
        return cls(process)

    async def call(self, method: str, *arguments: object, cancel_kills: bool = False) -> Any:
        if not self.is_alive:
            raise ProcessDiedError("a process of the server has died")
        number = next(self._numbers)
        self._send(number, method, arguments)
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        cancel = partial(self._send, number, None, ())
        return await wait_until_ended(reply, self.kill if cancel_kills else cancel)

    def kill(self) -> None:
        self.is_alive = False
        # Not Process.kill, which may reap the process behind asyncio's back.
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def _send(self, *message: object) -> None:
        if self.is_alive and self._process.stdin:
            self._process.stdin.write(_frame(message))

    async def _read_replies(self) -> int:
        output, watching = self._process.stdout, asyncio.create_task(self._kill_if_silent())
        with suppress(asyncio.IncompleteReadError):
            try:
                while output:
                    size = int.from_bytes(await output.readexactly(HEADER_BYTES))
                    number, value, error = pickle.loads(await output.readexactly(size))
                    self.missed_beats = 0
                    if error:
                        self._replies.pop(number).set_exception(error)
                    elif number is not None:
                        self._replies.pop(number).set_result(value)
                    del value, error  # or a large reply would stay until the next one
            finally:
                watching.cancel()
                self.kill()
                for reply in self._replies.values():
                    reply.set_exception(ProcessDiedError("a process of the server has died"))
        return await self._process.wait()

    async def _kill_if_silent(self) -> None:
        while self.missed_beats <= MAX_MISSED_BEATS:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            self.missed_beats += 1
        self.kill()


def serve_parent(target: object) -> None:
    """The child's end. It runs until the server kills it, or until the server is gone."""
    # A supervisor may signal every process of the service. Draining is for the server to lead.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    sys.setswitchinterval(GIL_SWITCH_SECONDS)
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a library's stray print cannot corrupt a message
    calls: dict[int, asyncio.Task[Any]] = {}

    def send(frame: bytes) -> None:
        output.write(frame)
        output.flush()

    def reply(number: int, call: asyncio.Task[Any]) -> None:
        del calls[number]
        try:
            frame = _frame((number, call.result(), None))
        except (Exception, asyncio.CancelledError) as error:  # the call's own, or the pickling's
            frame = _frame((number, None, _for_the_server(error)))
        send(frame)

    async def beat() -> None:
        while True:
            send(_frame((None, None, None)))
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def main() -> None:
        beating = asyncio.create_task(beat())
        try:
            while not beating.done():
                number, method, arguments = await run_blocking(_read_call)
                if method:
                    calls[number] = asyncio.create_task(getattr(target, method)(*arguments))
                    calls[number].add_done_callback(partial(reply, number))
                elif number in calls:
                    calls[number].cancel()
                del arguments
        finally:
            os._exit(0)

    asyncio.run(main())


def _read_call() -> Any:
    """Raises EOFError once the server is gone."""
    size = int.from_bytes(sys.stdin.buffer.read(HEADER_BYTES))
    return pickle.loads(sys.stdin.buffer.read(size))


def _frame(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(HEADER_BYTES) + data


def _for_the_server(error: BaseException) -> Exception:
    if isinstance(error, TsuyakuError | MemoryError):
        return error
    if isinstance(error, OSError | asyncio.CancelledError):
        return TsuyakuError(str(error) or "the call was cancelled")
    return RemoteFault(describe_fault(error))  # without its message, which may quote a user's text
