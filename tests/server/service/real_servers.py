"""`tsuyaku serve` as a real process around a cheap model, and callers that keep it busy."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice, product

from grpc import StatusCode

from tests.server.service.harness import metric, wait_until
from tests.support.models import END, WORDS, tiny_checkpoint
from tests.support.server_process import ServerProcess
from tsuyaku import Client
from tsuyaku.client import ServerError
from tsuyaku_export.checkpoint import save_checkpoint

SENTENCE = "The door is open."
CALLERS = 6


def save_terse_model(folder, seed=0, **settings):
    """Random weights that end a sentence early, so that load costs little."""
    checkpoint = tiny_checkpoint(
        seed, logits_bias=True, encoder_layers=1, decoder_layers=1, **settings
    )
    checkpoint.weights["logits_bias"][END] = 10
    save_checkpoint(checkpoint, folder)
    return folder


def serve(model, *arguments, **keywords):
    return ServerProcess("--model", model, "--threads", 1, *arguments, **keywords)


def gauge(server, name, **labels):
    return metric(server.url, f"tsuyaku_{name}", **labels)


@contextmanager
def under_load(address):
    """Yields each call's translation or status. A caller gives up at its first failure."""
    outcomes, done = [], threading.Event()

    def call_repeatedly():
        while not done.is_set():
            try:
                outcomes.append(client.translate([SENTENCE])[0])
            except ServerError as error:
                outcomes.append(error.code)
                return

    with Client(address, reconnect_timeout=0) as client, ThreadPoolExecutor(CALLERS) as pool:
        callers = [pool.submit(call_repeatedly) for _ in range(CALLERS)]
        try:
            wait_for_more(outcomes)
            yield outcomes
        finally:
            done.set()
        for caller in callers:
            caller.result()


def wait_for_more(outcomes):
    wanted = len(outcomes) + 4 * CALLERS
    wait_until(lambda: len(outcomes) >= wanted or failures(outcomes))


def failures(outcomes):
    return [outcome for outcome in outcomes if isinstance(outcome, StatusCode)]


def distinct_sentences(count):
    """Identical ones would be searched only once."""
    words = product(WORDS[2:12], repeat=5)
    return [f"The {' '.join(each)}." for each in islice(words, count)]
