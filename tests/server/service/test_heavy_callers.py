"""No caller can hurt a real server, whose memory, open files and limits are scaled down.

The server's own CPU time stands in for the clock, which would measure the machine's other load.
"""

import resource
import time

import pytest

from tests.server.service.harness import fetch, health, metric, wait_until
from tests.server.service.real_servers import SENTENCE, serve
from tests.support.heavy_callers import HEAVY_CALLERS, KEY, MESSAGE_BYTES
from tsuyaku import Client
from tsuyaku.errors import InvalidRequestError

SCALE = 1 / 16
SPARE_MEGABYTES = 80  # a hundred bodies or forty responses, all kept, would take more


@pytest.fixture(scope="module")
def capped(terse_model):
    sizes = {
        "message-bytes": MESSAGE_BYTES,
        "characters": 1_000_000,
        "response-characters": 16_000_000,
        "queued-characters": 4_000_000,
        "unpacked-bytes": 128 * 2**20,
    }
    options = [f"--max-{name}={int(size * SCALE)}" for name, size in sizes.items()]
    limits = {resource.RLIMIT_NOFILE: 384, resource.RLIMIT_DATA: 2**31, resource.RLIMIT_CPU: 120}
    with serve(terse_model, "--http-port=0", f"--api-key={KEY}", *options, limits=limits) as server:
        with Client(server.address, api_key=KEY, timeout=60) as client:
            client.translate(["The dog is in the house, and the door is open."])
        yield server


def test_refused_requests_leave_no_memory_behind(capped):
    text = "a" * (int(MESSAGE_BYTES * SCALE) - 100)
    megabytes = capped.resident_megabytes()
    with Client(capped.address, api_key=KEY) as client:
        for _ in range(30):
            with pytest.raises(InvalidRequestError):
                client.translate([text])
            assert fetch(f"{capped.url}/translate", b"q=\xff" + text.encode()).status == 400
    assert capped.resident_megabytes() - megabytes < 30


@pytest.mark.parametrize("name", HEAVY_CALLERS)
def test_others_are_served_beside_a_heavy_caller_and_its_work_ends_with_it(capped, name):
    def queued():
        return metric(capped.url, "tsuyaku_queued_requests", {"x-api-key": KEY})

    def has_arrived():
        logged = capped.log.read_bytes()[log_bytes:].lower()
        return b"translate" in logged or queued() or name == "idle_http_connections"

    megabytes, log_bytes = capped.resident_megabytes(), capped.log.stat().st_size
    with HEAVY_CALLERS[name](capped, SCALE), Client(capped.address, api_key=KEY) as client:
        wait_until(has_arrived)
        for _ in range(3):
            before = capped.cpu_seconds()
            assert health(capped.address) == "SERVING"
            assert client.translate([SENTENCE])
            assert fetch(f"{capped.url}/translate", {"q": SENTENCE, "api_key": KEY}).status == 200
            assert capped.cpu_seconds() - before < 1
        assert capped.resident_megabytes() - megabytes < SPARE_MEGABYTES
        cancelled_at = capped.cpu_seconds()

    def is_idle():
        before = capped.cpu_seconds()
        time.sleep(0.1)
        return capped.cpu_seconds() - before <= 0.011 and not queued()

    wait_until(is_idle)
    assert capped.cpu_seconds() - cancelled_at < 1
    log = capped.log.read_bytes()[log_bytes:]
    assert b'"level": "error"' not in log
    assert len(log) < 100_000
