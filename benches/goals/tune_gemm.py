"""The work of tuning.rs in Kernel Tuner. It prints the settings tried, and the best one as JSON.

Its arguments are PLATFORM:DEVICE, the config, the kernel's file, and the seconds and the seed of a
search. With no seconds it tries every setting.
"""

import json
import sys
import tomllib
from pathlib import Path

import numpy as np
from kernel_tuner import tune_kernel


def main() -> None:
    platform, device = map(int, sys.argv[1].split(":"))
    config = tomllib.loads(sys.argv[2])
    source = Path(sys.argv[3]).read_text()
    seconds, seed = int(sys.argv[4]), int(sys.argv[5])
    params = config["sweep"][0]["params"]
    side = params.pop("N")
    kernel = config["kernel"]["gemm"]
    conditions = kernel["where"]
    for name, value in kernel["define"].items():
        conditions = [text.replace(name, f"({value})") for text in conditions]

    a, b = np.random.default_rng(seed).random((2, side, side), dtype=np.float32)
    cells, _ = tune_kernel(
        "gemm",
        source,
        (side, side),
        [a, b, np.zeros_like(a)],
        params,
        block_size_names=["GROUP_X", "GROUP_Y"],
        grid_div_x=["GROUP_X", "TILE_X", "WIDTH_X"],
        grid_div_y=["GROUP_Y", "TILE_Y", "WIDTH_Y"],
        restrictions=conditions,
        compiler_options=[f"-DN={side}"],
        answer=[None, None, a.T @ b],
        atol=1e-5 * side,
        iterations=7,
        lang="OpenCL",
        platform=platform,
        device=device,
        strategy="genetic_algorithm" if seconds else "brute_force",
        strategy_options={"time_limit": seconds, "max_fevals": 10**5} if seconds else {},
        quiet=True,
    )
    best = min((cell for cell in cells if isinstance(cell.get("time"), float)), key=lambda cell: cell["time"])
    print(json.dumps([len(cells), {name: best[name] for name in params}]))


main()
