"""tsuyaku beside CTranslate2 int8 on the CPU, text in to text out. See docs/performance.md."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from enum import StrEnum
from functools import cached_property, partial
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Annotated, TypeVar

import typer

from benchmarks.harness import report
from benchmarks.harness.report import Row, in_turn, rate
from benchmarks.harness.systems import Isolated, Ours, Run
from benchmarks.peer.translator import Peer

CLIENTS = 32
LATENCY_TEXTS = 60
SERVED_TEXTS = 600
SIDES = ("ours", "peer")

T = TypeVar("T")


class Case(StrEnum):
    """Each is a method of Contest."""

    bulk = "bulk"
    greedy = "greedy"
    latency = "latency"
    served = "served"
    interfaces = "interfaces"


def read_pairs(source: Path, reference: Path) -> list[tuple[str, str]]:
    sides = (path.read_text("utf-8").removesuffix("\n").split("\n") for path in (source, reference))
    return list(zip(*sides, strict=True))


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most that many, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


class Contest(ExitStack):
    def __init__(
        self, model: str, target: str | None, pairs: list[tuple[str, str]], rounds: int, split: bool
    ) -> None:
        # Imported here because each child process imports this module too.
        from benchmarks.peer.conversion import convert
        from tsuyaku.engine.cpu.processor import usable_cores
        from tsuyaku.loading.cache import cached_bundle
        from tsuyaku.loading.placement import choose_target
        from tsuyaku.loading.sources import locate
        from tsuyaku_export.checkpoint import load_checkpoint

        super().__init__()
        self.texts, self.references = map(list, zip(*pairs, strict=True))
        self.rounds, self.split, self.cores = rounds, split, usable_cores()
        self.bundle = cached_bundle(locate(model), choose_target("cpu", "int8"))
        checkpoint = load_checkpoint(self.bundle)
        pair = next(p for p in checkpoint.config.language_pairs if target in (None, p.target))
        self.options = {"source_language": pair.source, "target_language": pair.target}
        self.options["split_sentences"] = split
        converted = Path(self.enter_context(TemporaryDirectory()), "peer")
        convert(checkpoint, converted)
        self.open_peer = partial(Peer, self.bundle, converted, pair, self.cores)
        self.open_ours = partial(Ours, self.bundle, pair.source, pair.target)
        self.ours = self.enter_context(Isolated(self.open_ours, self.texts))
        self.peer = self.enter_context(Isolated(self.open_peer, self.texts))

    def bulk(self) -> Iterator[Row]:
        # The exact beam has a process of its own, so that the peak below is the default's.
        with Isolated(self.open_ours, self.texts) as other:
            rivals = {name: self._all_at_once(getattr(self, name)) for name in SIDES}
            rivals["exact"] = self._all_at_once(other, exact_beam=True)
            runs = in_turn(rivals, self.rounds)
        yield self._rates("Bulk, default search", runs["ours"], runs["peer"])
        yield self._rates("Bulk, exact beam", runs["exact"], runs["peer"])
        peaks = self.ours.peak_megabytes(), self.peer.peak_megabytes()
        yield Row("Peak memory in bulk", *peaks, "MB", lower_is_better=True)

    def greedy(self) -> Iterator[Row]:
        rivals = {name: self._all_at_once(getattr(self, name), beam_size=1) for name in SIDES}
        yield self._rates("Bulk, greedy against greedy", *in_turn(rivals, self.rounds).values())

    def latency(self) -> Iterator[Row]:
        requests = [[text] for text in spread(self.texts, LATENCY_TEXTS)]
        rivals = {
            name: partial(getattr(self, name).run, requests, split_sentences=self.split)
            for name in SIDES
        }
        medians = [
            1000 * median(median(run.latencies) for run in runs)
            for runs in in_turn(rivals, self.rounds).values()
        ]
        yield Row("One at a time, median latency", *medians, "ms", lower_is_better=True)

    def served(self) -> Iterator[Row]:
        from benchmarks.harness.interfaces import from_many_clients
        from benchmarks.peer.server import peer_server

        texts = spread(self.texts, SERVED_TEXTS)
        peer = self.enter_context(peer_server(self.open_peer, self.cores, CLIENTS))
        addresses = {"ours": self._addresses["grpc"], "peer": peer}
        rivals = {
            name: partial(from_many_clients, address, texts, self.options, CLIENTS)
            for name, address in addresses.items()
        }
        results = in_turn(rivals, self.rounds).values()
        yield Row(f"gRPC, {CLIENTS} clients", *map(rate, results), "texts/s")
        tails = [
            1000 * median(quantiles(run.latencies, n=20)[-1] for run in runs) for runs in results
        ]
        yield Row(f"gRPC, {CLIENTS} clients, p95 latency", *tails, "ms", lower_is_better=True)

    def interfaces(self) -> Iterator[Row]:
        """Here the rival is our own rate in process."""
        from benchmarks.harness import interfaces

        work, model = (self.texts, self.options), ["--model", self.bundle]
        rivals = {
            "in process": self._all_at_once(self.ours),
            "gRPC": partial(interfaces.through_grpc, self._addresses["grpc"], *work),
            "gRPC stream": partial(interfaces.through_stream, self._addresses["grpc"], *work),
            "HTTP": partial(interfaces.through_http, self._addresses["http"], *work),
            "CLI": partial(interfaces.through_command, model, *work),
        }
        runs = in_turn(rivals, self.rounds)
        own = runs.pop("in process")
        for name, theirs in runs.items():
            same = sum(map(str.__eq__, own[0].texts, theirs[0].texts))
            remark = f"{same} of {len(self.texts)} texts the same"
            yield Row(
                f"{name} against in process", rate(theirs), rate(own), "texts/s", remark=remark
            )
        one = [sorted(self.texts, key=len)[len(self.texts) // 2]]
        starts = [interfaces.through_command(model, one, self.options) for _ in range(7)]
        print(f"The whole command, for a text of median length: {1 / rate(starts):.2f} s")

    @cached_property
    def _addresses(self) -> dict[str, str]:
        from tests.support.server_process import ServerProcess

        server = ServerProcess("--model", self.bundle, "--device", "cpu", "--http-port", 0)
        return self.enter_context(server).addresses

    def _all_at_once(self, system: Isolated, **options: object) -> partial[Run]:
        return partial(system.run, [self.texts], split_sentences=self.split, **options)

    def _rates(self, case: str, ours: list[Run], peer: list[Run]) -> Row:
        from sacrebleu import corpus_bleu

        scores = [corpus_bleu(runs[0].texts, [self.references]).score for runs in (ours, peer)]
        remark = "BLEU {:.2f} against {:.2f}".format(*scores)
        return Row(case, rate(ours), rate(peer), "texts/s", remark=remark)


def main(
    source: Annotated[Path, typer.Argument(help="One text a line.")],
    reference: Path,
    model: str = "google-t5/t5-small",
    to: Annotated[str | None, typer.Option(help="The target language.")] = None,
    case: Annotated[list[Case] | None, typer.Option(help="All, unless named.")] = None,
    rounds: int = 3,
    lines: Annotated[int, typer.Option(help="Use at most this many, evenly spaced.")] = 10**9,
    max_words: Annotated[int, typer.Option(help="Leave out longer lines.")] = 10**9,
    split: Annotated[bool, typer.Option(help="Both systems split lines into sentences.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw the ratios in this file.")] = None,
) -> None:
    """Time tsuyaku and CTranslate2 in turn, and print medians, ratios and BLEU."""
    distinct = dict(read_pairs(source, reference)).items()  # the peer would search a repeat again
    pairs = [pair for pair in distinct if len(pair[0].split()) <= max_words]
    with Contest(model, to, spread(pairs, lines), rounds, split) as contest:
        title = f"{model}, {len(contest.texts)} lines of {source.name}, {contest.cores} cores"
        print(title, report.HEADING, sep="\n")
        against_peer = []
        for chosen in case or Case:
            for row in getattr(contest, chosen)():
                print(row, flush=True)
                against_peer += [] if chosen is Case.interfaces else [row]
    if plot:
        report.plot(against_peer, title, plot)


if __name__ == "__main__":
    typer.run(main)
