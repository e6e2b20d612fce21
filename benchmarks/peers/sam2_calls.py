"""transformers' side of `benchmarks.network`: its answers to single calls, and what a tracked frame costs.

The arguments are a folder that holds asked.npz, and precisions. The results for each go into that folder.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from transformers import Sam2VideoModel

from benchmarks.peers.clocks import clocks
from benchmarks.peers.sam2 import load, pixels, session_from


def answers(model: Sam2VideoModel, given: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The decoder's logits, expected overlaps and presence: for each prompt, then on each tracked frame."""
    found, latest = {}, {}

    def listen(_module: object, _inputs: object, output: tuple[torch.Tensor, ...]) -> None:
        latest.update(logits=output[0][0, 0], ious=output[1][0, 0], presence=output[3][0, 0, 0])

    def keep(case: str) -> None:
        found.update({f"{case}/{name}": value.float().numpy() for name, value in latest.items()})

    def points(case: str) -> tuple[torch.Tensor, torch.Tensor]:
        table = torch.from_numpy(given[case])[None, None]
        return table[..., :2].float(), table[..., 2].int()

    frames = [pixels(model, picture) for picture in given["pictures"]]
    with model.mask_decoder.register_forward_hook(listen):
        for case in ("click", "clicks", "box"):
            places, kinds = points(case)
            model._single_frame_forward(frames[0][None], places, kinds, multimask_output=kinds.numel() == 1)
            keep(case)
        prior = torch.from_numpy(given["prior"])[None, None].to(model.dtype)
        model._single_frame_forward(frames[0][None], *points("click"), input_masks=prior)
        keep("prior")
        session = session_from(model, given["mask"])
        for index, frame in enumerate(frames):
            model(session, frame=frame)
            keep(f"frame {index}")
        last = len(frames) - 1
        places, kinds = points("clicks")
        session.add_point_inputs(0, last, {"point_coords": places, "point_labels": kinds})
        session.obj_with_new_inputs.append(1)
        model(session, frame_idx=last, frame=frames[last])
        keep("correction")
    return found


def seconds(model: Sam2VideoModel, given: Mapping[str, np.ndarray]) -> np.ndarray:
    """The median wall-clock and CPU time of a tracked frame, with as many memories as the port is given."""
    model.num_maskmem = slots = int(given["slots"])
    session, times = session_from(model, given["mask"]), []
    for picture in [*given["pictures"]] * 2:
        frame = pixels(model, picture)
        began = clocks()
        model(session, frame=frame)
        times.append(clocks() - began)
    return np.median(times[slots:], axis=0)


@torch.inference_mode()
def main() -> None:
    folder = Path(sys.argv[1])
    given = dict(np.load(folder / "asked.npz"))
    weights = given["weights"].tolist()
    for name in sys.argv[2:]:
        dtype = getattr(torch, name)
        if "sizes" in given:
            found = {"seconds": [seconds(load(*weights, int(side), dtype), given) for side in given["sizes"]]}
        else:
            found = answers(load(*weights, given["pictures"].shape[1], dtype), given)
        np.savez(folder / f"{name}.npz", **found)


if __name__ == "__main__":
    main()
