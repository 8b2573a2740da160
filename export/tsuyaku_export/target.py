"""What a pair of graphs is built for."""

from typing import Literal

from tsuyaku_export.architecture import Settings

Device = Literal["cpu", "cuda"]
Precision = Literal["int8", "fp32", "fp16", "bf16"]

# The first of each is the default.
PRECISIONS: dict[Device, tuple[Precision, ...]] = {
    "cpu": ("int8", "fp32"),
    "cuda": ("fp16", "bf16", "fp32"),
}

# Raised whenever the graphs change. Bundles of another version are rebuilt from their weights.
GRAPH_VERSION = 15

WANTED_TOKENS = 4  # how many chosen tokens of each beam a step can report on


class Target(Settings):
    device: Device
    precision: Precision
    seven_bit: bool = False  # for x86 without VNNI, where products of whole bytes saturate

    def __str__(self) -> str:
        return f"{self.device}-{self.precision}" + ("-7bit" if self.seven_bit else "")
