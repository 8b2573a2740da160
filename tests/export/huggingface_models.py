"""Hugging Face folders with seeded random weights, made by transformers itself."""

import json
import shutil

import torch
import transformers
from sentencepiece import SentencePieceProcessor

from tests.support.models import sentences, train_sentencepiece

SMALL_MARIAN = {"d_model": 32, "encoder_layers": 2, "decoder_layers": 1}
for side in ("encoder", "decoder"):
    SMALL_MARIAN |= {f"{side}_attention_heads": 2, f"{side}_ffn_dim": 48}


def seeded(model_class, config):
    """Fresh models have zero biases and unit gains, which would hide a mix-up among them."""
    torch.manual_seed(0)
    model = model_class(config).eval()
    with torch.no_grad():
        for name, weight in model.state_dict().items():
            if "embed_positions" not in name:
                weight.normal_(1 if name.endswith("norm.weight") else 0, 0.2)
    return model


def write_t5(folder, **settings):
    folder.mkdir()
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    (folder / "spiece.model").write_bytes(train_sentencepiece(sentences(300), 100, **ids))
    tasks = {"translation_en_to_de": {"prefix": "the dog is "}, "summarization": {"prefix": "a "}}
    sizes = {"d_model": 32, "d_ff": 48, "num_heads": 2, "d_kv": 16, "num_layers": 2}
    config = transformers.T5Config(
        vocab_size=108, decoder_start_token_id=0, task_specific_params=tasks, **sizes | settings
    )
    model = seeded(transformers.T5ForConditionalGeneration, config)
    model.save_pretrained(folder)
    return model


def write_marian(folder, *, separate=False, languages=(), **settings):
    """Its ids are in alphabetical order, so the end token is not 0, and padding comes last."""
    folder.mkdir()
    pieces = {}
    for side, size in (("source", 90), ("target", 110)):
        model = train_sentencepiece(sentences(300, seed=size), size)
        (folder / f"{side}.spm").write_bytes(model)
        pieces[side] = set(SentencePieceProcessor(model_proto=model).id_to_piece(list(range(size))))
    pieces["source"] |= {f">>{language}<<" for language in languages}
    if not separate:
        pieces["source"] = pieces["target"] = pieces["source"] | pieces["target"]
    source, target = (
        {piece: index for index, piece in enumerate([*sorted(pieces[side]), "<pad>"])}
        for side in ("source", "target")
    )
    (folder / "vocab.json").write_text(json.dumps(source))
    if separate:
        (folder / "target_vocab.json").write_text(json.dumps(target))
    tokenizer = {"source_lang": "eng", "target_lang": "deu", "separate_vocabs": separate}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    config = transformers.MarianConfig(
        vocab_size=len(source),
        decoder_vocab_size=len(target),
        share_encoder_decoder_embeddings=not separate,
        pad_token_id=min(source["<pad>"], target["<pad>"]),
        decoder_start_token_id=target["<pad>"],
        eos_token_id=target["</s>"],
        **SMALL_MARIAN | {"activation_function": "swish", "scale_embedding": True} | settings,
    )
    model = seeded(transformers.MarianMTModel, config)
    model.save_pretrained(folder)
    return model


def write_opus_mt(folder, original):
    """A real model's tokenizer and ids, on a small model."""
    shutil.copytree(original, folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    settings = json.loads((original / "config.json").read_text()) | SMALL_MARIAN
    del settings["num_hidden_layers"]  # transformers takes it for encoder_layers
    (folder / "config.json").write_text(json.dumps(settings))
    model = seeded(transformers.MarianMTModel, transformers.MarianConfig.from_pretrained(folder))
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return model
