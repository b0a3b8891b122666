"""The compiled loops behind stationary kernels.

Points are the *columns* of C-contiguous (d, n) arrays, already divided by their length scales.
A profile (a, b, c, e) stands for k(r) = (1 + a r + b r²) exp(-c r - e r²), so that one loop
without branches serves every named kernel. With ``triangle``, only ``out[i, k]`` for k ≥ i is
meaningful, which LAPACK reads as the lower triangle of ``out.T``.
"""

import numpy as np

from skdoe.utils.jit import compiled, compiled_in_order
from skdoe.utils.typing import Array

Profile = tuple[float, float, float, float]

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves a biased exponent in the low bits


@compiled_in_order
def decay(x: float) -> float:
    """Return exp(-x) for x ≥ 0 to 2 ulp. Unlike the C library's, it vectorises."""
    x = min(x, 200.0)  # smaller results only breed slow subnormal numbers
    shifted = _ROUNDER - x * 1.4426950408889634
    power = shifted - _ROUNDER
    r = (-x - power * _LN2_HIGH) - power * _LN2_LOW  # |r| ≤ ln(2) / 2
    s = r * r
    odd = 1 / 6 + s * (
        1 / 120 + s * (1 / 5040 + s * (1 / 362880 + s * (1 / 39916800 + s * (1 / 6227020800))))
    )
    even = 0.5 + s * (
        1 / 24 + s * (1 / 720 + s * (1 / 40320 + s * (1 / 3628800 + s * (1 / 479001600))))
    )
    scale = np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)
    return (1 + (r + s * (even + r * odd))) * scale


@compiled_in_order
def _first(i: int, n: int, triangle: bool) -> int:
    """Start a row early enough that its length is a whole number of vectors."""
    return max(n - (n - i + 15) // 16 * 16, 0) if triangle else 0


@compiled
def radial(A: Array, B: Array, profile: Profile, triangle: bool, out: Array, slope: Array) -> None:
    """Fill ``out`` with k(|A_i - B_k|) and, unless it is empty, ``slope`` with dk / d(r²)."""
    a, b, c, e = profile
    for i in range(A.shape[1]):
        first = _first(i, B.shape[1], triangle)
        row = out[i, first:]
        for k in range(len(row)):
            row[k] = 0.0
        for j in range(len(A)):
            here, others = A[j, i], B[j, first:]
            for k in range(len(row)):
                row[k] += (here - others[k]) * (here - others[k])
        if slope.size == 0:
            for k in range(len(row)):
                r = np.sqrt(row[k])
                row[k] = (1 + r * (a + b * r)) * decay(r * (c + e * r))
        else:
            slopes = slope[i, first:]
            for k in range(len(row)):
                r = np.sqrt(row[k])
                polynomial, tail = 1 + r * (a + b * r), decay(r * (c + e * r))
                row[k] = polynomial * tail
                cusp = (a - c) / max(r, 1e-6)  # only the exponential kernel has one
                slopes[k] = 0.5 * tail * (cusp + 2 * b - c * (a + b * r) - 2 * e * polynomial)
            slope[i, i] = 0.0


@compiled
def radial_derivatives(
    Z: Array, moves: Array, slope: Array, P: Array, alpha: Array
) -> tuple[Array, Array]:
    """Return tr(P dK) and dK α, of shapes (p,) and (p, n), with no n × n × p array.

    As the feature z = Z[a] moves along u = moves[a], dK = 2 ``slope`` ∘ Δz ∘ Δu.
    """
    p, n = Z.shape
    traces, images, work = np.zeros(p), np.zeros((p, n)), np.zeros((2, n))
    for i in range(n):
        first = _first(i, n, True)
        slopes, weights, alphas = work[0, : n - first], work[1, : n - first], alpha[first:]
        for k in range(len(slopes)):
            slopes[k] = 2 * slope[i, first + k] if first + k > i else 0.0
            weights[k] = 2 * P[i, first + k] if first + k > i else 0.0
        for a in range(p):
            z, u, image = Z[a, first:], moves[a, first:], images[a, first:]
            z_here, u_here, alpha_here, trace, own = Z[a, i], moves[a, i], alpha[i], 0.0, 0.0
            for k in range(len(slopes)):
                change = slopes[k] * (z_here - z[k]) * (u_here - u[k])
                trace += change * weights[k]
                own += change * alphas[k]
                image[k] += change * alpha_here
            traces[a] += trace
            images[a, i] += own
    return traces, images


@compiled
def product(
    A: Array, B: Array, profile: Profile, shares: Array, triangle: bool, out: Array
) -> None:
    """Fill ``out`` with the product over inputs of 1 - w + w k(|A_i - B_k|), for ``shares`` w."""
    a, b, c, e = profile
    for i in range(A.shape[1]):
        first = _first(i, B.shape[1], triangle)
        row = out[i, first:]
        for k in range(len(row)):
            row[k] = 1.0
        for j in range(len(A)):
            here, others, w = A[j, i], B[j, first:], shares[j]
            for k in range(len(row)):
                r = abs(here - others[k])
                row[k] *= (1 - w) + w * (1 + r * (a + b * r)) * decay(r * (c + e * r))


@compiled
def product_derivatives(
    Z: Array, bend: Array, profile: Profile, shares: Array, K: Array, P: Array, alpha: Array
) -> tuple[Array, Array]:
    """Return tr(P dK) and dK α for the product kernel, with no n × n × d array.

    Each input has three dK: as Z scales, as Z moves along ``bend``, and as its share grows.
    ``K`` and ``P`` are triangles. The results have shapes (3, d) and (3, d, n).
    """
    a, b, c, e = profile
    d, n = Z.shape
    traces, images = np.zeros((3, d)), np.zeros((3, d, n))
    work = np.zeros((5, n))
    for i in range(n):
        first = _first(i, n, True)
        length = n - first
        row, weights, alphas = work[0, :length], work[1, :length], alpha[first:]
        scaling, bending, sharing = work[2, :length], work[3, :length], work[4, :length]
        for k in range(length):
            row[k] = K[i, first + k] if first + k > i else 0.0
            weights[k] = 2 * P[i, first + k] if first + k > i else 0.0
        for j in range(d):
            here, others, w = Z[j, i], Z[j, first:], shares[j]
            bend_here, bends = bend[j, i], bend[j, first:]
            for k in range(length):
                gap = here - others[k]
                r = abs(gap)
                polynomial, tail = 1 + r * (a + b * r), decay(r * (c + e * r))
                rest = row[k] / ((1 - w) + w * polynomial * tail)
                rate = rest * w * tail * (a + 2 * b * r - (c + 2 * e * r) * polynomial)
                scaling[k] = rate * r
                bending[k] = (rate if gap > 0 else -rate) * (bend_here - bends[k])
                sharing[k] = rest * (polynomial * tail - 1)
            for kind in range(3):
                change, image = work[2 + kind, :length], images[kind, j, first:]
                trace, own, alpha_here = 0.0, 0.0, alpha[i]
                for k in range(length):
                    trace += change[k] * weights[k]
                    own += change[k] * alphas[k]
                    image[k] += change[k] * alpha_here
                traces[kind, j] += trace
                images[kind, j, i] += own
    return traces, images
