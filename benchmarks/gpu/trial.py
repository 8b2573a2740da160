"""What every check is given, and how it reports."""

from dataclasses import dataclass, field
from pathlib import Path

from tests.support.seeded import seeded_marian
from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.target import Precision

BASE_VOCABULARY = 37_000
REHEARSAL_SIZES = {"model_size": 32, "feed_forward_size": 32, "heads": 2, "decoder_layers": 1}
REHEARSAL_LINES = 24


@dataclass
class Trial:
    test_set: Path
    model: str
    target_language: str | None
    precision: Precision
    rehearse: bool  # at a tiny size, on the CPU
    failures: list[str] = field(default_factory=list)

    @property
    def gpu(self) -> int | None:
        return None if self.rehearse else 0

    @property
    def placement(self) -> dict[str, str]:
        if self.rehearse:
            return {"device": "cpu", "precision": "int8"}
        return {"device": "cuda", "precision": self.precision}

    def sources_and_references(self) -> tuple[list[str], list[str]]:
        lines = self.test_set.read_text("utf-8").splitlines()
        rows = [line.split("\t") for line in (lines[:REHEARSAL_LINES] if self.rehearse else lines)]
        return [row[0] for row in rows], [row[1] for row in rows]

    def base_model(self) -> Checkpoint:
        """The paper's base size, with seeded weights."""
        if self.rehearse:
            return seeded_marian(256, **REHEARSAL_SIZES)
        return seeded_marian(BASE_VOCABULARY)

    def at_most(self, name: str, value: float, limit: float) -> None:
        passed = value <= limit
        print(f"{'ok' if passed else 'FAILED':7}{name}: {value:.4g} (at most {limit:g})")
        if not passed:
            self.failures.append(name)
