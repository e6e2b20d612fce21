"""Memory attention: a picture's features read the memories of one object."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from core_jax.image.window import Size
from core_jax.shape import positions
from core_jax.shape.layers import Checkpoint, Linear, Norm, attend, chosen, perceptron
from core_jax.shape.memory import MEMORY_CHANNELS, POINTER_CHANNELS, Memory

WIDTH = 256
EPSILON = 1e-5
POSITION_WEIGHT = 0.1
POINTER_HORIZON = 15
"""A pointer's distance in frames is divided by this."""
POINTER_TOKENS = POINTER_CHANNELS // MEMORY_CHANNELS


class Attention(NamedTuple):
    """One head, so the values' projection commutes with the averaging and is part of `mix`."""

    norm: Norm
    queries: Linear
    keys: Linear
    mix: Linear


class Layer(NamedTuple):
    within_picture: Attention | None
    to_memories: Attention | None
    norm: Norm
    perceptron: tuple[Linear, ...]


class Weights(NamedTuple):
    """`ages` is (7, 64): the embedding of an anchor, then of each age from 1."""

    layers: tuple[Layer, ...]
    norm: Norm
    ages: Any
    distances: Linear


class Bank(NamedTuple):
    """The tokens of every slot: cells first, which `turn` rotates, then pointers, which it leaves alone."""

    keys: Array
    values: Array
    turn: tuple[Array, Array]


def read(checkpoint: Checkpoint, *, lean: bool = False) -> Weights:
    """If `lean`, the first layer does not attend within the picture, nor the last two to the memories."""
    layers = [_read_layer(checkpoint / f"memory_attention.layers.{i}") for i in range(4)]
    if lean:
        layers[0] = layers[0]._replace(within_picture=None)
        layers[2:] = [layer._replace(to_memories=None) for layer in layers[2:]]
    return Weights(
        tuple(layers),
        checkpoint.norm("memory_attention.layer_norm"),
        np.roll(checkpoint["memory_temporal_positional_encoding"][:, 0, 0], 1, axis=0),
        checkpoint.linear("temporal_positional_encoding_projection_layer"),
    )


def _read_layer(part: Checkpoint) -> Layer:
    return Layer(
        _read_attention(part / "self_attn", part.norm("layer_norm1")),
        _read_attention(part / "cross_attn_image", part.norm("layer_norm2")),
        part.norm("layer_norm3"),
        (part.linear("linear1"), part.linear("linear2")),
    )


def _read_attention(part: Checkpoint, norm: Norm) -> Attention:
    """The checkpoint rotates neighbouring channels; reordered, each pair is half the width apart."""
    queries, keys, values, mix = (part.linear(f"{name}_proj") for name in "qkvo")
    order = np.arange(WIDTH).reshape(-1, 2).T.ravel()
    return Attention(norm, queries.outputs(order).scaled(WIDTH**-0.5), keys.outputs(order), values.then(mix))


@jax.jit
def recall(weights: Weights, features: Array, memories: list[Memory], ages: Array, distances: Array) -> Array:
    """(h, w, 256) features, conditioned on memories that each have an int32 age and a float32 distance."""
    grid = (features.shape[0], features.shape[1])
    bank = _bank(weights, memories, ages, distances, grid)
    turn = positions.rotation(grid, WIDTH, grid)
    x = features.reshape(-1, WIDTH) + POSITION_WEIGHT * positions.sine_grid(grid, WIDTH)
    for layer in weights.layers:
        x = _layer(layer, x, turn, bank)
    return weights.norm(x, EPSILON).reshape(features.shape)


def _bank(weights: Weights, memories: list[Memory], ages: Array, distances: Array, onto: Size) -> Bank:
    stamps = chosen(weights.ages, ages)
    values, places, turns = [], [], []
    for slot, memory in enumerate(memories):
        grid = (memory.features.shape[0], memory.features.shape[1])
        values.append(memory.features.reshape(-1, MEMORY_CHANNELS))
        places.append(positions.sine_grid(grid, MEMORY_CHANNELS) + stamps[slot : slot + 1])
        turns.append(positions.rotation(grid, WIDTH, onto))
    angles = distances[:, None] / POINTER_HORIZON * positions.rates(WIDTH // 4).repeat(2)[None]
    elapsed = weights.distances(jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1))
    values += [memory.pointer.reshape(POINTER_TOKENS, -1) for memory in memories]
    places.append(elapsed.repeat(POINTER_TOKENS, 0))
    still = jnp.zeros((POINTER_TOKENS * len(memories), WIDTH // 2))
    cosines, sines = zip(*turns, (still + 1, still), strict=True)
    tokens = jnp.concatenate(values)
    return Bank(tokens + jnp.concatenate(places), tokens, (jnp.vstack(cosines), jnp.vstack(sines)))


@jax.jit
def _layer(layer: Layer, x: Array, turn: tuple[Array, Array], bank: Bank) -> Array:
    dtype = layer.perceptron[0].weight.dtype
    if (own := layer.within_picture) is not None:
        normal = own.norm(x, EPSILON)
        queries, keys = (positions.rotated(project(normal), *turn) for project in (own.queries, own.keys))
        x += own.mix(attend(queries[None], keys[None], normal[None], dtype)[0])
    if (other := layer.to_memories) is not None:
        queries = positions.rotated(other.queries(other.norm(x, EPSILON)), *turn)
        keys = positions.rotated(other.keys(bank.keys), *bank.turn)
        x += other.mix(attend(queries[None], keys[None], bank.values[None], dtype)[0])
    return x + perceptron(layer.perceptron, layer.norm(x, EPSILON))
