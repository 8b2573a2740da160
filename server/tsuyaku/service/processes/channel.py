"""Calls between the server and a child process, in both directions, over the child's pipes.

Each side offers the coroutine methods of one object. Cancelling a call cancels it on the other
side, and waits until it has ended there.
"""

import asyncio
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, Self

from tsuyaku.errors import TsuyakuError
from tsuyaku.service.cancellation import wait_until_ended
from tsuyaku.service.observability.logs import RemoteFault, describe_fault

HEADER_BYTES = 8  # a message's length, before its pickle
# The engine's threads and the event loop wait this long for a thread that is busy in Python. At
# the default of 5 ms, a sentence's few hundred waits would add seconds.
GIL_SWITCH_SECONDS = 0.0005


class ProcessDiedError(TsuyakuError):
    """The process at the other end has gone, perhaps killed for lack of memory."""


@dataclass
class _Reply:
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    value: Any = None
    error: BaseException | None = None


class Channel:
    def __init__(self, write: Callable[[bytes], object]) -> None:
        self.target: object = None  # whose methods the other side may call
        self.closed = asyncio.Event()
        self._write = write
        self._numbers = count()
        self._replies: dict[int, _Reply] = {}  # of our calls
        self._tasks: dict[int, asyncio.Task[Any]] = {}  # of the other side's

    async def call(self, method: str, *arguments: object) -> Any:
        if self.closed.is_set():
            raise ProcessDiedError("a process of the server has died")
        number, reply = next(self._numbers), _Reply()
        self._send("call", number, method, arguments)
        self._replies[number] = reply
        await wait_until_ended(reply.ended, partial(self._send, "cancel", number))
        if reply.error:
            raise reply.error
        return reply.value

    def receive(self, message: bytes) -> None:
        match pickle.loads(message):
            case "call", number, method, arguments:
                task = asyncio.create_task(getattr(self.target, method)(*arguments))
                task.add_done_callback(partial(self._reply, number))
                self._tasks[number] = task
            case "cancel", number if number in self._tasks:
                self._tasks[number].cancel()
            case "value", number, value:
                self._end(number, value=value)
            case "error", number, kind, arguments, attributes:
                error = kind.__new__(kind, *arguments)  # whatever its constructor takes
                vars(error).update(attributes)
                self._end(number, error=error)

    async def close(self) -> None:
        """Fails our calls, and waits until the other side's have been cancelled."""
        self.closed.set()
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        for number in list(self._replies):
            self._end(number, error=ProcessDiedError("a process of the server has died"))

    def _end(self, number: int, value: object = None, error: BaseException | None = None) -> None:
        reply = self._replies.pop(number)
        reply.value, reply.error = value, error
        reply.ended.set()

    def _reply(self, number: int, task: asyncio.Task[Any]) -> None:
        del self._tasks[number]
        error = TsuyakuError("the call was cancelled") if task.cancelled() else task.exception()
        if error is None:
            self._send("value", number, task.result())
            return
        if not isinstance(error, TsuyakuError | OSError):  # whose message may quote a user's text
            error = RemoteFault(describe_fault(error))
        elif isinstance(error, OSError):
            error = TsuyakuError(str(error))
        self._send("error", number, type(error), error.args, vars(error))

    def _send(self, *message: object) -> None:
        if not self.closed.is_set():
            data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
            self._write(len(data).to_bytes(HEADER_BYTES) + data)


class Child:
    """The server's end: a process that runs a module, which calls `serve_parent`."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self._process = process
        self.pid = process.pid
        self.channel = Channel(process.stdin.write)
        self.ended = asyncio.create_task(self._read(process.stdout))  # gives its exit status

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

    def kill(self) -> None:
        # Not Process.kill, which may reap the process behind asyncio's back.
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    async def _read(self, output: asyncio.StreamReader) -> int:
        try:
            while True:
                size = int.from_bytes(await output.readexactly(HEADER_BYTES))
                self.channel.receive(await output.readexactly(size))
        except asyncio.IncompleteReadError:
            pass
        finally:
            self.kill()
            await self.channel.close()
        return await self._process.wait()


def serve_parent(build_target: Callable[[Channel], object]) -> None:
    """The child's end. It runs until the server kills it, or until the server is gone."""
    # A supervisor may signal every process of the service. Draining is for the server to lead.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    sys.setswitchinterval(GIL_SWITCH_SECONDS)
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a library's stray print cannot corrupt a message

    def write(data: bytes) -> None:
        output.write(data)
        output.flush()

    def read(loop: asyncio.AbstractEventLoop, channel: Channel) -> None:
        while header := sys.stdin.buffer.read(HEADER_BYTES):
            message = sys.stdin.buffer.read(int.from_bytes(header))
            loop.call_soon_threadsafe(channel.receive, message)
        os._exit(0)

    async def main() -> None:
        channel = Channel(write)
        channel.target = build_target(channel)
        arguments = asyncio.get_running_loop(), channel
        threading.Thread(target=read, args=arguments, daemon=True).start()
        await channel.closed.wait()

    asyncio.run(main())
