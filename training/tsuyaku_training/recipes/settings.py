"""Everything that decides a training run. The defaults are the paper's base model."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from tsuyaku_export.architecture import Architecture, Settings
from tsuyaku_export.checkpoint import MAX_SOURCE_TOKENS, SearchDefaults

Probability = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
CorpusFiles = Annotated[tuple[Path, ...], Field(max_length=2)]  # one file, or source and target


class DataSettings(Settings):
    train: CorpusFiles = ()
    validation: CorpusFiles = ()  # if empty, some training pairs are held out
    source_language: str = ""
    target_language: str = ""
    encoding: str | None = None
    columns: tuple[str, ...] = ()  # of a table: the source's and the target's
    max_length: int = Field(default=MAX_SOURCE_TOKENS, ge=2, le=MAX_SOURCE_TOKENS)  # tokens a side
    max_length_ratio: float = Field(default=3.0, ge=1)

    @field_validator("columns")
    @classmethod
    def _check_columns(cls, columns: tuple[str, ...]) -> tuple[str, ...]:
        if len(columns) not in (0, 2):
            raise ValueError("name two columns: the source's, then the target's")
        return columns


class VocabularySettings(Settings):
    size: int = Field(default=37_000, ge=300, le=1_000_000)  # at most; both languages share it
    algorithm: Literal["bpe", "unigram"] = "bpe"
    character_coverage: float = Field(default=0.9999, ge=0.98, le=1)  # the rest is spelled in bytes
    sample_pairs: PositiveInt = 250_000  # how many it is learned from


class AugmentationSettings(Settings):
    draws: PositiveInt = 1  # versions of the corpus, which the epochs take in turn
    drop_final_punctuation: Probability = 0
    normalize_width: Probability = 0
    swap_terms: Probability = 0
    swap_numbers: Probability = 0
    copy_alone: Probability = 0
    terms: dict[Annotated[str, Field(min_length=1)], str] = Field(default_factory=dict)
    number_words: dict[str, NonNegativeInt] = Field(default_factory=dict)  # of the target language
    # In a pattern, # stands for a digit, @ for a capital letter, ~ for a word and ^ for a name.
    patterns: tuple[str, ...] = Field(default=("^", "{#}", "{~}", "%s"), min_length=1)


class ArchitectureSettings(Architecture):
    source_vocabulary_size: PositiveInt = Field(default=1, exclude=True)
    target_vocabulary_size: PositiveInt = Field(default=1, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_sizes(cls, fields: object) -> object:
        sizes = {"source_vocabulary_size", "target_vocabulary_size"}
        if isinstance(fields, dict) and sizes & fields.keys():
            raise ValueError("set the size of the vocabulary as vocabulary.size")
        return fields

    def with_vocabulary(self, size: int) -> Architecture:
        return Architecture(
            source_vocabulary_size=size, target_vocabulary_size=size, **self.model_dump()
        )


class OptimizerSettings(Settings):
    algorithm: Literal["adam", "muon"] = "adam"
    learning_rate: Positive | None = None  # the peak; the paper's is (model_size · warmup)^-0.5
    schedule: Literal["inverse_sqrt", "linear"] = "inverse_sqrt"
    warmup_steps: PositiveInt = 4000
    # The "linear" schedule falls to 0 over this part of the run.
    decay_fraction: float = Field(default=1.0, gt=0, le=1)
    betas: tuple[Rate, Rate] = (0.9, 0.98)
    epsilon: Positive = 1e-9
    weight_decay: Rate = 0
    max_gradient_norm: Positive | None = None


class TrainingSettings(Settings):
    steps: PositiveInt = 100_000
    minutes: Positive | None = None  # ends the run before its last step
    batch_tokens: PositiveInt = 25_000  # target positions of an update, over all processes
    micro_batch_tokens: PositiveInt | None = None  # of one pass; by default to suit the device
    label_smoothing: Rate = 0.1
    dropout: Rate = 0.1
    attention_dropout: Rate = 0
    hidden_dropout: Rate = 0
    seed: int = Field(default=1, ge=0, lt=2**32)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    compile: bool | Literal["auto"] = "auto"
    log_every: PositiveInt = 20
    save_every: PositiveInt = 1500  # the paper's ten minutes
    average_checkpoints: PositiveInt = 5


class ValidationSettings(Settings):
    every: PositiveInt = 3000
    patience: PositiveInt | None = None  # validations without a better BLEU that end the run
    max_pairs: PositiveInt = 3000
    bleu_tokenizer: Literal["13a", "intl", "char", "zh", "none"] | None = None


class Recipe(Settings):
    initial_model: str | None = None  # fine-tune this model, with its shape and vocabulary
    data: DataSettings = Field(default_factory=DataSettings)
    vocabulary: VocabularySettings = Field(default_factory=VocabularySettings)
    augmentation: AugmentationSettings = Field(default_factory=AugmentationSettings)
    architecture: ArchitectureSettings = Field(default_factory=ArchitectureSettings)
    optimizer: OptimizerSettings = Field(default_factory=OptimizerSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    validation: ValidationSettings = Field(default_factory=ValidationSettings)
    search: SearchDefaults = Field(default_factory=SearchDefaults.model_construct)

    @model_validator(mode="after")
    def _check_fine_tuning(self) -> Self:
        if self.initial_model and {"architecture", "vocabulary"} & self.model_fields_set:
            raise ValueError(
                "an initial model brings its own architecture and vocabulary: "
                "use a recipe without them, such as fine-tune"
            )
        return self
