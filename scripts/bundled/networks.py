"""The networks of a bundled model's stages in PyTorch, which are trained whole."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from haarvest._refiner.network import Layer, Network
from haarvest._refiner.trunks import bundled_trunks

OUTPUTS = 16  # The extension works in whole vectors. Only four edge offsets and a logit are used.
UNIT = 256  # The extension's activations are whole numbers of this fraction.


class Convolution(nn.Module):
    """One layer with its batch normalisation. `source` and `skip` count layers back from this one."""

    def __init__(self, convolution: nn.Conv2d, has_relu: bool = True, source: int = 1, skip: int = 0) -> None:
        super().__init__()
        self.convolution, self.norm = convolution, nn.BatchNorm2d(convolution.out_channels)
        self.has_relu, self.source, self.skip = has_relu, source, skip

    def quantised(self) -> Layer:
        fused = fuse_conv_bn_eval(self.convolution.eval(), self.norm.eval())
        weights = fused.weight.permute(2, 3, 1, 0)
        if weights.shape[2] == 3:  # The extension gives the planes a fourth channel of zeros.
            weights = nn.functional.pad(weights, (0, 0, 0, 1))
        return Layer.quantised(
            weights.numpy(force=True),
            fused.bias.numpy(force=True),
            stride=fused.stride[0],
            padding=fused.padding[0],
            is_depthwise=fused.groups > 1,
            has_relu=self.has_relu,
            source=self.source,
            skip=self.skip,
        )


class Trunk(nn.Module):
    """Its outputs are the maps of the layers that no later layer reads."""

    def __init__(self, layers: Sequence[Convolution]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        read = {number - back for number, one in enumerate(layers, 1) for back in (one.source, one.skip) if back}
        self._outputs = [number for number in range(1, len(layers) + 1) if number not in read]
        self.channels = sum(layers[number - 1].convolution.out_channels for number in self._outputs)

    def forward(self, planes: Tensor) -> list[Tensor]:
        maps = [planes]
        for layer in self.layers:
            sums = layer.norm(layer.convolution(maps[-layer.source]))
            activations = sums.relu_() if layer.has_relu else sums
            maps.append(activations + maps[-layer.skip] if layer.skip else activations)
        return [maps[number] for number in self._outputs]

    def quantised(self) -> Network:
        return [layer.quantised() for layer in self.layers]


def plain_trunk(inputs: int, shapes: Sequence[tuple[int, int, int]], padding: int = 0) -> Trunk:
    """Build a new trunk. Each layer has a kernel's side, a stride and a number of outputs."""
    layers = []
    for kernel, stride, outputs in shapes:
        layers.append(Convolution(nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)))
        inputs = outputs
    return Trunk(layers)


@torch.no_grad()
def large_trunk(sample: Tensor) -> Trunk:
    """Return the bundled large trunk, with normalisations that change nothing on patches like the sample."""
    layers = []
    for one in bundled_trunks()["large"]:
        weights = torch.tensor(one.whole_weights / 2**one.weight_bits).float().permute(3, 2, 0, 1)
        weights, groups = weights[:, :3] if weights.shape[1] == 4 else weights, len(weights) if one.is_depthwise else 1
        shape = weights.shape[1] * groups, len(weights), weights.shape[2]
        convolution = nn.Conv2d(*shape, one.stride, one.padding, groups=groups, bias=False)
        convolution.weight.copy_(weights)
        layers.append(Convolution(convolution, one.has_relu, one.source, one.skip))
        layers[-1].norm.bias.copy_(torch.tensor(one.biases / (UNIT * 2**one.weight_bits)))

    def absorb(norm: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
        norm.weight.copy_((inputs[0].var((0, 2, 3)) + norm.eps).sqrt())
        norm.bias.add_(inputs[0].mean((0, 2, 3)))

    trunk, hooks = Trunk(layers), [layer.norm.register_forward_pre_hook(absorb) for layer in layers]
    trunk(sample)
    for hook in hooks:
        hook.remove()
    return trunk


class StageNetwork(nn.Module):
    """A trunk, a hidden layer on all its outputs, and the layer that gives the offsets and the logit."""

    def __init__(self, trunk: Trunk, hidden: int, sample: Tensor) -> None:
        super().__init__()
        self.trunk = trunk
        self.hidden = Convolution(nn.Conv2d(self._features(sample).shape[1], hidden, 1, bias=False))
        self.last = nn.Conv2d(hidden, OUTPUTS, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, patches: Tensor) -> Tensor:
        return self.last(self.hidden.norm(self.hidden.convolution(self._features(patches))).relu_()).flatten(1)

    def quantised(self) -> list[Network]:
        weights, biases = self.last.weight.permute(2, 3, 1, 0).numpy(force=True), self.last.bias.numpy(force=True)
        networks = [self.trunk.quantised(), [self.hidden.quantised(), Layer.quantised(weights, biases, has_relu=False)]]
        self.train()
        return networks

    def _features(self, patches: Tensor) -> Tensor:
        """Join the maps in the extension's order: by map, row, column and channel."""
        return torch.cat([one.permute(0, 2, 3, 1).flatten(1) for one in self.trunk(patches)], 1)[..., None, None]
