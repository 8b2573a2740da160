"""Every call to a child process is answered."""

import asyncio

import pytest

from tests.server.service.harness import on_loop
from tsuyaku.errors import EngineError
from tsuyaku.service.models.local import ModelSettings
from tsuyaku.service.observability.logs import RemoteFault
from tsuyaku.service.processes import pool
from tsuyaku.service.processes.child import Child

CHILD = """
from tsuyaku.service.processes.child import serve_parent

class Target:
    async def unpicklable(self):
        return lambda: None

    async def double(self, number):
        return 2 * number

serve_parent(Target())
"""


def test_a_reply_that_cannot_be_pickled_is_an_error_of_that_call_alone(tmp_path, monkeypatch):
    (tmp_path / "a_child.py").write_text(CHILD)
    monkeypatch.syspath_prepend(tmp_path)

    async def check():
        child = await Child.start("a_child")
        with pytest.raises(RemoteFault):
            await child.call("unpicklable")
        assert await child.call("double", 2) == 4
        child.kill()
        await child.ended

    on_loop(check()).result()


@pytest.mark.parametrize("others", [0, 1])
def test_a_fault_in_a_replacement_ends_the_server_only_if_no_worker_is_left(others, monkeypatch):
    monkeypatch.setattr(pool, "RESTART_SECONDS", 0)
    outcomes = iter([RemoteFault({"exception": "KeyError"}), "a worker"])

    async def start_worker():
        if isinstance(outcome := next(outcomes), Exception):
            raise outcome
        return outcome

    workers = pool.WorkerPool(ModelSettings(1, 1, None), 2, "info", None)
    workers._queued, workers._start_worker = dict.fromkeys(range(others), 0), start_worker
    if others:
        assert asyncio.run(workers._replace()) == "a worker"
    else:
        with pytest.raises(EngineError, match="no worker is left"):
            asyncio.run(workers._replace())
