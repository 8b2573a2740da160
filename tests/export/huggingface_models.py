"""Hugging Face folders made by transformers itself, with seeded or briefly trained weights."""

import io
import json
import random
import shutil
from functools import cache
from itertools import permutations

import torch
import transformers
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from tests.support.models import sentences, train_sentencepiece

T5_IDS = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
SMALL_MARIAN = {"d_model": 32, "encoder_layers": 2, "decoder_layers": 1}
for side in ("encoder", "decoder"):
    SMALL_MARIAN |= {f"{side}_attention_heads": 2, f"{side}_ffn_dim": 48}

SCRIPTS = [
    "Zoë's ﬁne dog  ran 12 km, didn't it?",
    "Собака бежит домой.",
    "Ο σκύλος τρέχει σπίτι.",
    "الكلب يركض إلى البيت؟",
    "הכלב רץ הביתה.",
    "कुत्ता घर की ओर दौड़ता है।",
    "สุนัขวิ่งกลับบ้าน",
    "狗跑回家了，Ｐｙｔｈｏｎ。",
    "いぬがｲｴにはしっています。",
    "개가 집으로 달려갑니다.",
]
LEXICON = {
    "en": ["red", "dog", "cat", "small", "house", "door"],
    "de": ["rot", "Hund", "Katze", "klein", "Haus", "Tür"],
    "ru": ["алый", "пёс", "кот", "малый", "дом", "дверь"],
}
NLLB_CODES = {"en": "eng_Latn", "de": "deu_Latn", "ru": "rus_Cyrl"}
DIRECTIONS = list(permutations(LEXICON, 2))


def parallel_sentences(count, seed):
    """Each is one sentence in all the languages, translated word by word."""
    generator = random.Random(seed)
    choices = [generator.sample(range(6), generator.randint(1, 4)) for _ in range(count)]
    return [
        {code: " ".join(words[index] for index in chosen) for code, words in LEXICON.items()}
        for chosen in choices
    ]


@cache
def multilingual_sentencepiece():
    texts = [text for row in parallel_sentences(100, 0) for text in row.values()]
    return train_sentencepiece(texts + SCRIPTS * 3, 330, hard_vocab_limit=False)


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
    (folder / "spiece.model").write_bytes(train_sentencepiece(sentences(300), 100, **T5_IDS))
    tasks = {"translation_en_to_de": {"prefix": "the dog is "}, "summarization": {"prefix": "a "}}
    sizes = {"d_model": 32, "d_ff": 48, "num_heads": 2, "d_kv": 16, "num_layers": 2}
    config = transformers.T5Config(
        vocab_size=108, decoder_start_token_id=0, task_specific_params=tasks, **sizes | settings
    )
    model = seeded(transformers.T5ForConditionalGeneration, config)
    model.save_pretrained(folder)
    return model


def write_madlad(folder):
    """A gated T5 with its own output matrix, no tasks, and language tokens in its vocabulary."""
    model = write_t5(folder, feed_forward_proj="gated-gelu", tie_word_embeddings=False)
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight))
    model.config.task_specific_params = None
    model.save_pretrained(folder)
    vocabulary = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(sentences(300)),
        model_writer=vocabulary,
        vocab_size=70,
        user_defined_symbols=["<2de>", "<2translate>", "<2zh_Hant>"],
        minloglevel=2,
        **T5_IDS,
    )
    (folder / "spiece.model").write_bytes(vocabulary.getvalue())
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


def _write_numbered_pieces(folder, model, first=(), last=()):
    """A vocab.json that numbers the pieces otherwise than SentencePiece does."""
    processor = SentencePieceProcessor(model_proto=model)
    pieces = [*first, *sorted(processor.id_to_piece(list(range(3, len(processor))))), *last]
    (folder / "vocab.json").write_text(json.dumps({piece: n for n, piece in enumerate(pieces)}))
    return str(folder / "vocab.json")


def multilingual_model(family, scratch):
    """An untrained model and its tokenizer. `scratch` is a folder for the tokenizer's sources."""
    scratch.mkdir()
    spm = scratch / "sentencepiece.bpe.model"
    spm.write_bytes(multilingual_sentencepiece())
    torch.manual_seed(0)
    sizes = SMALL_MARIAN | {"encoder_layers": 1, "dropout": 0.0, "attention_dropout": 0.0}
    sizes |= {"encoder_attention_heads": 4, "decoder_attention_heads": 4}
    sizes |= {"init_std": 0.1, "scale_embedding": True}
    if family == "marian":
        last = [">>eng<<", ">>deu<<", ">>rus<<", "<pad>"]
        table = _write_numbered_pieces(scratch, spm.read_bytes(), ["</s>", "<unk>"], last)
        tokenizer = transformers.MarianTokenizer(
            str(spm), str(spm), table, source_lang="en+de+ru", target_lang="mul"
        )
        pad = tokenizer.pad_token_id
        config = transformers.MarianConfig(
            vocab_size=pad + 1, pad_token_id=pad, decoder_start_token_id=pad, **sizes
        )
        return transformers.MarianMTModel(config), tokenizer
    if family == "m2m_100":
        table = _write_numbered_pieces(scratch, spm.read_bytes(), ["<s>", "<pad>", "</s>", "<unk>"])
        tokenizer = transformers.M2M100Tokenizer(table, str(spm))
        size = tokenizer.vocab_size + 108
    else:
        languages = [*NLLB_CODES.values(), "kor_Hang", "zho_Hans", "zho_Hant"]
        tokenizer = transformers.NllbTokenizer.from_pretrained(scratch)
        tokenizer.add_special_tokens({"extra_special_tokens": languages})
        size = len(tokenizer) + 2
    config = transformers.M2M100Config(
        vocab_size=size, encoder_layerdrop=0.0, decoder_layerdrop=0.0, **sizes
    )
    return transformers.M2M100ForConditionalGeneration(config), tokenizer


def tokenize(tokenizer, source, target, texts, translations=None):
    """The model's inputs for one direction, and the decoder's forced first token, if any."""
    forced = None
    if isinstance(tokenizer, transformers.MarianTokenizer):
        texts = [f">>{NLLB_CODES[target][:3]}<< {text}" for text in texts]
    elif isinstance(tokenizer, transformers.M2M100Tokenizer):
        tokenizer.src_lang, tokenizer.tgt_lang = source, target
        forced = tokenizer.get_lang_id(target)
    else:
        tokenizer.src_lang, tokenizer.tgt_lang = NLLB_CODES[source], NLLB_CODES[target]
        forced = tokenizer.convert_tokens_to_ids(NLLB_CODES[target])
    return tokenizer(texts, text_target=translations, padding=True, return_tensors="pt"), forced


def train(model, tokenizer, steps):
    batches = []
    for source, target in DIRECTIONS:
        rows = parallel_sentences(64, seed=len(batches))
        sides = ([row[code] for row in rows] for code in (source, target))
        batches.append(tokenize(tokenizer, source, target, *sides)[0])
    examples = {key: torch.cat([batch[key] for batch in batches]) for key in batches[0]}
    examples["labels"][examples["labels"] == tokenizer.pad_token_id] = -100
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.005 * min((step + 1) / 20, 1, 2 * (1 - step / steps))
        chosen = torch.randint(len(examples["labels"]), (48,))
        model(**{key: rows[chosen] for key, rows in examples.items()}).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.eval()
