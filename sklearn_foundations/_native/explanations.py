"""Explanations of a kernel that is a product over features, times up to a few sums over features.

Each function works on the lanes of one block of centres. A *cell* is a value that some row has for a feature,
and a row is given by its cell for each feature. Features in which two rows agree cost next to nothing.

For m sums, a feature's factor is 2^log · Π (1 + εₖ termₖ), with εₖ² = 0. In the product of all features'
factors, the coefficient of ε₁ ⋯ εₘ is then the kernel's value. A factor has 2ᵐ *parts*: its coefficients for
each subset of the εₖ, numbered by bits. Without sums it is one number.
"""

import math
from typing import NamedTuple

import numpy as np

from sklearn_foundations._native.compilation import compiled_with_fma, inlined, subroutine
from sklearn_foundations._native.exp2 import exp2
from sklearn_foundations._native.lanes import LANES_BYTES, load, store, total
from sklearn_foundations._native.types import Indices, Matrix, Vector

WIDTH = LANES_BYTES // 8
LN2 = math.log(2.0)


class CellTables(NamedTuple):
    #: By cell, layer and centre. Layer 0 is log₂ of the product's factor, and the others are the sums' terms.
    layers: Matrix
    #: The layers' totals over the features that no cell has.
    rest: Matrix


class Quadratures(NamedTuple):
    """Gauss–Legendre rules on [0, 1], of growing size, one after another."""

    ends: Indices
    nodes: Vector
    weights: Vector
    #: The greatest Σ |a − b| / max(a, b) for which each rule's error is rounding.
    limits: Vector


@compiled_with_fma
def shapley_sums(
    tables: CellTables, factors: Matrix, own: Indices, background: Indices, rules: Quadratures
) -> Matrix:
    """Return each feature's value for each centre, summed over the background rows.

    With a and b for the two rows' factors, it is (aⱼ − bⱼ) ∫₀¹ Π (t aᵢ + (1 − t) bᵢ) dt, over all i ≠ j.
    """
    layers = tables.layers
    n_parts = factors.shape[1]
    totals = _totals(tables, own)
    sums = np.zeros((len(own), WIDTH))
    differing = np.empty(len(own), np.intp)
    work = np.empty((4, len(own), n_parts, WIDTH))
    starts, slopes, _, integrals = work[0], work[1], work[2], work[3]
    shared = np.empty_like(totals)
    common = np.empty((n_parts, WIDTH))
    spreads = np.empty(WIDTH)
    for other in background:
        n = _differing(own, other, differing)
        shared[:] = totals
        spreads[:] = 0.0
        for k in range(n):
            a = own[differing[k]]
            b = other[differing[k]]
            for layer in range(len(shared)):
                store(shared, layer * WIDTH, _at(shared, layer) - _at(layers, a * len(shared) + layer))
            for lane in range(WIDTH):
                spreads[lane] += min(1.0, LN2 * abs(layers[a, 0, lane] - layers[b, 0, lane]))
            for part in range(n_parts):
                start = _at(factors, b * n_parts + part)
                store(starts, (k * n_parts + part) * WIDTH, start)
                store(slopes, (k * n_parts + part) * WIDTH, _at(factors, a * n_parts + part) - start)
                store(integrals, (k * n_parts + part) * WIDTH, 0.0 * start)
        _write_parts(shared, common, 0)
        rule = _rule_for(rules, spreads.max(), n)
        for node in range(rules.ends[rule], rules.ends[rule + 1]):
            if n_parts == 1:
                _add_node(common, work, n, rules.nodes[node], rules.weights[node])
            else:
                _add_node_by_parts(common, work, n, rules.nodes[node], rules.weights[node])
        for k in range(n):
            value = _coefficient(slopes, k * n_parts, integrals, k * n_parts, n_parts - 1)
            store(sums, differing[k] * WIDTH, _at(sums, differing[k]) + value)
    return sums


@compiled_with_fma
def write_factors(layers: Matrix, factors: Matrix) -> None:
    for cell in range(len(layers)):
        _write_parts(layers[cell], factors, cell * factors.shape[1])


@compiled_with_fma
def add_changes(
    tables: CellTables, own: Indices, others: Indices, coefficients: Matrix, changes: Matrix
) -> None:
    """Add how each score moves when one feature comes from another row, by that row, feature and score."""
    layers = tables.layers
    totals = _totals(tables, own)
    n_layers = len(totals)
    before = exp2(_at(totals, 0))
    for layer in range(1, n_layers):
        before = before * _at(totals, layer)
    for row in range(len(others)):
        for feature in range(len(own)):
            a = own[feature] * n_layers
            b = others[row, feature] * n_layers
            if a == b:
                continue
            after = exp2(_at(totals, 0) - _at(layers, a) + _at(layers, b))
            for layer in range(1, n_layers):
                after = after * (_at(totals, layer) - _at(layers, a + layer) + _at(layers, b + layer))
            for score in range(len(coefficients)):
                changes[row, feature, score] += total((after - before) * _at(coefficients, score))


@inlined
def _at(values: Matrix, position: int) -> Vector:
    return load(values, position * WIDTH)


@subroutine
def _totals(tables: CellTables, own: Indices) -> Matrix:
    totals = tables.rest.copy()
    for cell in own:
        for layer in range(len(totals)):
            store(totals, layer * WIDTH, _at(totals, layer) + _at(tables.layers, cell * len(totals) + layer))
    return totals


@subroutine
def _differing(own: Indices, other: Indices, features: Indices) -> int:
    n = 0
    for feature in range(len(own)):
        if own[feature] != other[feature]:
            features[n] = feature
            n += 1
    return n


@subroutine
def _write_parts(layers: Matrix, parts: Matrix, first: int) -> None:
    store(parts, first * WIDTH, exp2(_at(layers, 0)))
    for layer in range(1, len(layers)):
        half = 1 << (layer - 1)
        for part in range(first, first + half):
            store(parts, (part + half) * WIDTH, _at(parts, part) * _at(layers, layer))


@subroutine
def _rule_for(rules: Quadratures, spread: float, n_factors: int) -> int:
    """A rule of q nodes is exact for up to 2q factors."""
    rule = 0
    while rules.limits[rule] < spread and 2 * (rules.ends[rule + 1] - rules.ends[rule]) < n_factors:
        rule += 1
    return rule


@subroutine
def _add_node(common: Matrix, work: Matrix, n: int, node: float, weight: float) -> None:
    """The product without one factor is that of those before it, times that of those after it."""
    starts, slopes, earlier, integrals = work[0], work[1], work[2], work[3]
    product = weight * _at(common, 0)
    for k in range(n):
        store(earlier, k * WIDTH, product)
        product = product * (_at(starts, k) + node * _at(slopes, k))
    later = 0.0 * product + 1.0
    for k in range(n - 1, -1, -1):
        store(integrals, k * WIDTH, _at(integrals, k) + _at(earlier, k) * later)
        later = later * (_at(starts, k) + node * _at(slopes, k))


@subroutine
def _add_node_by_parts(common: Matrix, work: Matrix, n: int, node: float, weight: float) -> None:
    """As `_add_node`, for factors of several parts."""
    starts, slopes, earlier, integrals = work[0], work[1], work[2], work[3]
    n_parts = len(common)
    factor = np.empty_like(common)
    product = weight * common
    for k in range(n):
        for part in range(n_parts):
            store(earlier, (k * n_parts + part) * WIDTH, _at(product, part))
        _multiply(product, starts, slopes, k * n_parts, node, factor)
    product[:] = 0.0
    product[0] = 1.0
    for k in range(n - 1, -1, -1):
        for part in range(n_parts):
            addend = _coefficient(earlier, k * n_parts, product, 0, part)
            store(integrals, (k * n_parts + part) * WIDTH, _at(integrals, k * n_parts + part) + addend)
        _multiply(product, starts, slopes, k * n_parts, node, factor)


@inlined
def _multiply(
    product: Matrix, starts: Matrix, slopes: Matrix, first: int, node: float, factor: Matrix
) -> None:
    """A part of the new product reads only parts with lower numbers, so the highest is written first."""
    for part in range(len(factor)):
        store(factor, part * WIDTH, _at(starts, first + part) + node * _at(slopes, first + part))
    for part in range(len(factor) - 1, -1, -1):
        store(product, part * WIDTH, _coefficient(product, 0, factor, 0, part))


@inlined
def _coefficient(left: Matrix, i: int, right: Matrix, j: int, whole: int) -> Vector:
    """Return one part of the product of the factors that begin at i and j: a sum over the subset's splits."""
    result = _at(left, i + whole) * _at(right, j)
    part = whole
    while part:
        part = (part - 1) & whole
        result = result + _at(left, i + part) * _at(right, j + (whole ^ part))
    return result
