import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile

from napari_fgbg.errors import FgbgError
from napari_fgbg.footage import as_clip, as_labels, limits
from tests.media import encode, numbered, save

UNDER_A_CAP = """
import resource, sys
import av, OpenImageIO, tifffile
from napari_fgbg.errors import FgbgError
from napari_fgbg.footage import open_clip, read_labels

mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (256 << 20),) * 2)
for path in sys.argv[1:]:
    for read in (open_clip, read_labels)[: 1 if "movie" in path else 2]:
        try:
            read(path)[0]
        except FgbgError as error:
            print(error)
"""


def claiming(folder, side):
    """Small files whose headers claim a square of the given side."""
    frame = numbered(1)[0]
    png = bytearray(save(folder / "a.png", frame).read_bytes())
    struct.pack_into(">2I", png, 16, side, side)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    jpeg = bytearray(save(folder / "b.jpg", frame).read_bytes())
    struct.pack_into(">2H", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    exr = bytearray(save(folder / "c.exr", frame).read_bytes())
    struct.pack_into("<4i", exr, exr.index(b"displayWindow\0box2i\0") + 24, 0, 0, side - 1, side - 1)
    dpx = bytearray(save(folder / "d.dpx", frame).read_bytes())
    struct.pack_into(">2I" if dpx[:4] == b"SDPX" else "<2I", dpx, 772, side, side)
    gif = bytearray(encode(folder / "movie.gif", [frame]).read_bytes())
    struct.pack_into("<2H", gif, 6, side, side)
    avi = bytearray(encode(folder / "movie.avi", [frame], "-c:v mjpeg").read_bytes())
    struct.pack_into("<2I", avi, avi.index(b"strf") + 12, side, side)
    struct.pack_into(">2H", avi, avi.index(b"\xff\xc0") + 5, side, side)
    files = {"a.png": png, "b.jpg": jpeg, "c.exr": exr, "d.dpx": dpx, "movie.gif": gif, "movie.avi": avi}
    for name, data in files.items():
        (folder / name).write_bytes(data)
    tifffile.imwrite(folder / "e.tif", np.zeros((5, 8, 8), np.uint8), metadata=None)
    with tifffile.TiffFile(folder / "e.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages.first.tags[tag].overwrite(side)
    return [folder / name for name in (*files, "e.tif")]


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize("side", [15_000, 60_000])
def test_a_header_that_claims_a_huge_image_is_refused_under_a_memory_cap(tmp_path, side):
    files = claiming(tmp_path, side)
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *files], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    lines = done.stdout.splitlines()
    assert len(lines) == 12
    assert all("past the limit" in line or "header claims" in line for line in lines), lines
    assert side > limits.MAX_SIDE or all("is 15000×15000" in line for line in lines), lines


def test_8k_and_a_thousand_cells_are_inside_the_limits():
    assert as_clip(np.broadcast_to(np.uint8(0), (2, 6224, 8192, 3))).frame_size == (6224, 8192)
    with pytest.raises(FgbgError, match="20000×10, past the limit"):
        as_clip(np.broadcast_to(np.uint8(0), (2, 10, 20_000)))
    cells = np.arange(2500).reshape(50, 50).repeat(5, axis=0).repeat(5, axis=1)
    assert as_labels(cells[:100]).max() == 999
    with pytest.raises(FgbgError, match=f"2,499 objects, past the limit of {limits.MAX_OBJECTS:,}"):
        as_labels(cells)
