"""Makes a server load its models anew. SIGHUP alone does not, since it skips what is unchanged."""

import signal
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.server_process import ServerProcess
from tsuyaku.loading.cache import cached_bundle
from tsuyaku.loading.sources import locate
from tsuyaku_export.target import Target


class ModelFolder:
    """A folder of models, which get new names for each reload."""

    def __init__(self, models: Sequence[str | Path], target: Target) -> None:
        self._folder, self._reloads = TemporaryDirectory(), 0
        self.path = Path(self._folder.name)
        for index, model in enumerate(models):
            (self.path / f"model-{index}.0").symlink_to(cached_bundle(locate(model), target))

    def reload_in(self, server: ServerProcess) -> int:
        """Returns how many models did not load."""
        self._reloads += 1
        links = list(self.path.iterdir())
        for link in links:
            link.rename(link.with_suffix(f".{self._reloads}"))
        server.process.send_signal(signal.SIGHUP)
        return len(links) - server.wait_for("reloaded", self._reloads)["models"]
