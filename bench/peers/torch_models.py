"""The job's model as a PyTorch module."""
from torch import nn

import peer
from peer import job


def dense_layers(widths):
    layers = [nn.Flatten()]
    for inputs, outputs in zip(widths, widths[1:]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(True)]
    return layers[:-1]


def plain_network(channels, padding, widths):
    """Pooling before the ReLU gives the same values for less work."""
    layers = []
    for inputs, outputs in zip([1, *channels], channels):
        layers += [nn.Conv2d(inputs, outputs, 5, padding=padding), nn.MaxPool2d(2), nn.ReLU(True)]
    return nn.Sequential(*layers, *dense_layers(widths))


def conv_and_norm(inputs, outputs, kernel, stride=1):
    norm = nn.BatchNorm2d(outputs) if job.norm == "batch" else nn.GroupNorm(2, outputs)
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), norm)


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            conv_and_norm(inputs, outputs, 3, stride), nn.ReLU(True), conv_and_norm(outputs, outputs, 3)
        )
        self.shortcut = conv_and_norm(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return self.body(x).add_(self.shortcut(x)).relu_()


def resnet20():
    widths = 3 * [16] + 3 * [32] + 3 * [64]
    blocks = map(Block, [16, *widths], widths)
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)]
    return nn.Sequential(conv_and_norm(3, 16, 3), nn.ReLU(True), *blocks, *head)


def from_torchvision(name, **options):
    import torchvision

    return getattr(torchvision.models, name)(num_classes=10, **options)


NETWORKS = {
    None: lambda: nn.Sequential(*dense_layers([peer.features.shape[1], *job.layers])),
    "lenet": lambda: plain_network([6, 16], 0, [256, 120, 84, 10]),
    "cnn": lambda: plain_network([32, 64], 2, [3136, 512, 10]),
    "resnet20": resnet20,
    "resnet18": lambda: from_torchvision("resnet18"),
    "mobilenet_v2": lambda: from_torchvision("mobilenet_v2", dropout=0),
}


def new_model():
    """It starts as ours does: a single layer at zero, and any other from Glorot's uniform draws."""
    model = NETWORKS[job.network]()
    layers = [module for module in model.modules() if isinstance(module, (nn.Conv2d, nn.Linear))]
    for layer in layers:
        (nn.init.xavier_uniform_ if len(layers) > 1 else nn.init.zeros_)(layer.weight)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
    return model
