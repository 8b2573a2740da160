"""The base-memory shape from text to text: its rate through gRPC, and its memory in bulk.

The peer is what people would run otherwise: CTranslate2 with OPUS-MT's shape and a beam of 4.
Both have seeded weights and Firefox's vocabulary, and write as many tokens as they read.
"""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import typer

from benchmarks.firefox.scripted import open_scripted_translator
from benchmarks.harness.report import HEADING, Row, in_turn, rate
from benchmarks.harness.systems import Isolated
from benchmarks.speed import CLIENTS, SERVED_TEXTS, spread
from tsuyaku.engine.cpu.processor import usable_cores
from tsuyaku_export.vocabulary import Vocabulary

OPTIONS = {"source_language": "en", "target_language": "de", "split_sentences": False}


class ForcedPeer:
    """A batch has one length: the mean of its sources', so that it has no stragglers."""

    def __init__(self, converted: Path, vocabulary: Path) -> None:
        import ctranslate2

        self._vocabulary = Vocabulary(vocabulary.read_bytes())
        self._translator = ctranslate2.Translator(
            str(converted), compute_type="int8", inter_threads=usable_cores(), intra_threads=1
        )

    def translate(self, texts: Sequence[str]) -> list[str]:
        sources = [list(map(str, [*self._vocabulary.encode(text), 0])) for text in texts]
        length, size = round(mean(map(len, sources))), len(self._vocabulary)
        results = self._translator.translate_batch(sources, beam_size=4, max_decoding_length=length)
        targets = ([int(token) % size for token in each.hypotheses[0]] for each in results)
        return list(map(self._vocabulary.decode, targets))


def main(source: Path, vocabulary: Path, rounds: int = 2) -> None:
    # Imported here because each child process imports this module too.
    from benchmarks.firefox.speed import write_seeded
    from benchmarks.forced import SHAPES
    from benchmarks.harness.interfaces import from_many_clients
    from benchmarks.peer.conversion import convert
    from benchmarks.peer.server import peer_server
    from tests.support.seeded import seeded_marian
    from tests.support.server_process import ServerProcess
    from tsuyaku.files.decoding import read_lines

    texts = list(dict.fromkeys(read_lines(source)))
    with TemporaryDirectory() as name:
        folder = Path(name)
        _, bundle = write_seeded("base-memory", Vocabulary(vocabulary.read_bytes()), folder)
        with Isolated(partial(open_scripted_translator, bundle), texts) as ours:
            at_rest, run = ours.peak_megabytes(), ours.run([texts], split_sentences=False)
            print(
                f"{len(texts)} lines in one call, at {rate([run]):.0f} a second: a peak of "
                f"{ours.peak_megabytes():.0f} MB, and of {at_rest:.0f} MB before it"
            )

        convert(seeded_marian(SHAPES["opus-mt"][0]), folder / "peer")
        open_peer = partial(ForcedPeer, folder / "peer", vocabulary)
        command = [sys.executable, "-m", "benchmarks.firefox.scripted", "serve"]
        with (
            ServerProcess("--model", bundle, "--device", "cpu", command=command) as server,
            peer_server(open_peer, usable_cores(), CLIENTS) as peer,
        ):
            rivals = {
                address: partial(
                    from_many_clients, address, spread(texts, SERVED_TEXTS), OPTIONS, CLIENTS
                )
                for address in (server.address, peer)
            }
            rates = map(rate, in_turn(rivals, rounds).values())
            print(HEADING, Row(f"gRPC, {CLIENTS} clients", *rates, "texts/s"), sep="\n")


if __name__ == "__main__":
    typer.run(main)
