"""Hand-written numba: plain loops for one output; else a node for each thread, with single-thread sgemm
that also applies the update. Nothing is allocated within a node's steps."""
import os

os.environ["MKL_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from numba import njit, prange, types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic
from llvmlite import binding

from peer import cohort, features, is_served, job, report, shard_rows, starting_weights, targets

# Called by name, so that compiled code can be cached between processes.
binding.add_symbol("peer_sgemm", get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))
sgemm = types.ExternalFunction("peer_sgemm", types.void(*[types.voidptr] * 13))
compiled = njit(fastmath=True, cache=True, error_model="numpy")
parallel = njit(fastmath=True, cache=True, error_model="numpy", parallel=True)
f32 = np.float32


@intrinsic
def address_of(_, value):
    def generate(context, builder, signature, arguments):
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return types.voidptr(value), generate


@compiled
def product(a, flips_a, b, flips_b, alpha, beta, out):
    """out = alpha · a · b + beta · out on row-major arrays, which BLAS sees transposed."""
    inner = a.shape[0] if flips_a else a.shape[1]
    sgemm(
        address_of(np.int8(84 if flips_b else 78)), address_of(np.int8(84 if flips_a else 78)),
        address_of(np.int32(out.shape[1])), address_of(np.int32(out.shape[0])), address_of(np.int32(inner)),
        address_of(f32(alpha)), b.ctypes.data, address_of(np.int32(b.shape[1])),
        a.ctypes.data, address_of(np.int32(a.shape[1])),
        address_of(f32(beta)), out.ctypes.data, address_of(np.int32(out.shape[1])),
    )


@compiled
def draw(state, bound):
    """xorshift64, and a multiply in place of a division."""
    state ^= state << np.uint64(13)
    state ^= state >> np.uint64(7)
    state ^= state << np.uint64(17)
    return state, np.int64((state >> np.uint64(32)) * np.uint64(bound) >> np.uint64(32))


@compiled
def train_one_output(weights, features, targets, first, rows, state, steps, batch, rate, is_logistic, gradient):
    width = features.shape[1]
    factor = f32(rate * (1 if is_logistic else 2) / batch)
    for _ in range(steps):
        gradient[:] = 0
        total = f32(0)
        for _ in range(batch):
            state, row = draw(state, rows)
            row += first
            value = f32(0)
            for k in range(width):
                value += weights[k] * features[row, k]
            value += weights[width]
            error = (f32(1) / (f32(1) + np.exp(-value)) if is_logistic else value) - targets[row, 0]
            for k in range(width):
                gradient[k] += error * features[row, k]
            total += error
        for k in range(width):
            weights[k] -= factor * gradient[k]
        weights[width] -= factor * total
    return state


@compiled
def train_layers(flat, sizes, features, targets, first, rows, state, steps, batch, rate):
    """`flat` holds each layer's weights [inputs, outputs], then its bias."""
    depth = len(sizes) - 1
    weights, biases, at = [], [], 0
    for layer in range(depth):
        end = at + sizes[layer] * sizes[layer + 1]
        weights.append(flat[at:end].reshape(sizes[layer], sizes[layer + 1]))
        at = end + sizes[layer + 1]
        biases.append(flat[end:at])
    values = [np.empty((batch, size), f32) for size in sizes]
    errors = [np.empty((batch, size), f32) for size in sizes]
    picked = np.empty(batch, np.int64)
    factor = f32(-rate / batch)
    for _ in range(steps):
        inputs = values[0]
        for r in range(batch):
            state, row = draw(state, rows)
            picked[r] = first + row
            source, copy = features[first + row], inputs[r]
            for k in range(len(copy)):
                copy[k] = source[k]
        for layer in range(depth):
            sums, bias = values[layer + 1], biases[layer]
            product(values[layer], False, weights[layer], False, 1, 0, sums)
            floor = f32(0) if layer + 1 < depth else f32(-3e38)
            for r in range(batch):
                for o in range(len(bias)):
                    sums[r, o] = max(sums[r, o] + bias[o], floor)
        logits, top = values[depth], errors[depth]
        for r in range(batch):
            largest, total = logits[r, 0], f32(0)
            for o in range(sizes[depth]):
                largest = max(largest, logits[r, o])
            for o in range(sizes[depth]):
                top[r, o] = np.exp(max(logits[r, o] - largest, f32(-40)))
                total += top[r, o]
            for o in range(sizes[depth]):
                top[r, o] = top[r, o] / total - targets[picked[r], o]
        for layer in range(depth - 1, -1, -1):
            own, below, inputs, bias = errors[layer + 1], errors[layer], values[layer], biases[layer]
            if layer > 0:
                product(own, False, weights[layer], True, 1, 0, below)
                for r in range(batch):
                    for k in range(sizes[layer]):
                        below[r, k] = below[r, k] if inputs[r, k] > 0 else f32(0)
            product(inputs, True, own, False, factor, 1, weights[layer])
            for r in range(batch):
                for o in range(len(bias)):
                    bias[o] += factor * own[r, o]
    return state


@compiled
def gossip_rounds(count, local, states, features, targets, rows, steps, batch, rate, is_logistic):
    """On one thread: a round is shorter than a hand-over."""
    gradient = np.empty(features.shape[1], f32)
    state = states[0]
    for _ in range(count):
        for node in range(len(local)):
            state = train_one_output(
                local[node], features, targets, node * rows, rows, state, steps, batch, rate, is_logistic, gradient
            )
        state, first = draw(state, len(local))
        for k in range(local.shape[1]):
            local[first, k] = local[first - 1, k] = f32(0.5) * (local[first, k] + local[first - 1, k])
    states[0] = state


@parallel
def rounds(count, local, spare, states, sizes, features, targets, nodes, rows, steps, batch, rate, is_logistic, is_served):
    """`spare` holds the model: in its first row under a server, else one for each node."""
    cohort, size = local.shape
    drawn = np.arange(nodes)
    for _ in range(count):
        if cohort < nodes:
            np.random.shuffle(drawn)
        for place in prange(cohort):
            own, first = local[place], drawn[place] * rows
            source = spare[0 if is_served else np.int64(place)]
            for k in range(size):
                own[k] = source[k]
            if sizes[-1] == 1:
                gradient = np.empty(sizes[0], f32)
                states[place] = train_one_output(
                    own, features, targets, first, rows, states[place], steps, batch, rate, is_logistic, gradient
                )
            else:
                states[place] = train_layers(own, sizes, features, targets, first, rows, states[place], steps, batch, rate)
        if is_served:
            for piece in prange((size + 4095) // 4096):
                mean = spare[0, piece * 4096 : piece * 4096 + 4096]
                for k in range(len(mean)):
                    mean[k] = 0
                for node in range(cohort):
                    part = local[node, piece * 4096 : piece * 4096 + 4096]
                    for k in range(len(mean)):
                        mean[k] += part[k] * f32(1 / cohort)
        else:
            for place in prange(cohort):
                node = np.int64(place)
                left, middle, right, mixed = local[node - 1], local[node], local[(node + 1) % cohort], spare[node]
                for k in range(size):
                    mixed[k] = (left[k] + middle[k] + right[k]) * f32(1 / 3)


start = starting_weights()
flat = np.concatenate([tensor.ravel() for tensor in start])
model = np.tile(flat, (1 if is_served else cohort, 1))
local = np.empty((cohort, len(flat)), f32)
states = np.random.default_rng(1).integers(1, 2**63, cohort, np.uint64)
sizes = np.array([features.shape[1], *job.layers])
settings = (shard_rows, job.steps, job.batchSize, job.learningRate, job.loss == "logistic")


def run_rounds(count):
    if job.protocol == "gossip":
        gossip_rounds(count, model, states, features, targets, *settings)
    else:
        rounds(count, local, model, states, sizes, features, targets, job.nodes, *settings, is_served)


def read_tensors():
    parts = np.split(model, np.cumsum([tensor.size for tensor in start])[:-1], axis=1)
    shaped = [part.reshape(-1, *tensor.shape) for part, tensor in zip(parts, start)]
    return [tensor[0] for tensor in shaped] if is_served else shaped


report(run_rounds, read_tensors)
