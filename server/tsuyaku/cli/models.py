"""`tsuyaku models`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from tsuyaku.errors import ModelError

if TYPE_CHECKING:
    from tsuyaku.loading.registry import Registry, RegistryEntry


def models(
    selectors: Annotated[
        list[str] | None,
        Argument(
            metavar="MODELS",
            help="Pairs or languages, such as firefox:en-de or firefox:ja.",
            show_default="firefox:all",
        ),
    ] = None,
    fetch: Annotated[
        bool, Option("--fetch", help="Download them, and replace older ones in the cache.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="One object a line.")] = False,
) -> None:
    """List Firefox's models, with their sizes, Mozilla's scores, and which are in the cache."""
    from tsuyaku.loading import firefox
    from tsuyaku.loading.sources import FIREFOX

    if fetch and not selectors:
        raise ModelError(f"name the models to fetch, as in {FIREFOX}de or {FIREFOX}all")
    registry = _read_registry()
    entries: dict[str, RegistryEntry] = {}
    for selector in selectors or ["all"]:
        source = FIREFOX + selector.lower().removeprefix(FIREFOX)
        entries |= {entry.pair: entry for entry in firefox.require(registry, source)}
    if fetch:
        for entry in entries.values():
            firefox.fetch(registry, entry, update=True)
    rows = [_describe(entry) for entry in entries.values()]
    if as_json:
        print(*map(json.dumps, rows), sep="\n")
    else:
        _print_table(rows)


def _read_registry() -> "Registry":
    from tsuyaku.loading.downloads import UnreachableError
    from tsuyaku.loading.registry import current_registry, saved_registry

    try:
        return current_registry()
    except UnreachableError as error:
        if (saved := saved_registry()) is None:
            raise
        print(f"Listing the registry as it was last read, since {error}", file=sys.stderr)
        return saved


def _describe(entry: "RegistryEntry") -> dict[str, Any]:
    from tsuyaku.loading.firefox import cached_hash
    from tsuyaku.loading.sources import FIREFOX

    cached = cached_hash(entry)
    return {
        "model": FIREFOX + entry.pair,
        "source_language": entry.languages[0],
        "target_language": entry.languages[1],
        "architecture": entry.architecture,
        "released": entry.is_released,
        "bytes": entry.files.model.uncompressed_size,
        **{metric: entry.score(metric) for metric in ("bleu", "chrf", "comet22")},
        "cached": cached is not None,
        "outdated": cached not in (None, entry.files.model.uncompressed_hash),
    }


def _print_table(rows: list[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from tsuyaku.text.languages import language_name

    numbers = (Column(name, justify="right") for name in ("MB", "BLEU", "chrF", "COMET"))
    table = Table("Model", "Languages", "Shape", *numbers, "Cached", box=None, pad_edge=False)
    for row in rows:
        table.add_row(
            row["model"],
            f"{language_name(row['source_language'])} to {language_name(row['target_language'])}",
            (row["architecture"] or "") + ("" if row["released"] else ", unreleased"),
            f"{row['bytes'] / 1e6:.0f}",
            *(
                "" if row[name] is None else f"{row[name]:.3g}"
                for name in ("bleu", "chrf", "comet22")
            ),
            "outdated" if row["outdated"] else "yes" if row["cached"] else "",
        )
    Console(markup=False, width=None if sys.stdout.isatty() else 200).print(table)
    print("The scores are Mozilla's, on FLORES+ devtest.")
