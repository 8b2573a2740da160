"""The equations of docs/spec.md in float64, for one sentence: no batch, padding or cache.

It shares no code with the product, and reads only the plain fields of an `Architecture`.
"""

import math

import numpy as np

ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "swish": lambda x: x / (1 + np.exp(-x)),
}


def log_softmax(scores):
    return scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True)


def softmax(scores):
    return np.exp(log_softmax(scores))


def causal_mask(length):
    return np.array([[0 if j <= i else -np.inf for j in range(length)] for i in range(length)])


def frequencies(size):
    return [10000 ** (-2 * i / size) for i in range(math.ceil(size / 2))]


def sinusoids(length, size, halves=False):
    sines = [np.sin(np.arange(length) * frequency) for frequency in frequencies(size)]
    cosines = [np.cos(np.arange(length) * frequency) for frequency in frequencies(size)]
    alternating = [column for pair in zip(sines, cosines, strict=True) for column in pair]
    return np.stack((sines + cosines if halves else alternating)[:size], axis=1)


def marian_sinusoids(length, size, first=0):
    """Sines, then cosines, with frequencies from 1 to exactly 1 / 10000."""
    half = size // 2
    positions = range(first, first + length)
    angles = [[p / 10000 ** (i / (half - 1)) for i in range(half)] for p in positions]
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1)


def rotation(offset, size):
    """R_k, which moves an encoding on by k positions."""
    matrix = np.zeros((size, size))
    for i, frequency in enumerate(frequencies(size)):
        cosine, sine = math.cos(offset * frequency), math.sin(offset * frequency)
        matrix[2 * i : 2 * i + 2, 2 * i : 2 * i + 2] = [[cosine, sine], [-sine, cosine]]
    return matrix


def relative_bucket(offset, buckets, max_distance, causal):
    """T5's bucket of j - i, in whole numbers, so that no logarithm can round the wrong way."""
    count = buckets if causal else buckets // 2
    first = count if offset > 0 and not causal else 0
    distance = max(-offset, 0) if causal else abs(offset)
    near, far = count // 2, count - count // 2
    if distance < near:
        return first + distance
    # The largest n for which distance / near ≥ (max_distance / near)^(n / far).
    reached = (n for n in range(far) if distance**far * near**n >= max_distance**n * near**far)
    return first + near + max(reached)


class Oracle:
    def __init__(self, checkpoint):
        self.architecture = checkpoint.config.architecture
        self.banned = list(checkpoint.config.tokens.banned)
        self.weights = {name: w.astype(np.float64) for name, w in checkpoint.weights.items()}
        self.latest_attention = {}  # each sublayer's weights, for each head

    def linear(self, x, name, outputs=slice(None)):
        bias = self.weights[f"{name}.bias"][outputs] if self.architecture.biases else 0
        return x @ self.weights[f"{name}.weight"][outputs].T + bias

    def norm(self, x, name):
        if self.architecture.norm == "layer":
            x = x - x.mean(axis=-1, keepdims=True)
        x = x / np.sqrt((x**2).mean(axis=-1, keepdims=True) + self.architecture.norm_epsilon)
        return x * self.weights[f"{name}.weight"] + self.weights.get(f"{name}.bias", 0)

    def attention(self, x, name, memory=None, biases=None):
        """Concat(head_1, ..., head_h) W_O, each head with projections of its own."""
        memory = x if memory is None else memory
        size = len(self.weights[f"{name}.query.weight"]) // self.architecture.heads
        heads, self.latest_attention[name] = [], []
        for head in range(self.architecture.heads):
            own = slice(head * size, (head + 1) * size)
            queries = self.linear(x, f"{name}.query", own)
            keys = self.linear(memory, f"{name}.key", own)
            scores = queries @ keys.T / (math.sqrt(size) if self.architecture.scale_scores else 1)
            weights = softmax(scores if biases is None else scores + biases[head])
            self.latest_attention[name].append(weights)
            heads.append(weights @ self.linear(memory, f"{name}.value", own))
        return self.linear(np.concatenate(heads, axis=1), f"{name}.output")

    def ssru(self, x, name):
        gates = np.exp(-np.logaddexp(0, -self.linear(x, f"{name}.forget")))
        cell, outputs = 0, []
        for gate, entering in zip(gates, x @ self.weights[f"{name}.input.weight"].T, strict=True):
            cell = gate * cell + (1 - gate) * entering
            outputs.append(np.maximum(cell, 0))
        return np.array(outputs)

    def feed_forward(self, x, name):
        activate = ACTIVATIONS[self.architecture.activation]
        hidden = self.linear(x, f"{name}.expand")
        if self.architecture.gated:
            hidden = activate(self.linear(x, f"{name}.gate")) * hidden
        else:
            hidden = activate(hidden)
        return self.linear(hidden, f"{name}.contract")

    def sublayer(self, function, x, name, **arguments):
        if self.architecture.pre_norm:
            return x + function(self.norm(x, f"{name}_norm"), name, **arguments)
        return self.norm(x + function(x, name, **arguments), f"{name}_norm")

    def biases(self, stack, length):
        """[H, T, T]: what self-attention adds to its scores."""
        architecture, causal = self.architecture, stack == "decoder"
        biases = np.zeros((architecture.heads, length, length))
        if architecture.positions == "relative":
            limits = architecture.relative_buckets, architecture.relative_max_distance
            table = self.weights[f"{stack}.relative_bias.weight"]
            for offset in range(1 - length, length):
                bias = table[relative_bucket(offset, *limits, causal)]
                biases += bias[:, None, None] * np.eye(length, k=offset)
        return biases + causal_mask(length) if causal else biases

    def stack(self, stack, embeddings, depth, memory=None):
        architecture, (length, size) = self.architecture, embeddings.shape
        x = embeddings * (math.sqrt(size) if architecture.scale_embeddings else 1)
        if stack == "decoder" and architecture.zero_start:
            x[0] = 0
        if architecture.positions == "sinusoidal_fairseq":
            x = x + marian_sinusoids(length, size, first=2)
        elif architecture.positions == "sinusoidal_marian":
            x = x + marian_sinusoids(length, size)
        elif architecture.positions.startswith("sinusoidal"):
            x = x + sinusoids(length, size, halves=architecture.positions.endswith("halves"))
        biases = self.biases(stack, length)
        for layer in (f"{stack}.layers.{index}" for index in range(depth)):
            if stack == "decoder" and architecture.autoregression == "ssru":
                x = self.sublayer(self.ssru, x, f"{layer}.ssru")
            else:
                x = self.sublayer(self.attention, x, f"{layer}.self_attention", biases=biases)
            if memory is not None:
                x = self.sublayer(self.attention, x, f"{layer}.cross_attention", memory=memory)
            x = self.sublayer(self.feed_forward, x, f"{layer}.feed_forward")
        return self.norm(x, f"{stack}.norm") if architecture.pre_norm else x

    def encode(self, source):
        """[S, D]."""
        embeddings = self.weights["source_embedding.weight"][source]
        return self.stack("encoder", embeddings, self.architecture.encoder_layers)

    def decode(self, source, target):
        """[T, V]: the log-probabilities of the token after each of `target`."""
        architecture = self.architecture
        table = self.weights.get("target_embedding.weight", self.weights["source_embedding.weight"])
        x = self.stack("decoder", table[target], architecture.decoder_layers, self.encode(source))
        if architecture.scale_output:
            x = x / math.sqrt(architecture.model_size)
        logits = x @ self.weights.get("output.weight", table).T + self.weights.get("logits_bias", 0)
        logits[:, self.banned] = -np.inf
        return log_softmax(logits)

    def alignment(self, source, target):
        """[T, S]: the last layer's alignment head, if it has one. Otherwise the heads' mean
        cross-attention in the last layer but one, of three or more."""
        self.decode(source, target)
        depth = self.architecture.decoder_layers
        if (head := self.architecture.alignment_head) is not None:
            return self.latest_attention[f"decoder.layers.{depth - 1}.cross_attention"][head]
        layer = [0, 1, 1, 2][depth - 1]
        return np.mean(self.latest_attention[f"decoder.layers.{layer}.cross_attention"], axis=0)
