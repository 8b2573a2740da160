"""Models in Firefox's shapes with seeded weights, and a local registry that offers them."""

import gzip
import hashlib
import io
import json
import struct
import threading
from contextlib import contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from math import prod

import numpy as np
from sentencepiece import SentencePieceTrainer

from tests.support.models import sentences
from tests.support.seeded import random_weights
from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import (
    Checkpoint,
    LanguagePair,
    ModelConfig,
    SearchDefaults,
    SpecialTokens,
)
from tsuyaku_export.exporters.marian import write_marian
from tsuyaku_export.importers.firefox import COMMON_ARCHITECTURE
from tsuyaku_export.marian_file import index_items
from tsuyaku_export.vocabulary import Vocabulary

SHAPES = {
    "tiny": {"model_size": 256, "feed_forward_size": 1536, "decoder_layers": 2},
    "base-memory": {"model_size": 384, "feed_forward_size": 1536, "decoder_layers": 4},
    "base": {"model_size": 512, "feed_forward_size": 2048, "decoder_layers": 2},
}
SMALL = {"model_size": 64, "feed_forward_size": 64, "encoder_layers": 2, "decoder_layers": 2}


@cache
def small_vocabulary(size=72, seed=0):
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(sentences(300, seed)),
        model_writer=model,
        vocab_size=size,
        character_coverage=1.0,
        minloglevel=2,
        num_threads=1,
        **{"eos_id": 0, "unk_id": 1, "bos_id": -1},
    )
    return Vocabulary(model.getvalue())


def seeded_firefox(shape=SMALL, source=None, target=None, pair=("en", "de"), seed=0):
    """With a `target` vocabulary, it has two embeddings."""
    source = source or small_vocabulary()
    architecture = Architecture(
        source_vocabulary_size=len(source),
        target_vocabulary_size=len(target or source),
        tie_embeddings=target is None,
        alignment_head=0,
        **COMMON_ARCHITECTURE,
        **shape,
    )
    weights, generator = random_weights(architecture, seed), np.random.default_rng(seed)
    for name in weights:
        if name.endswith("norm.weight"):  # or a tied output would repeat one token for ever
            weights[name] *= generator.choice([-1, 1], len(weights[name]))
    weights["logits_bias"][1] = -100  # engines differ in what they do with the unknown token
    config = ModelConfig(
        architecture=architecture,
        language_pairs=(LanguagePair(source=pair[0], target=pair[1]),),
        tokens=SpecialTokens(source_end=0, target_start=0, target_end=0),
        search=SearchDefaults(beam_size=1, length_penalty=1.0, length_form="power"),
    )
    return Checkpoint(config, source, target or source, weights)


def write_firefox(checkpoint, folder, int8=True):
    """Returns the model's file. The inputs' peaks are made up, and too high to clip much."""
    folder.mkdir(parents=True, exist_ok=True)
    matrices = [name for name, weight in checkpoint.weights.items() if weight.ndim == 2]
    return write_marian(checkpoint, folder, dict.fromkeys(matrices, 10.0) if int8 else None)


def open_fxtranslate(model_file):
    """Only this constructor of theirs stays offline."""
    import fxtranslate

    model = bytearray(model_file.read_bytes())
    embedding = index_items(model).get("encoder_Wemb")
    if embedding and embedding.multiplier is None:
        # 0.5.0 takes any other float32 matrix than the decoder's embedding for a linear map, and
        # frees it. Declared with a first axis of 1, the same bytes are left alone.
        shape = struct.pack("<2i", *embedding.shape)
        flat = struct.pack("<2i", 1, prod(embedding.shape))
        model[: embedding.start] = model[: embedding.start].replace(shape, flat, 1)
    vocabularies = [path.read_bytes() for path in sorted(model_file.parent.glob("*.spm"))]
    return fxtranslate.Translator(bytes(model), vocabularies[0], vocabularies[-1])


class LocalRegistry:
    """A folder with a models.json, laid out as Mozilla's is."""

    def __init__(self, folder):
        self.folder, self.file = folder, folder / "models.json"
        self.listing = {"generated": "2026-01-01T00:00:00Z", "baseUrl": ".", "models": {}}

    def add(self, checkpoint, architecture="tiny", status="Release", **metrics):
        """Returns the entry. After changing it, call `save`."""
        pair, files = checkpoint.config.first_pair, {}
        entries = self.listing["models"].setdefault(f"{pair.source}-{pair.target}", [])
        place = self.folder / f"{pair.source}-{pair.target}" / str(len(entries))
        model = write_firefox(checkpoint, place).read_bytes()
        keys = {"model": "model", "vocab": "vocab", "srcvocab": "srcVocab", "trgvocab": "trgVocab"}
        for path in list(place.iterdir()):
            if key := keys.get(path.name.partition(".")[0]):
                packed = path.with_name(f"{path.name}.gz")
                packed.write_bytes(gzip.compress(path.read_bytes(), compresslevel=1))
                files[key] = {"path": packed.relative_to(self.folder).as_posix()}
            path.unlink()
        files["model"]["uncompressedSize"] = len(model)
        files["model"]["uncompressedHash"] = hashlib.sha256(model).hexdigest()
        entries.append(
            {
                "architecture": architecture,
                "releaseStatus": status,
                "sourceLanguage": pair.source,
                "targetLanguage": pair.target,
                "files": files,
                **({"metrics": {"flores200-plus": metrics}} if metrics else {}),
            }
        )
        self.save()
        return entries[-1]

    def save(self):
        self.file.write_text(json.dumps(self.listing))

    @contextmanager
    def served(self):
        """Yields a server. It notes `paths`, and answers with its `faults` before it behaves."""
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=self.folder))
        server.paths, server.faults = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
            server.server_close()


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.path = "/" + self.path.split("/", 3)[3] if "://" in self.path else self.path  # a proxy
        has_fault = self.server.faults and ".bin" in self.path
        self.fault = self.server.faults.pop(0) if has_fault else None
        if isinstance(self.fault, int):
            self.send_error(self.fault)
        else:
            super().do_GET()

    def copyfile(self, source, destination):
        content = source.read()
        destination.write(content[: len(content) // 2] if self.fault == "cut" else content)

    def log_message(self, *_):
        pass
