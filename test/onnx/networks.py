"""PyTorch models of unlike kinds, written as users write them. Each entry of NETWORKS is a model and a row's shape."""
import math

import torch
import torchvision
from torch import nn
from torch.nn import functional

CLASSES = 3


def mlp():
    """It ends in a softmax, and flattens its images itself."""
    layers = [nn.Flatten(), nn.Linear(36, 20), nn.ReLU(), nn.Linear(20, 9, bias=False), nn.Tanh()]
    return nn.Sequential(*layers, nn.Linear(9, CLASSES), nn.Softmax(1))


class Tabular(nn.Module):
    """It scales its rows by constants, and ends in the sigmoid of a single output."""

    def __init__(self):
        super().__init__()
        self.register_buffer("centre", torch.linspace(-1, 1, 7))
        self.register_buffer("spread", torch.linspace(1, 2, 7))
        self.body = nn.Sequential(
            nn.Linear(7, 12), nn.BatchNorm1d(12, momentum=0.3), nn.LeakyReLU(0.2),
            nn.Linear(12, 12), nn.LayerNorm(12), nn.GELU(), nn.Linear(12, 10), nn.ELU(), nn.Linear(10, 1),
        )

    def forward(self, x):
        return torch.sigmoid(self.body((x - self.centre) / self.spread)).squeeze(1)


class Tied(nn.Module):
    """One layer is used twice, and its weight once more, transposed. Its own norm and GELU are spelled out."""

    def __init__(self):
        super().__init__()
        self.shared = nn.Linear(8, 8)
        self.gain, self.shift = nn.Parameter(torch.ones(8)), nn.Parameter(torch.zeros(8))
        self.projection = nn.Parameter(torch.zeros(8, CLASSES))
        self.temperature = nn.Parameter(torch.ones(()))

    def forward(self, x):
        x = self.shared(torch.tanh(self.shared(x)))
        mean = x.mean(-1, keepdim=True)
        x = self.gain * (x - mean) / torch.sqrt((x - mean).pow(2).mean(-1, keepdim=True) + 1e-3) + self.shift
        x = 0.5 * x * (1 + torch.erf(x / math.sqrt(2)))
        x = functional.gelu(functional.linear(x, self.shared.weight.t()), approximate="tanh")
        return x @ self.projection / self.temperature


class Signal(nn.Module):
    """A 1-D CNN with a causal convolution, as in a temporal convolutional network."""

    def __init__(self):
        super().__init__()
        self.first = nn.Conv1d(2, 6, 5, stride=2, padding=2)
        self.causal = nn.Conv1d(6, 8, 3, dilation=2)
        self.even = nn.Conv1d(8, 8, 2, padding="same")
        self.act = nn.PReLU(8)
        self.head = nn.Linear(16, CLASSES)

    def forward(self, x):
        x = functional.max_pool1d(torch.relu(self.first(x)), 2)
        x = self.act(self.even(functional.silu(self.causal(functional.pad(x, (4, 0))))))
        x = torch.cat([x[:, :, -1], functional.adaptive_avg_pool1d(x, 1).squeeze(-1)], 1)
        return functional.log_softmax(self.head(x), 1)


class Cnn(nn.Module):
    """It takes flat rows, and reshapes by its batch size."""

    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 4, 3, padding=1), nn.Conv2d(4, 6, 3)
        self.norm1, self.norm2 = nn.GroupNorm(2, 4), nn.InstanceNorm2d(6, affine=True)
        self.fc1, self.fc2 = nn.Linear(6 * 2 * 2, 10), nn.Linear(10, CLASSES)

    def forward(self, x):
        x = functional.max_pool2d(torch.relu(self.norm1(self.conv1(x.view(-1, 1, 11, 11)))), 2, ceil_mode=True)
        x = functional.avg_pool2d(torch.relu(self.norm2(self.conv2(x))), 2)
        return self.fc2(torch.relu(self.fc1(x.view(x.size(0), -1))))


class Ensemble(nn.Module):
    """It ends in a clamped mean of softmaxes, and stops a gradient on the way."""

    def __init__(self):
        super().__init__()
        self.body, self.first, self.second = nn.Linear(5, 6), nn.Linear(12, CLASSES), nn.Linear(12, CLASSES)

    def forward(self, x):
        x = functional.softplus(self.body(x), beta=2)
        x = (x * x.detach().sigmoid()).repeat(1, 2)
        return torch.stack([self.first(x).softmax(1), self.second(x).softmax(1)]).mean(0).clamp(1e-7, 1.0)


def dropping():
    return nn.Sequential(nn.Linear(5, 4), nn.BatchNorm1d(4), nn.Dropout(0.3), nn.Linear(4, CLASSES))


def densenet():
    return torchvision.models.DenseNet(growth_rate=3, block_config=(2, 2), num_init_features=6, bn_size=2, num_classes=CLASSES)


class Separable(nn.Module):
    """Depthwise convolutions, a channel shuffle and a squeeze-and-excitation gate, as in the mobile networks."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 12, 3, 2, 1, bias=False), nn.BatchNorm2d(12), nn.Hardswish())
        self.depthwise = nn.Sequential(nn.Conv2d(6, 6, 3, padding=1, groups=6), nn.ReLU6())
        self.gate = torchvision.ops.SqueezeExcitation(12, 4, scale_activation=nn.Hardsigmoid)
        self.head = nn.Conv2d(12, CLASSES, 1)

    def forward(self, x):
        kept, changed = self.stem(x).chunk(2, dim=1)
        x = torchvision.models.shufflenetv2.channel_shuffle(torch.cat([kept, self.depthwise(changed)], 1), 2)
        return self.head(self.gate(x)).mean((2, 3))


def convnext():
    """Its norms and dense layers act on the last axis of a transposed image."""
    parts = torchvision.models.convnext
    layers = [nn.Conv2d(3, 4, 4, 4), parts.LayerNorm2d(4), parts.CNBlock(4, 1.0, 0.0), parts.CNBlock(4, 1.0, 0.0)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64, CLASSES))


class Attention(nn.Module):
    """Products of two values, a softmax inside, and a regression of two targets."""

    def __init__(self):
        super().__init__()
        self.position = nn.Parameter(torch.zeros(1, 5, 4))
        self.qkv, self.head = nn.Linear(4, 18), nn.Linear(12, 2)

    def forward(self, x):
        rows, steps, _ = x.shape
        q, k, v = self.qkv(x + self.position).view(rows, steps, 3, 2, 3).permute(2, 0, 3, 1, 4).unbind(0)
        mixed = (q @ k.transpose(-2, -1) / math.sqrt(3)).softmax(-1) @ v
        mixed = mixed.transpose(1, 2).reshape(rows, steps, 6)
        return self.head(torch.cat([mixed.amax(1), mixed.sum(1)], -1))


NETWORKS = {
    "mlp": (mlp, (1, 6, 6)),
    "tabular": (Tabular, (7,)),
    "tied": (Tied, (8,)),
    "signal": (Signal, (2, 24)),
    "cnn": (Cnn, (121,)),
    "ensemble": (Ensemble, (5,)),
    "dropping": (dropping, (5,)),
    "densenet": (densenet, (3, 16, 16)),
    "separable": (Separable, (3, 8, 8)),
    "convnext": (convnext, (3, 16, 16)),
    "attention": (Attention, (5, 4)),
    "resnet18": (lambda: torchvision.models.resnet18(num_classes=CLASSES), (3, 32, 32)),
    "mobilenet_v2": (lambda: torchvision.models.mobilenet_v2(num_classes=CLASSES, dropout=0.0), (3, 32, 32)),
}
