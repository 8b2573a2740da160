"""Shares a job's texts among the machines of a Ray cluster, with one model for each actor.

The actors' translations go into the job's journal. The job then runs as it would on one machine,
and finds every text there. So the output is the same, each row is written once whatever Ray
retries, a job that is killed resumes, and only this machine needs the files.
"""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from tsuyaku.errors import InvalidRequestError, TsuyakuError
from tsuyaku.files.extract import Segment
from tsuyaku.files.jobs.backend import Backend
from tsuyaku.files.jobs.batches import split_into_batches, with_kind
from tsuyaku.files.jobs.journal import Journal, decode, encode
from tsuyaku.messages import TranslationOptions

try:
    import pyarrow as pa
    import ray
    import ray.data
except ImportError as error:
    raise TsuyakuError("a Ray cluster needs an extra: pip install 'tsuyaku[ray]'") from error

MAX_THREADS = 4  # for each actor. Python's share of the work limits what more would gain.

OpenBackend = Callable[[int], Backend]  # takes the number of threads, and is sent to each actor


class Actor:
    """Translates blocks. All rows of a block have one set of options, given by its index."""

    def __init__(
        self, open_backend: OpenBackend, threads: int, options: Sequence[TranslationOptions]
    ) -> None:
        self._backend = open_backend(threads)
        self._options = options

    def __call__(self, block: pa.Table) -> pa.Table:
        records: list[bytes | None] = []
        for index, texts, _ in _by_options(block):
            try:
                records += map(encode, self._backend.submit(texts, self._options[index]).result())
            except InvalidRequestError:  # the job meets that text again, and gives its line
                records += [None] * len(texts)
        return block.append_column("record", pa.array(records, pa.binary()))


@contextmanager
def connect(address: str) -> Iterator[None]:
    """`address` is a head node's HOST:PORT, or "auto" for the cluster that this machine is in."""
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise TsuyakuError(f"the Ray cluster at {address} cannot be reached: {error}") from error
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    try:
        yield
    finally:
        ray.shutdown()


class ClusterWork:
    """The distinct texts that the journal lacks. They wait in Ray's store, which spills to disk."""

    def __init__(
        self, journal: Journal, files: Iterable[tuple[Iterable[Segment], TranslationOptions]]
    ) -> None:
        self.texts = 0
        self._journal = journal
        self._options: list[TranslationOptions] = []
        self._blocks: list[Any] = []
        for segments, options in files:
            for batch in split_into_batches(segments):
                self._add([segment.text for segment in batch], with_kind(options, batch[0].kind))
        self._check_journal()

    def run(
        self,
        open_backend: OpenBackend,
        *,
        threads: int | None,
        use_gpus: bool,
        progress: Callable[[int], None],
    ) -> None:
        if not self._blocks:
            return
        gpus = int(ray.cluster_resources().get("GPU", 0)) if use_gpus else 0
        cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
        threads = threads or min([MAX_THREADS, *filter(None, cores)])
        actors = min(gpus or sum(each // threads for each in cores), len(self._blocks))
        if not actors:
            raise InvalidRequestError(f"no node of the Ray cluster has {threads} cores")
        translated = ray.data.from_arrow_refs(self._blocks).map_batches(
            Actor,
            fn_constructor_args=(open_backend, threads, self._options),
            batch_format="pyarrow",
            batch_size=None,
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=actors, initial_size=actors),
            num_cpus=1 if gpus else threads,
            num_gpus=1 if gpus else 0,
        )
        try:
            block: pa.Table
            for block in translated.iter_batches(batch_size=None, batch_format="pyarrow"):
                for index, texts, records in _by_options(block.drop_null()):
                    self._journal.add(texts, self._options[index], list(map(decode, records)))
                self._check_journal()
                progress(block.num_rows)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise TsuyakuError(f"the Ray cluster failed: {cause}") from error

    def _add(self, texts: list[str], options: TranslationOptions) -> None:
        if options not in self._options:
            self._options.append(options)
        # As JSON, since Arrow takes no lone surrogate.
        if new := list(map(json.dumps, self._journal.claim(texts, options))):
            columns = {"options": [self._options.index(options)] * len(new), "text": new}
            self._blocks.append(ray.put(pa.table(columns)))
            self.texts += len(new)

    def _check_journal(self) -> None:
        if not self._journal.is_kept:
            raise TsuyakuError("--ray needs a journal beside the output: make room for it")


def _by_options(block: pa.Table) -> Iterator[tuple[int, list[str], list[bytes]]]:
    """For each run of rows with the same options: their index, the texts, and any records."""
    for index, run in groupby(block.to_pylist(), lambda row: row["options"]):
        rows = list(run)
        yield index, [json.loads(row["text"]) for row in rows], [row.get("record") for row in rows]
