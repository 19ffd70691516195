"""Exports the models of networks.py, and runs FedAvg on them in plain PyTorch, in double precision.

`export CASES` and `load CASES` take a JSON list of cases, work in each one's folder, and print a JSON list.
"""
import contextlib
import copy
import json
import logging
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from networks import CLASSES, NETWORKS
from safetensors.torch import load_file, save_file
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

TEST_ROWS = 6


def floats_of(model):
    return {name: tensor for name, tensor in model.state_dict().items() if tensor.is_floating_point()}


def norms_of(model):
    return [module for module in model.modules() if isinstance(module, (torch.nn.BatchNorm1d, torch.nn.BatchNorm2d))]


def network_of(case):
    """It starts as PyTorch starts it, or with no two tensors alike, so that any swap shows."""
    torch.manual_seed(case.seed)
    model, random = NETWORKS[case.network][0](), np.random.RandomState(case.seed)
    for tensor in [] if case.isFresh else floats_of(model).values():
        if tensor.dim() < 2:
            tensor += torch.tensor(random.uniform(-0.2, 0.2, tensor.shape)).float()
        elif not tensor.any():
            tensor += torch.tensor(random.uniform(-0.5, 0.5, tensor.shape)).float()
    # Without the statistics of real rows, a deep network gives every row the same answer.
    if case.isLarge:
        torch.optim.swa_utils.update_bn([torch.tensor(random.normal(size=(64, *NETWORKS[case.network][1]))).float()], model)
    return model


def move_off_kinks(model, random):
    """Has the norms keep their outputs well within a ReLU's slope, but for the first, which keeps a few channels as they are.

    A large network has so many ReLUs that some always lie at their kink. From its usual start, two rounds of
    MobileNetV2 in PyTorch's own float32 end a quarter or more away from its float64.
    """
    for index, norm in enumerate(norms_of(model)):
        norm.weight.data /= 1.5 if index else 1
        norm.bias.data += 3 if index else torch.tensor(random.choice([-30, -30, -30, 0], norm.num_features))


class KinkWatch(TorchDispatchMode):
    """Notes how near training comes to a point where a gradient jumps, relative to the values around it."""
    margin = 1.0

    def __torch_dispatch__(self, func, _types, args=(), kwargs=None):
        name, gaps = func.__name__.split(".")[0].strip("_"), None
        if name in ("relu", "leaky_relu", "prelu_kernel", "hardtanh"):
            gaps = torch.minimum(args[0].abs(), (args[0] - 6).abs()) if name == "hardtanh" else args[0].abs()
        elif name == "max_pool2d_with_indices":
            values, kernel, stride, padding = (*args, 0)[:4]
            windows = functional.unfold(values.flatten(0, 1)[:, None], kernel, padding=padding, stride=stride or kernel)
            gaps = -windows.topk(2, 1).values.diff(dim=1)
        if gaps is not None:
            self.margin = min(self.margin, float(gaps[gaps > 0].min() / args[0][args[0] > 0].median()))
        return func(*args, **kwargs or {})


def export(model, rows, path, how):
    options = {"opset_version": how["opset"]} if "opset" in how else {}
    is_free, keeps_all = how["batch"] == "free", not how.get("isDefault")
    if how["dynamo"]:
        options |= {"optimize": False} if keeps_all else {}
        options |= {"dynamic_shapes": ({0: torch.export.Dim("batch")},)} if is_free else {}
    else:
        mode = getattr(torch.onnx.TrainingMode, how.get("mode", "PRESERVE"))
        options |= {"training": mode, "do_constant_folding": False} if keeps_all else {}
        options |= {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}} if is_free else {}
    example = rows[: 2 if is_free else how["batch"]]
    model.train(how.get("keepsDropout", False))
    for norm in norms_of(model):
        norm.eval()
    # In the mode TRAINING, the export moves the module's running statistics, and writes those.
    torch.onnx.export(model, (example,), path, dynamo=how["dynamo"], verbose=False, **options)


def answers_of(case, outputs):
    """What `predict` gives: probabilities, or a regression's values."""
    if case.ends == "sigmoid":
        return torch.stack([1 - outputs, outputs], 1)
    return outputs.softmax(1) if case.ends in ("logits", "logSoftmax") else outputs


def loss_of(case, outputs, y):
    if case.ends == "values":
        return (outputs - y).square().sum(1).mean()
    return functional.nll_loss(answers_of(case, outputs).log(), y)


def fedavg_round(case, model, x, y):
    total = {name: torch.zeros_like(tensor) for name, tensor in floats_of(model).items()}
    for node in range(case.nodes):
        local = copy.deepcopy(model).train()
        optimizer = torch.optim.SGD(
            local.parameters(), case.local["learningRate"],
            momentum=case.local.get("momentum", 0), weight_decay=case.local.get("weightDecay", 0),
        )
        rows, targets = x[node::case.nodes], y[node::case.nodes]
        for _ in range(case.local["steps"]):
            optimizer.zero_grad()
            loss_of(case, local(rows), targets).backward()
            optimizer.step()
        for name, tensor in floats_of(local).items():
            total[name] += len(rows) / len(x) * tensor
    model.load_state_dict(total, strict=False)


def answers_on(case, model, rows):
    with torch.no_grad():
        return answers_of(case, model.eval()(rows)).tolist()


def prepare(case):
    folder, random, model = Path(case.folder), np.random.RandomState(case.seed), network_of(case)
    count, at = case.rows + TEST_ROWS, case.rows
    x = random.normal(size=(count, *NETWORKS[case.network][1])).astype(np.float32)
    classes = 2 if case.ends == "sigmoid" else CLASSES
    y = random.normal(size=(count, 2)).astype(np.float32) if case.ends == "values" else np.arange(count) % classes
    np.savez(folder / "rows.npz", x_train=x[:at], y_train=y[:at], x_test=x[at:], y_test=y[at:])
    for index, how in enumerate(case.exports):
        export(model, torch.tensor(x), folder / f"{index}.onnx", how)

    rows, targets = torch.tensor(x).double(), torch.tensor(y)
    before = answers_on(case, copy.deepcopy(model).double(), rows[at:])
    if case.isLarge:
        move_off_kinks(model, random)
    save_file(floats_of(model), folder / "start.safetensors")
    start = copy.deepcopy(floats_of(model.double()))
    with KinkWatch() as watch:
        for _ in range(case.rounds):
            fedavg_round(case, model, rows[:at], targets[:at])
    save_file({name: (each - start[name]).float() for name, each in floats_of(model).items()}, folder / "change.safetensors")
    return {
        "parameters": sum(tensor.numel() for tensor in model.parameters()),
        "testRows": x[at:].reshape(TEST_ROWS, -1).tolist(),
        "margin": watch.margin,
        "before": before,
        "after": answers_on(case, model, rows[at:]),
    }


def load(case):
    folder, model = Path(case.folder), network_of(case)
    rows, answers = torch.tensor(np.load(folder / "rows.npz")["x_test"]), []
    for path in case.models:
        model.load_state_dict(load_file(path))
        answers.append(answers_on(case, model, rows))
    return answers


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    action = {"export": prepare, "load": load}[sys.argv[1]]
    with contextlib.redirect_stdout(sys.stderr):
        results = [action(SimpleNamespace(**case)) for case in json.loads(sys.argv[2])]
    print(json.dumps(results))
