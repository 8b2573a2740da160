"""A language that a model learns in seconds: each word is translated, and the order reversed."""

import json
import random
import sys

from tsuyaku_export.checkpoint import load_checkpoint
from tsuyaku_training.recipes.files import load_recipe, parse_override

LEXICON = {
    "red": "rot",
    "dog": "Hund",
    "cat": "Katze",
    "runs": "läuft",
    "small": "klein",
    "house": "Haus",
    "door": "Tür",
    "sees": "sieht",
    "old": "alt",
    "tree": "Baum",
}
RECIPE = """
based_on = "tiny"
[data]
train = "train.tsv"
validation = "validation.tsv"
source_language = "en"
target_language = "de"
[architecture]
model_size = 32
feed_forward_size = 64
heads = 2
encoder_layers = 1
decoder_layers = 1
[optimizer]
warmup_steps = 5
[training]
steps = 12
batch_tokens = 256
micro_batch_tokens = 64
attention_dropout = 0.1
device = "cpu"
precision = "fp32"
log_every = 2
save_every = 4
[search]
beam_size = 1
"""
TSUYAKU = [sys.executable, "-c", "from tsuyaku.cli.main import main; main()"]


def pairs(count, seed):
    generator = random.Random(seed)
    sentences = [generator.sample(list(LEXICON), generator.randint(3, 6)) for _ in range(count)]
    return [(" ".join(words), " ".join(LEXICON[w] for w in words[::-1])) for words in sentences]


def write_tsv(path, rows):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in rows), "utf-8")
    return path


def recipe_with(path, *assignments):
    return load_recipe(path, *map(parse_override, assignments))


def metrics(run, key):
    """The logged values by step."""
    records = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [(record["step"], record[key]) for record in records if key in record]


def weights(run):
    return load_checkpoint(run / "model").weights
