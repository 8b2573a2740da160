"""How attention, feed-forward networks, norms, embeddings and dropout make up the model."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from tests.spec import oracle
from tests.spec.implementations import PyTorch, in_fp32
from tests.spec.probes import glass_model, look_through
from tests.spec.strategies import changed, costly, models, seeds, sentences, stacks
from tests.spec.tolerances import ONE_LAYER, WHOLE_MODEL, assert_close
from tsuyaku_export.architecture import Architecture
from tsuyaku_training.model.dropout import Dropout, DropoutRates
from tsuyaku_training.model.transformer import Transformer, causal_mask

sizes = st.integers(12, 24)  # a glass model has a token for each dimension

like_pytorchs = models(
    model_size=st.sampled_from([12, 24]),
    norm="layer",
    autoregression="self_attention",
    biases=True,
    gated=False,
    scale_scores=True,
    activation=st.sampled_from(["relu", "gelu"]),
)


def pytorchs_own(kind, layer, architecture):
    """PyTorch's layer of that kind, with the weights of ours."""
    theirs = kind(
        architecture.model_size,
        architecture.heads,
        architecture.feed_forward_size,
        dropout=0,
        activation=architecture.activation,
        layer_norm_eps=architecture.norm_epsilon,
        batch_first=True,
        norm_first=architecture.pre_norm,
    )
    attentions = {"self_attn": layer.self_attention}
    if kind is nn.TransformerDecoderLayer:
        attentions["multihead_attn"] = layer.cross_attention
    for name, ours in attentions.items():
        attention, projections = getattr(theirs, name), (ours.query, ours.key, ours.value)
        attention.in_proj_weight.data = torch.cat([each.weight for each in projections])
        attention.in_proj_bias.data = torch.cat([each.bias for each in projections])
        attention.out_proj.load_state_dict(ours.output.state_dict())
    theirs.linear1.load_state_dict(layer.feed_forward.expand.state_dict())
    theirs.linear2.load_state_dict(layer.feed_forward.contract.state_dict())
    names = ["self_attention_norm", "cross_attention_norm", "feed_forward_norm"]
    norms = [getattr(layer, name) for name in names if hasattr(layer, name)]
    for number, norm in enumerate(norms, 1):
        getattr(theirs, f"norm{number}").load_state_dict(norm.state_dict())
    return theirs


@given(model=like_pytorchs, source_length=st.integers(1, 9), target_length=st.integers(1, 9))
def test_l1_layers_equal_pytorchs_own(model, source_length, target_length):
    network, architecture = PyTorch(model.checkpoint).model, model.architecture
    generator = torch.Generator().manual_seed(model.seed)
    source, target = (
        torch.randn(2, length, architecture.model_size, generator=generator)
        for length in (source_length, target_length)
    )
    ours = network.encoder.layers[0]
    theirs = pytorchs_own(nn.TransformerEncoderLayer, ours, architecture)
    assert_close(ours(source).detach(), theirs(source).detach(), 2 * ONE_LAYER)

    ours, mask = network.decoder.layers[0], causal_mask(target_length)
    theirs = pytorchs_own(nn.TransformerDecoderLayer, ours, architecture)
    found, expected = ours(target, mask, source), theirs(target, source, mask)
    assert_close(found.detach(), expected.detach(), 3 * ONE_LAYER)


@in_fp32
@pytest.mark.parametrize("activation", oracle.ACTIVATIONS)
@costly
@given(stack=stacks, tokens=sentences(), gated=st.booleans(), seed=seeds)
def test_l2_the_feed_forward_network_treats_each_position_alone(
    implementation, activation, stack, tokens, gated, seed
):
    size, name = 12, f"{stack}.layers.0.feed_forward"
    generator = np.random.default_rng(seed)
    weights = {"source_embedding.weight": generator.standard_normal((size + 1, size))}
    for projection in ["expand", "contract", "gate"][: 2 + gated]:
        weights[f"{name}.{projection}.weight"] = generator.normal(0, size**-0.5, (size, size))
        weights[f"{name}.{projection}.bias"] = generator.normal(0, 0.1, size)
    options = {"feed_forward_size": size, "activation": activation, "gated": gated}
    checkpoint = glass_model(size, weights, **options)

    network = oracle.Oracle(checkpoint)
    inputs = weights["source_embedding.weight"][tokens]
    one_by_one = [x + network.feed_forward(x, name) for x in inputs]
    assert_close(look_through(implementation, checkpoint, stack, tokens), one_by_one, ONE_LAYER)


@in_fp32
@costly
@given(
    norm=st.sampled_from(["layer", "rms"]),
    size=sizes,
    epsilon=st.sampled_from([1e-5, 1e-6, 0.1]),
    spread=st.sampled_from([1e-3, 1, 100]),
    seed=seeds,
)
def test_l3_a_norm_gives_each_position_the_stated_moments(
    implementation, norm, size, epsilon, spread, seed
):
    x = np.random.default_rng(seed).normal(spread, spread, (size + 1, size))
    weights = {"source_embedding.weight": x, "encoder.norm.weight": np.ones(size)}
    checkpoint = glass_model(size, weights, norm=norm, norm_epsilon=epsilon)
    y = look_through(implementation, checkpoint, "encoder", [*range(len(x))])

    if norm == "layer":
        assert_close(y.mean(axis=1), 0, ONE_LAYER)
        assert_close(y.var(axis=1), x.var(axis=1) / (x.var(axis=1) + epsilon), ONE_LAYER)
    else:  # RMSNorm only rescales
        assert_close(y, x / np.sqrt((x**2).mean(axis=1, keepdims=True) + epsilon), ONE_LAYER)


@in_fp32
@costly
@given(size=sizes, tokens=sentences(), seed=seeds, like_t5=st.booleans())
def test_l4_one_matrix_embeds_both_languages_and_projects(
    implementation, size, tokens, seed, like_t5
):
    matrix = np.random.default_rng(seed).normal(0, size**-0.5, (size + 1, size))
    scales = {"scale_embeddings": not like_t5, "scale_output": like_t5}
    checkpoint = glass_model(size, {"source_embedding.weight": matrix}, tie_output=True, **scales)
    subject = implementation(checkpoint)
    assert [w.shape for w in checkpoint.weights.values()].count(matrix.shape) == 1

    embedded = matrix[tokens] * (1 if like_t5 else math.sqrt(size))
    logits = embedded @ matrix.T / (math.sqrt(size) if like_t5 else 1)
    assert_close(subject.encode([tokens])[0], embedded, ONE_LAYER)
    assert_close(subject.decode([tokens], [tokens])[0], oracle.log_softmax(logits), ONE_LAYER)


# Dropping everything at a place does what zeroing these weights does.
SAME_AS_ZEROING = {
    "attention": ("value.weight", "value.bias"),
    "hidden": ("contract.weight",),
    "residual": (
        "ssru.input.weight",
        "attention.output.weight",
        "output.bias",
        "contract.weight",
        "contract.bias",
    ),
}


@pytest.mark.parametrize("place", SAME_AS_ZEROING)
@costly
@given(model=models(biases=True, norm="layer", norm_epsilon=0.1), tokens=sentences())
def test_l5_each_rate_of_dropout_acts_in_its_place(place, model, tokens):
    network = Transformer.from_checkpoint(model.checkpoint, DropoutRates(**{place: 1})).train()
    batch = torch.tensor([tokens])
    found = network.decode(batch, network.encode(batch))[0].detach()

    zeroed = oracle.Oracle(changed(model.checkpoint, SAME_AS_ZEROING[place], np.zeros_like))
    if place == "residual":  # also drops the embeddings, with the positions added to them
        zeroed.architecture = model.architecture.model_copy(update={"positions": "none"})
        for name in zeroed.weights:
            zeroed.weights[name] *= "embedding" not in name
    memory, depth = zeroed.encode(tokens), model.architecture.decoder_layers
    embeddings = zeroed.weights[model.architecture.target_embedding_name][tokens]
    expected = zeroed.stack("decoder", embeddings, depth, memory) * model.architecture.output_scale
    assert_close(found, expected, WHOLE_MODEL)


@given(rate=st.floats(0.05, 0.9), seed=seeds)
def test_l5_dropout_drops_its_share_and_keeps_the_mean(rate, seed):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        dropped = Dropout(rate)(torch.ones(200, 200))
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    six_deviations = 6 * math.sqrt(rate * (1 - rate) / dropped.numel())
    assert (dropped == 0).float().mean().item() == pytest.approx(rate, abs=six_deviations)


@given(model=models(), tokens=sentences(4))
def test_l5_evaluation_is_deterministic_and_training_is_not(model, tokens):
    network = Transformer.from_checkpoint(model.checkpoint, DropoutRates(0.5, 0.5, 0.5))
    batch = torch.tensor([tokens])
    assert torch.equal(network(batch, batch), PyTorch(model.checkpoint).model(batch, batch))
    network.train()
    assert not torch.equal(network(batch, batch), network(batch, batch))


def parameter_counts(size, heads, hidden, depth, vocabulary):
    """Of an encoder layer, a decoder layer and the whole model."""
    architecture = Architecture(
        source_vocabulary_size=vocabulary,
        target_vocabulary_size=vocabulary,
        model_size=size,
        heads=heads,
        feed_forward_size=hidden,
        encoder_layers=depth,
        decoder_layers=depth,
    )
    model = Transformer(architecture)
    parts = model.encoder.layers[0], model.decoder.layers[0], model
    counts = [sum(weight.numel() for weight in part.parameters()) for part in parts]
    assert counts[-1] == sum(map(math.prod, architecture.weight_shapes().values()))
    return counts


@costly
@given(
    heads=st.integers(1, 8),
    head_size=st.integers(1, 8),
    hidden=st.integers(1, 128),
    depth=st.integers(1, 2),
    vocabulary=st.integers(1, 1000),
)
def test_l6_parameter_counts_follow_the_formula(heads, head_size, hidden, depth, vocabulary):
    size = heads * head_size
    attention, norm = 4 * size * (size + 1), 2 * size
    encoder = attention + 2 * size * hidden + hidden + size + 2 * norm
    decoder = encoder + attention + norm
    expected = [encoder, decoder, depth * (encoder + decoder) + vocabulary * size]
    assert parameter_counts(size, heads, hidden, depth, vocabulary) == expected


def test_l6_the_stated_counts():
    assert parameter_counts(6, 2, 12, depth=2, vocabulary=1) == [354, 534, 1776 + 6]
    assert parameter_counts(512, 8, 2048, depth=6, vocabulary=37_000)[-1] == 63_082_496
