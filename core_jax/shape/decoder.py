"""The mask decoder: prompt tokens and picture features attend to each other, then draw four masks."""

from __future__ import annotations

from typing import Any, NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from core_jax.shape import positions, prompts
from core_jax.shape.encoder import Encoding
from core_jax.shape.layers import MASKED, Checkpoint, Linear, Norm, attend, gelu, perceptron, product, spread

HEADS = 8
CANDIDATES = 4
EPSILON = 1e-5
STABILITY_MARGIN, STABLE_ABOVE = 0.05, 0.98
"""A mask is stable if this share of it remains when its threshold goes from -margin to +margin."""


class Prediction(NamedTuple):
    """Four candidate masks, as NumPy arrays.

    Candidate 0 answers a prompt of several points; 1 to 3 are readings of an ambiguous one.

    Attributes
    ----------
    logits
        (4, H / 4, W / 4) float32, positive on the object. They are drawn whatever `presence` says.
    ious
        (4,) float32: the overlap with the truth that the network expects of each.
    pointers
        (4, 256) float32: a summary of each, for `Network.remember`.
    presence
        () float32 logit, positive if the object is in view.
    choice
        () int32: the candidate that SAM 2 takes.
    """

    logits: np.ndarray
    ious: np.ndarray
    pointers: np.ndarray
    presence: np.ndarray
    choice: np.ndarray

    def enlarged(self, candidate: int | None = None) -> np.ndarray:
        """(H, W) float32 logits of a candidate, by default the chosen one."""
        logits = self.logits[self.choice if candidate is None else candidate]
        return cv2.resize(logits, None, fx=4, fy=4, interpolation=cv2.INTER_LINEAR)

    def probability(self, candidate: int | None = None) -> np.ndarray:
        """(H, W) float32 in 0..1, never exactly 0."""
        return 1 / (1 + np.exp(-np.maximum(self.enlarged(candidate), -30)))


class Attention(NamedTuple):
    queries: Linear
    keys: Linear
    values: Linear
    mix: Linear

    def __call__(self, asking: Array, keys: Array, values: Array, bias: Array | None = None) -> Array:
        queries, keys, values = (
            x.reshape(len(x), HEADS, -1).swapaxes(0, 1)
            for x in (self.queries(asking), self.keys(keys), self.values(values))
        )
        seen = attend(queries, keys, values, self.mix.weight.dtype, bias)
        return self.mix(seen.swapaxes(0, 1).reshape(len(asking), -1))


class Layer(NamedTuple):
    among_tokens: Attention
    tokens_to_picture: Attention
    perceptron: tuple[Linear, ...]
    picture_to_tokens: Attention
    norms: tuple[Norm, ...]


class Weights(NamedTuple):
    """`outputs` are the learnt tokens for presence, expected overlap and each candidate, in that order."""

    points: prompts.PointWeights
    picture_basis: Any
    no_mask: Any
    outputs: Any
    layers: tuple[Layer, ...]
    last_look: Attention
    last_norm: Norm
    to_eighth: Linear
    eighth_norm: Norm
    to_quarter: Linear
    mask_heads: tuple[tuple[Linear, ...], ...]
    iou_head: tuple[Linear, ...]
    presence_head: tuple[Linear, ...]
    pointer_head: tuple[Linear, ...]


def read(checkpoint: Checkpoint) -> Weights:
    part = checkpoint / "mask_decoder"
    return Weights(
        prompts.read_points(checkpoint),
        checkpoint["shared_image_embedding.positional_embedding"],
        checkpoint["prompt_encoder.no_mask_embed.weight"],
        np.concatenate([part[f"{name}.weight"] for name in ("obj_score_token", "iou_token", "mask_tokens")]),
        tuple(_read_layer(part / f"transformer.layers.{i}") for i in range(2)),
        _read_attention(part / "transformer.final_attn_token_to_image"),
        part.norm("transformer.layer_norm_final_attn"),
        _read_doubling(part / "upscale_conv1"),
        part.norm("upscale_layer_norm"),
        _read_doubling(part / "upscale_conv2"),
        tuple(part.head(f"output_hypernetworks_mlps.{i}") for i in range(CANDIDATES)),
        part.head("iou_prediction_head"),
        part.head("pred_obj_score_head"),
        checkpoint.head("object_pointer_proj"),
    )


def _read_layer(part: Checkpoint) -> Layer:
    return Layer(
        _read_attention(part / "self_attn"),
        _read_attention(part / "cross_attn_token_to_image"),
        (part.linear("mlp.proj_in"), part.linear("mlp.proj_out")),
        _read_attention(part / "cross_attn_image_to_token"),
        tuple(part.norm(f"layer_norm{i}") for i in range(1, 5)),
    )


def _read_attention(part: Checkpoint) -> Attention:
    queries, keys, values, mix = (part.linear(f"{name}_proj") for name in "qkvo")
    return Attention(queries.scaled((len(queries.bias) / HEADS) ** -0.5), keys, values, mix)


def _read_doubling(part: Checkpoint) -> Linear:
    """A transposed 2 × 2 convolution of stride 2 is a dense layer from each cell to its four children."""
    weight = part["weight"]
    return Linear(weight.transpose(2, 3, 1, 0).reshape(-1, len(weight)), np.tile(part["bias"], 4))


@jax.jit
def decode(weights: Weights, encoding: Encoding, points: prompts.Points) -> tuple[Array, ...]:
    """The fields of a `Prediction`."""
    tokens, picture = _two_way(weights, encoding.conditioned, points)
    x = gelu(weights.eighth_norm(_doubled(weights.to_eighth, picture) + encoding.eighth))
    x = gelu(_doubled(weights.to_quarter, x) + encoding.quarter)
    candidates = tokens[2 : 2 + CANDIDATES]
    filters = [perceptron(head, candidates[i : i + 1]) for i, head in enumerate(weights.mask_heads)]
    logits = product(jnp.concatenate(filters), x, (((1,), (2,)), ((), ())), jnp.float32)
    ious = jax.nn.sigmoid(perceptron(weights.iou_head, tokens[1:2]))[0]
    presence = perceptron(weights.presence_head, tokens[:1])[0, 0]
    ambiguous = jnp.sum(points.kinds < int(prompts.Kind.FILLER)) <= 1
    stable = jnp.sum(logits[0] > STABILITY_MARGIN) >= STABLE_ABOVE * jnp.sum(logits[0] > -STABILITY_MARGIN)
    choice = jnp.where(stable & ~ambiguous, 0, 1 + jnp.argmax(ious[1:]))
    # After an unambiguous prompt SAM 2 keeps the first pointer, whichever mask it falls back on.
    pointers = perceptron(weights.pointer_head, jnp.where(ambiguous, candidates, candidates[:1]))
    return logits, ious, pointers, presence, choice


def _two_way(weights: Weights, features: Array, points: prompts.Points) -> tuple[Array, Array]:
    """The tokens (n, 256) and the features (h, w, 256), after each has read the other."""
    tokens = roles = jnp.concatenate([weights.outputs, prompts.tokens(weights.points, points)])
    unused = jnp.pad(points.kinds == int(prompts.Kind.UNUSED), (len(weights.outputs), 0))
    bias = jnp.where(unused, MASKED, 0.0)
    picture = (features + spread(weights.no_mask, features)).reshape(-1, features.shape[-1])
    places = positions.fourier_grid(weights.picture_basis, (features.shape[0], features.shape[1]))
    for index, layer in enumerate(weights.layers):
        if index == 0:
            tokens = layer.among_tokens(tokens, tokens, tokens, bias)
        else:
            tokens += layer.among_tokens(tokens + roles, tokens + roles, tokens, bias)
        tokens = layer.norms[0](tokens, EPSILON)
        tokens += layer.tokens_to_picture(tokens + roles, picture + places, picture)
        tokens = layer.norms[1](tokens, EPSILON)
        tokens = layer.norms[2](tokens + perceptron(layer.perceptron, tokens), EPSILON)
        picture += layer.picture_to_tokens(picture + places, tokens + roles, tokens, bias)
        picture = layer.norms[3](picture, EPSILON)
    tokens += weights.last_look(tokens + roles, picture + places, picture)
    return weights.last_norm(tokens, EPSILON), picture.reshape(features.shape)


def _doubled(layer: Linear, x: Array) -> Array:
    rows, columns = x.shape[:2]
    return layer(x).reshape(rows, columns, 2, 2, -1).swapaxes(1, 2).reshape(2 * rows, 2 * columns, -1)
