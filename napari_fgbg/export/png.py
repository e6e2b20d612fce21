"""PNG sequences: a grey matte, or a cut-out with straight alpha."""

from __future__ import annotations

import OpenImageIO as oiio

from napari_fgbg.export.image import write_image
from napari_fgbg.export.layers import Layers, LayerWriter, quantised


class PngWriter(LayerWriter):
    def write(self, index: int, computed: Layers) -> None:
        job = self.job
        height, width = job.clip.frame_size
        spec = oiio.ImageSpec(width, height, 4 if job.settings.cutout else 1, f"uint{job.bits}")
        spec["oiio:UnassociatedAlpha"] = 1
        if not job.settings.cutout:
            spec["oiio:ColorSpace"] = "data"
        spec["png:compressionLevel"] = 2
        if (aspect := job.clip.pixel_aspect) != 1:
            spec["ResolutionUnit"] = "none"
            spec["XResolution"], spec["YResolution"] = float(aspect.denominator), float(aspect.numerator)
        for place, image in enumerate(computed.images):
            pixels = quantised(image, (height, width), spec.nchannels, job.bits)
            write_image("png", self.stage.path(place, index), spec, [pixels])
