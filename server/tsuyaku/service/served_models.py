"""The models being served: loading them, routing requests to them, and replacing them."""

import asyncio
import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import asdict

from tsuyaku.errors import NotFoundError, TsuyakuError
from tsuyaku.service.observability.logs import describe_fault, log
from tsuyaku.text.languages import choose_pair
from tsuyaku.translator import Translator

Loader = Callable[[], Translator]


class Catalogue:
    def __init__(self, loaders: Sequence[Loader]) -> None:
        self._loaders = loaders
        self._loading = asyncio.Lock()
        self._users: Counter[Translator] = Counter()
        self.translators: list[Translator] = []  # one for each loader, once `loaded` is set
        self.loaded = asyncio.Event()

    @property
    def healthy(self) -> bool:
        return all(translator.engine.healthy for translator in self.translators)

    async def load(self) -> None:
        for loader in self._loaders:
            self.translators.append(await _load(loader))
        self.loaded.set()

    async def reload(self) -> list[bool]:
        """Reads each model again, and says which succeeded. One that fails serves on as it was."""
        await self.loaded.wait()
        return await asyncio.gather(*map(self._replace, range(len(self._loaders))))

    async def _replace(self, index: int) -> bool:
        async with self._loading:  # one at a time, to bound the memory
            old = self.translators[index]
            try:
                self.translators[index] = await _load(self._loaders[index])
            except Exception as error:
                fault = {} if isinstance(error, TsuyakuError) else describe_fault(error)
                log(logging.ERROR, "reload failed", model=old.info.name, error=str(error), **fault)
                return False
        while self._users[old]:
            await asyncio.sleep(0.05)
        del self._users[old]
        await asyncio.to_thread(old.close)
        return True

    def route(
        self, name: str | None, source: str | None, target: str | None
    ) -> tuple[Translator, tuple[str, str]]:
        """The first model with that name and language pair, and the pair as it spells it."""
        named = [each for each in self.translators if name in (None, each.info.name)]
        if not named:
            names = ", ".join(each.info.name for each in self.translators)
            raise NotFoundError(f"this server has the models {names}, and none named {name!r}")
        pairs = list(dict.fromkeys(pair for each in named for pair in each.info.language_pairs))
        pair = (source or "", target or "")
        if pair not in pairs:
            pair = choose_pair(pairs, source, target)
        return next(each for each in named if pair in each.info.language_pairs), pair

    @contextmanager
    def using(self, translator: Translator) -> Iterator[None]:
        """Keeps a reload from closing it."""
        self._users[translator] += 1
        try:
            yield
        finally:
            self._users[translator] -= 1

    def close(self) -> None:
        for translator in {*self.translators, *self._users}:
            translator.close()


async def _load(loader: Loader) -> Translator:
    future: Future[Translator] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(loader())
        except Exception as error:
            future.set_exception(error)

    # A daemon, unlike an executor's thread, lets the server stop in the middle of a download.
    threading.Thread(target=run, name="load", daemon=True).start()
    translator = await asyncio.wrap_future(future)
    log(logging.INFO, "model loaded", **asdict(translator.info))
    return translator
