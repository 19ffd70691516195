"""PyTorch as simulators use it: one node after another, with autograd and torch.optim."""
import torch
from torch.nn import functional

import peer
from peer import cohort, is_served, job, report, shard_rows, starting_weights

torch.set_flush_denormal(True)
torch.manual_seed(1)
features, targets = map(torch.as_tensor, (peer.features, peer.targets))
if job.loss == "softmax":
    targets = targets.argmax(1)
loss_of = {
    "squared": functional.mse_loss,
    "logistic": functional.binary_cross_entropy_with_logits,
    "softmax": functional.cross_entropy,
}[job.loss]

start = [torch.tensor(tensor) for tensor in starting_weights()]
# The nodes' parameters are views of these, so that averaging is one operation for each tensor.
stacked = [tensor.repeat(cohort, 1, 1) for tensor in start]
model = start if is_served else stacked
nodes = [[tensor[place].detach().requires_grad_() for tensor in stacked] for place in range(cohort)]
optimizers = [torch.optim.SGD(tensors, job.learningRate) for tensors in nodes]


def train(node, tensors, optimizer):
    for rows in torch.randint(node * shard_rows, (node + 1) * shard_rows, (job.steps, job.batchSize)):
        values = features.index_select(0, rows)
        for at in range(0, len(tensors), 2):
            values = torch.addmm(tensors[at + 1], values.relu() if at else values, tensors[at])
        optimizer.zero_grad()
        loss_of(values, targets.index_select(0, rows)).backward()
        optimizer.step()


def run_rounds(count):
    for _ in range(count):
        if is_served:
            for own, shared in zip(stacked, model):
                own.copy_(shared)
        drawn = torch.randperm(job.nodes)[:cohort].tolist() if is_served else range(job.nodes)
        for node, tensors, optimizer in zip(drawn, nodes, optimizers):
            train(node, tensors, optimizer)
        first = int(torch.randint(job.nodes, ()))
        for own, shared in zip(stacked, model):
            if is_served:
                torch.mean(own, 0, out=shared)
            elif job.protocol == "mesh":
                own.copy_((own.roll(1, 0) + own + own.roll(-1, 0)) / 3)
            else:
                own[first - 1] = own[first].lerp_(own[first - 1], 0.5)


report(run_rounds, lambda: [tensor.numpy() for tensor in model])
