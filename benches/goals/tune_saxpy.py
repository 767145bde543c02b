"""The sweep of sweep.rs in Kernel Tuner, with a line printed for each cell.

Its arguments are PLATFORM:DEVICE and the kernel's source.
"""

import sys

import numpy as np
from kernel_tuner import tune_kernel


def tune(source: str, count: int, platform: int, device: int) -> None:
    x, y = np.random.default_rng(count).random((2, count), dtype=np.float32)
    a = np.float32(0.75)
    cells, _ = tune_kernel(
        "plain",
        source,
        count,
        [y, x, a, np.int32(count)],
        {"block_size_x": [16, 32, 64, 128, 256]},
        answer=[y + a * x, None, None, None],
        iterations=7,
        lang="OpenCL",
        platform=platform,
        device=device,
        quiet=True,
    )
    for cell in cells:
        print(count, cell["block_size_x"], float(cell["time"]))


def main() -> None:
    platform, device = map(int, sys.argv[1].split(":"))
    for power in range(16, 27):
        tune(sys.argv[2], 2**power // 4, platform, device)


main()
