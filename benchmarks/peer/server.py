"""The peer behind grpc.aio and our own proto, with a dynamic batcher."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any

import grpc

from benchmarks.peer.translator import Peer
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import translation_pb2_grpc

GATHERING_SECONDS = 0.005  # long enough for the clients of a finished batch to send again


class BatchingService(translation_pb2_grpc.TranslationServiceServicer):
    def __init__(self, peer: Peer, batch_size: int) -> None:
        self._peer, self._batch_size = peer, batch_size
        self._queue: asyncio.Queue[tuple[str, asyncio.Future[str]]] = asyncio.Queue()

    async def Translate(self, request: pb.TranslateRequest, context: Any) -> pb.TranslateResponse:
        futures = [asyncio.get_running_loop().create_future() for _ in request.texts]
        for entry in zip(request.texts, futures, strict=True):
            self._queue.put_nowait(entry)
        texts = await asyncio.gather(*futures)
        return pb.TranslateResponse(translations=[pb.Translation(text=text) for text in texts])

    async def run_batches(self) -> None:
        while True:
            batch = [await self._queue.get()]
            await asyncio.sleep(GATHERING_SECONDS)
            while len(batch) < self._batch_size and not self._queue.empty():
                batch.append(self._queue.get_nowait())
            texts = await asyncio.to_thread(self._peer.translate, [text for text, _ in batch])
            for (_, future), text in zip(batch, texts, strict=True):
                future.set_result(text)


@contextmanager
def peer_server(open_peer: Callable[[], Peer], cores: int, clients: int) -> Iterator[str]:
    """Yields the address of a server in a process of its own."""
    context = get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(open_peer, cores, -(-clients // cores), sender))
    process.start()
    sender.close()
    try:
        yield receiver.recv()
    finally:
        process.kill()


def _serve(open_peer: Callable[[], Peer], cores: int, batch_size: int, parent: Connection) -> None:
    """Sends its address to the parent, and serves with one batch on each core until killed."""

    async def run() -> None:
        service, server = BatchingService(open_peer(), batch_size), grpc.aio.server()
        translation_pb2_grpc.add_TranslationServiceServicer_to_server(service, server)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        parent.send(f"127.0.0.1:{port}")
        await asyncio.gather(*(service.run_batches() for _ in range(cores)))

    asyncio.run(run())
