"""A whole FedAvg experiment as papers' repositories write it: a DataLoader for each client, a copy of the model
to train, and the mean of their state_dicts. It prints the last test accuracy."""
import copy
import json

import torch
from torch.nn import functional
from torch.utils.data import DataLoader, Subset, TensorDataset

import peer
from peer import job
from torch_models import new_model

torch.manual_seed(1)


def dataset_of(features, targets):
    return TensorDataset(torch.as_tensor(features).view(-1, *job.shape), torch.as_tensor(targets).argmax(1))


train_set, test_set = dataset_of(peer.features, peer.targets), dataset_of(*peer.read_images("t10k", 10_000))
shards = torch.randperm(job.rows).chunk(job.nodes)
loaders = [DataLoader(Subset(train_set, rows.tolist()), job.batchSize, shuffle=True) for rows in shards]


def train_client(model, loader):
    optimizer = torch.optim.SGD(model.parameters(), job.learningRate)
    for x, y in loader:
        optimizer.zero_grad()
        functional.cross_entropy(model(x), y).backward()
        optimizer.step()
    return model.state_dict()


@torch.no_grad()
def accuracy_of(model):
    return sum(int((model(x).argmax(1) == y).sum()) for x, y in DataLoader(test_set, 500)) / len(test_set)


model, accuracies = new_model(), []
for done in range(1, job.rounds + 1):
    cohort = torch.randperm(job.nodes)[: job.participants]
    states = [train_client(copy.deepcopy(model), loaders[client]) for client in cohort]
    model.load_state_dict({name: torch.stack([state[name] for state in states]).mean(0) for name in states[0]})
    if done % job.evalEvery == 0:
        accuracies.append(accuracy_of(model))
print(json.dumps({"testAccuracy": accuracies[-1]}))
