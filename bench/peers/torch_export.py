"""Writes the job's network to `job.onnx`, as docs/guides/onnx.md says to."""
import contextlib
import sys

import torch

from peer import job
from torch_models import new_model

torch.manual_seed(1)
options = {"optimize": False} if job.dynamo else {"do_constant_folding": False}
with contextlib.redirect_stdout(sys.stderr):
    torch.onnx.export(new_model().eval(), (torch.zeros(2, *job.shape),), job.onnx, dynamo=job.dynamo, **options)
print("{}")
