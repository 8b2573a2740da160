"""The options that choose a model and where it runs."""

from typing import Annotated

from typer import Option

MODEL_SOURCES = "A model's folder, a hub name, firefox:en-de or builtin"

ModelOption = Annotated[
    str | None,
    Option(
        "--model",
        help=f"{MODEL_SOURCES}.",
        show_default="the built-in Japanese-English model",
    ),
]
DeviceOption = Annotated[
    str,
    Option("--device", envvar="TSUYAKU_DEVICE", help="auto, cpu, cuda, or a list like cuda:0,1."),
]
PrecisionOption = Annotated[
    str | None,
    Option(
        "--precision",
        envvar="TSUYAKU_PRECISION",
        help="int8 or fp32 on the CPU; fp16, bf16 or fp32 on CUDA.",
        show_default="a bundle's own, else the first",
    ),
]
ThreadsOption = Annotated[
    int | None,
    Option(
        "--threads",
        envvar="TSUYAKU_THREADS",
        help="CPU workers.",
        show_default="one for each usable core",
    ),
]
