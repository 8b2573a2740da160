"""The last axis of the CUDA graphs' one input from the host: each field, and its width."""

from tsuyaku_export.target import WANTED_TOKENS

ENCODER_FIELDS = {"token": 1, "slot": 1, "source_length": 1}
DECODER_FIELDS = {
    "token": 1,
    "position": 1,
    "parent": 1,  # slot · K + beam
    "column": 1,  # position · K + beam
    "cache_length": 1,  # the columns in use, this step's included
    "source_length": 1,
    "wanted_tokens": WANTED_TOKENS,
}
