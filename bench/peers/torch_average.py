"""A weighted average as one matrix-vector product. The vectors lie in one block, which suits it best."""
import json
import resource
import sys
import time

import torch

job = json.loads(sys.argv[1])
vectors = (torch.arange(job["vectors"]) + 0.5)[:, None].repeat(1, job["length"])
weights = torch.arange(1.0, job["vectors"] + 1)
weights /= weights.sum()
out = torch.mv(vectors.T, weights)
start, calls = time.perf_counter(), 0
while time.perf_counter() - start < job["seconds"]:
    torch.mv(vectors.T, weights, out=out)
    calls += 1
rate = calls * 4 * (vectors.numel() + out.numel()) / (time.perf_counter() - start)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps({"rate": rate, "loss": float(out[-1]), "memory": peak}))
