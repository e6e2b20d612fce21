"""The trackers that the benchmark can run, and running one in a process of its own."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.datasets import TrueClip
from napari_fgbg.methods import QUALITIES, settings_for
from napari_fgbg.weights import REPOSITORY, REVISION

ROOT = Path(__file__).parents[1]
SAM2_SIZES = {"sam2-1024": 1024, "sam2-512": 512}
EARLIER = ("earlier", "earlier-float32")
"""Another checkout of this project: as it runs on this CPU, and as it runs on one without bfloat16."""
PATCHES = {
    EARLIER[1]: "import core_jax.shape.precision as p; p._cpu_flags = list",
    "xla": "import core_jax.shape.network as n; n.native_precision = lambda: 'float32'",
}
"""What hides bfloat16 from release 0.1.0, and what has JAX itself run today's network."""
PEERS = ("csrt", "grabcut", "xla", *SAM2_SIZES, *EARLIER)
MEMORY_POLL_SECONDS = 0.1


class Entrant(NamedTuple):
    """A module to run under an interpreter in the folder `root`, and the options of its job."""

    name: str
    python: str
    module: str
    options: dict[str, Any]
    root: Path = ROOT

    @property
    def sampled(self) -> bool:
        """Whether it tracks only enough to show its speed."""
        return bool(self.options.get("limit"))

    def takes(self, clip: TrueClip) -> bool:
        """CSRT gives only boxes, and the other peers start only from masks."""
        return self.module == "benchmarks.product" or (self.name == "csrt") != bool(clip.masks)

    def run(self, clips: Sequence[TrueClip], folder: Path) -> int:
        """Leave each clip's masks and report in a folder. Returns the peak resident memory, in bytes."""
        folder.mkdir(parents=True)
        job = {"clips": [str(clip.folder.resolve()) for clip in clips], "options": self.options}
        (folder / "job").write_text(json.dumps(job), encoding="utf-8")
        start = launcher(self.module, self.name)
        command = [self.python, *start, str(folder.resolve() / "job")]
        peak = 0
        with psutil.Popen(command, cwd=self.root, stdout=sys.stderr) as process:
            while process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    peak = max(peak, process.memory_info().rss)
                    process.wait(MEMORY_POLL_SECONDS)
            if process.returncode:
                raise subprocess.CalledProcessError(process.returncode, command)
        return peak


def launcher(module: str, peer: str = "") -> list[str]:
    """Python's arguments that run a module, with the peer's patch if it has one."""
    if peer not in PATCHES:
        return ["-m", module]
    return ["-c", f"{PATCHES[peer]}; import runpy; runpy.run_module({module!r}, run_name='__main__')"]


def product(name: str, shared: Sequence[str]) -> Entrant:
    """From METHOD[,QUALITY][,box][,KEY=VALUE]..., on top of KEY=VALUE settings that all runs share."""
    method, *words = name.split(",")
    settings = dict(word.split("=", 1) for word in (*shared, *words) if "=" in word)
    quality = next((word for word in words if "=" not in word and word != "box"), QUALITIES[1])
    settings_for(method, quality, settings)
    setup = {"method": method, "quality": quality, "settings": settings}
    return Entrant(name, sys.executable, "benchmarks.product", {"setup": setup, "from_box": "box" in words})


def peer(name: str, csrt_python: str, torch_python: str, limit: int) -> Entrant:
    if name in SAM2_SIZES:
        options = {"weights": [REPOSITORY, REVISION], "size": SAM2_SIZES[name], "limit": limit}
        return Entrant(name, torch_python, "benchmarks.peers.sam2", options)
    return Entrant(name, csrt_python if name == "csrt" else sys.executable, f"benchmarks.peers.{name}", {})
