"""A 3D U-Net that is designed for CPU inference: a strided stem, and 2D convolutions only.

A volume's slices are stacked into one tall image, in which a step in depth is a step of one slice's
height. ONNX Runtime fuses each convolution with its batch norm, residual sum and ReLU, and keeps a
whole level in its blocked memory layout.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from growth_assessment.training.device import create_autocast

_STATISTICS_MOMENTUM = 0.02  # Small batches need a long average.


def _create_convolution(inputs: int, outputs: int, kernel: Any = 1, **options: Any) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, bias=False, **options)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=_STATISTICS_MOMENTUM))


class _ResidualBlock(nn.Module):
    """A 3x3 convolution within the slices, then one of length 3 across them.

    The slices have no padding between them, so the last row of one is adjacent to the first row of
    the next.
    """

    def __init__(self, channels: int, height: int) -> None:
        super().__init__()
        self.within = _create_convolution(channels, channels, 3, padding=1)
        self.across = _create_convolution(
            channels, channels, (3, 1), dilation=(height, 1), padding=(height, 0)
        )

    def forward(self, image: Tensor) -> Tensor:
        return torch.relu(self.across(self.within(image).relu()) + image)


def _fold_voxels(image: Tensor, height: int) -> Tensor:
    """Move each 2x2x2 block of voxels into channels. `height` is that of an input slice.

    The copy is made in the channels-last layout, which halves the time of a training step on a CPU.
    """
    _, channels, rows, width = image.shape
    blocks = image.movedim(1, -1).reshape(-1, 2, height // 2, 2, width // 2, 2 * channels)
    folded = blocks.permute(0, 2, 4, 1, 3, 5).reshape(-1, rows // 4, width // 2, 8 * channels)
    return folded.movedim(-1, 1)


def _unfold_voxels(image: Tensor, height: int) -> Tensor:
    """Invert `_fold_voxels`. `height` is that of an input slice."""
    _, channels, rows, width = image.shape
    blocks = image.movedim(1, -1).reshape(-1, height, width, 2, 2, channels // 4)
    unfolded = blocks.permute(0, 3, 1, 4, 2, 5).reshape(-1, 4 * rows, 2 * width, channels // 8)
    return unfolded.movedim(-1, 1)


class StridedUNet(nn.Module):
    """Maps volumes whose slices have `height` rows to `outputs` channels at the same resolution.

    `channel_counts` and the encoder's `block_counts` are for 1/2, 1/4 and 1/8 of that resolution.

    Attributes:
        statistics_step_count: The number of training steps after which the batch norms freeze their
            statistics. Those of a small batch differ from the running ones that inference uses.
    """

    def __init__(
        self,
        inputs: int,
        height: int,
        channel_counts: Sequence[int],
        block_counts: Sequence[int],
        head_channels: int,
        outputs: int,
    ) -> None:
        super().__init__()
        self.statistics_step_count = 0
        self._heights = [height // 2**level for level in range(len(channel_counts) + 1)]
        levels = list(zip(channel_counts, self._heights[1:], strict=True))
        self.down = nn.ModuleList(
            _create_convolution(8 * fine, coarse)
            for fine, coarse in pairwise((inputs, *channel_counts))
        )
        self.encoder = nn.ModuleList(
            nn.Sequential(*(_ResidualBlock(*level) for _ in range(block_count)))
            for level, block_count in zip(levels, block_counts, strict=True)
        )
        self.up = nn.ModuleList(
            _create_convolution(coarse, 8 * fine)
            for fine, coarse in pairwise((head_channels, *channel_counts))
        )
        self.decoder = nn.ModuleList(_ResidualBlock(*level) for level in levels[:-1])
        self.head = nn.Conv2d(head_channels, outputs, 1)

    def _freeze_statistics(self) -> None:
        """Put the batch norms in evaluation mode after `statistics_step_count` steps."""
        norms: list[Any] = [layer for layer in self.modules() if isinstance(layer, nn.BatchNorm2d)]
        if norms[0].num_batches_tracked >= self.statistics_step_count:
            for norm in norms:
                norm.eval()

    def forward(self, volumes: Tensor) -> Tensor:
        """Return the logits of `volumes` [batch, channel, k, j, i]."""
        if self.training:
            self._freeze_statistics()
        with create_autocast(volumes.device):
            image = volumes.flatten(2, 3)
            skips = []
            for down, blocks, height in zip(self.down, self.encoder, self._heights, strict=False):
                image = blocks(down(_fold_voxels(image, height)).relu())
                skips.append(image)
            for level in reversed(range(len(self.decoder))):
                upsampled = _unfold_voxels(self.up[level + 1](image), self._heights[level + 2])
                image = self.decoder[level](skips[level] + upsampled)
            logits: Tensor = self.head(_unfold_voxels(self.up[0](image).relu(), self._heights[1]))
        return logits.view(len(volumes), -1, *volumes.shape[2:]).float()
