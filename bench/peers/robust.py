"""A robust aggregator in NumPy or PyTorch, on updates that lie in one block. Each way is tried, and the fastest is timed."""
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

job = json.loads(sys.argv[1])
library = os.environ["ROBUST_LIBRARY"]
count = job["updates"]
rule, _, amount = job["aggregator"].partition(":")
trimmed = (count - 1) // 2 if rule == "median" else int(amount or 0)
kept = slice(trimmed, count - trimmed)
updates = np.fromfile(job["file"], np.float32).reshape(count, -1)
pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None)
STRIP = 1024
SETTLED = 1e-6

if library == "torch":
    import torch

    updates = torch.from_numpy(updates)


def weiszfeld(distances_from):
    """With `settles` it stops as localsgd does, once the weights no longer move."""
    centre, weights = updates.mean(0), 0
    for _ in range(8):
        before, weights = weights, 1 / distances_from(centre).clip(1e-6, None)
        if job["settles"] and (abs(weights - before) < SETTLED * weights).all():
            break
        centre = (weights / weights.sum()) @ updates
    return centre


def by_products():
    """Two matrix-vector products a step. It loses digits where the centre nears an update."""
    squares = torch.linalg.vector_norm(updates, dim=1) ** 2 if library == "torch" else np.vecdot(updates, updates)
    return weiszfeld(lambda centre: (squares - 2 * (updates @ centre) + centre @ centre).clip(0, None) ** 0.5)


def krum():
    """All but the BLAS product is nothing beside it."""
    products = np.asarray(updates @ updates.T)
    distances = np.sort(products.diagonal()[:, None] + products.diagonal() - 2 * products, axis=1)
    return updates[int(distances[:, 1:count - trimmed - 1].sum(1).argmin())]


def sorted_in_strips():
    """A strip is transposed in cache and sorted by NumPy's vector code, on every core."""
    def of_strip(first):
        strip = updates[:, first:first + STRIP].T.copy()
        strip.sort(axis=1)
        return strip[:, kept].mean(1)

    return np.concatenate(list(pool.map(of_strip, range(0, updates.shape[1], STRIP))))


def without_extremes():
    return (updates.sum(0) - updates.topk(trimmed, 0)[0].sum(0) - updates.topk(trimmed, 0, False)[0].sum(0)) / (count - 2 * trimmed)


# NumPy's and PyTorch's plain sorts are slower than these, and are left out to save minutes.
WAYS = {
    ("numpy", "median"): {"sort, in strips": sorted_in_strips},
    ("torch", "median"): {"topk": lambda: updates.topk(count // 2 + 1, 0)[0][trimmed:].mean(0)},
    ("torch", "trimmed"): {"topk": without_extremes},
    ("numpy", "geomedian"): {"products": by_products},
    ("torch", "geomedian"): {
        "products": by_products,
        "cdist": lambda: weiszfeld(lambda centre: torch.cdist(updates, centre[None], compute_mode="donot_use_mm_for_euclid_dist")[:, 0]),
    },
}
WAYS["numpy", "trimmed"] = WAYS["numpy", "median"]
ways = WAYS.get((library, rule), {"product": krum})


def seconds_of(way):
    start = time.perf_counter()
    way()
    return time.perf_counter() - start


name = min(ways, key=lambda each: seconds_of(ways[each]))
norm = float(np.linalg.norm(np.asarray(ways[name](), np.float64)))
times = [seconds_of(ways[name])]
while sum(times) < job["seconds"]:
    times.append(seconds_of(ways[name]))
print(json.dumps({"rate": len(times) / sum(times), "loss": norm, "way": name}))
