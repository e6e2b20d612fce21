"""Seeking a lost object with the network, and telling it from the other things that are found."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence

from core_jax.contracts.span import Span
from core_jax.fused.detector import Barred, Detection, Detector, MemoryBank
from core_jax.fused.identity import History, Identity, Verdict, alikeness, identify
from core_jax.fused.keyframe_state import Keyframe, routes_of
from core_jax.fused.search import places_like
from core_jax.fused.settings import AutoSettings
from core_jax.image.window import Box, Patch, sample

log = logging.getLogger(__name__)

SURE_QUALITY = 0.6
SURE_PRESENCE = 1.0
"""A lost object is taken up again only on a detection that the network expects to be at least this good."""
SIZE_CHANGE = 8.0
"""It must also have an area within this ratio of the last whole view's."""
ALIKE = 0.8
"""A find that cannot be proven is taken only if its colours have this likeness to the object's."""


class Seeker:
    """For one step along a span. `strangers` are the finds that proved to be something else, latest first."""

    def __init__(
        self, detector: Detector, settings: AutoSettings, span: Span, strangers: Sequence[Detection]
    ) -> None:
        self._detector, self._settings, self._span = detector, settings, span
        self.strangers = list(strangers)

    def verdict(self, find: Detection, seen: Detection, whole: Keyframe) -> Verdict:
        span, known = self._span, History(seen, whole.detection, self.strangers)
        back = span._replace(anchor=span.anchor._replace(frame=find.frame), last=seen.frame)
        hop = self._settings.gaps[abs(find.frame - seen.frame) > self._settings.longest_gap]
        verdict = identify(self._detector, find, known, routes_of(back, find.frame, hop))
        log.info(
            "object %d, frame %d: the find at row %.0f, column %.0f, followed back, is %s",
            *(span.seed, find.frame, *find.box.centre, verdict.identity.value),
        )
        if verdict.identity is Identity.OTHER:
            self.strangers.insert(0, find)
        return verdict

    def searched(
        self, frame: int, seen: Detection, whole: Keyframe, barred: Barred, refused: Detection | None = None
    ) -> Keyframe:
        """The object anywhere in the frame: the first find that is proven, or else one that is unproven."""
        best = Keyframe.of(self._detector, Detection.nothing(frame))
        bank, tried = (
            MemoryBank(self._detector.anchors(self._span), [whole.memory]),
            [refused] if refused else [],
        )
        for place in self._places(frame, whole, tried):
            find = self._detector.look(frame, place, bank)
            if not find.found or any(find.box.overlap(other.box) > 0.5 for other in tried):
                continue
            tried.append(find)
            sized = 1 / SIZE_CHANGE < find.area / max(whole.detection.area, 1) < SIZE_CHANGE
            sure = find.quality > SURE_QUALITY and find.presence > SURE_PRESENCE
            if not (sure and sized) or find.without(barred(find)).area < find.area / 2:
                continue
            identity = self.verdict(find, seen, whole).identity
            if identity is Identity.SAME:
                return Keyframe.of(self._detector, find)._replace(identified=True)
            if (
                identity is not Identity.OTHER
                and not best.detection.found
                and alikeness(self._detector, find, whole.detection) > ALIKE
            ):
                best = Keyframe.of(self._detector, find)._replace(proven=False, identified=True)
        return best

    def _places(self, frame: int, whole: Keyframe, tried: list[Detection]) -> Iterator[Box]:
        """Where the network sees the object, with the finds so far painted over; then the particles."""
        detector, window = self._detector, self._detector.whole(frame)
        known = whole.detection
        if not known.pointer.size:
            known = known._replace(pointer=whole.memory.memory.pointer)
        afar = detector.remembered(
            known._replace(
                logits=Patch(window, known.logits_in(window, detector.size)), side=detector.size[0]
            )
        )
        bank = MemoryBank([afar], [whole.memory])
        picture = sample(self._detector.frames(frame), window, detector.size)
        for _ in range(2):
            count = len(tried)
            for find in tried:
                picture[find.box.seen_from(window, detector.size).within(detector.size).slices()] = 128
            encoding = (
                detector.network.encode(picture.copy())
                if tried
                else detector.encode(frame, window, len(picture))
            )
            if (glance := detector.detect(frame, window, None, bank, encoding=encoding)).found:
                yield glance.box
            if len(tried) == count:
                break
        if self._settings.particles:
            model = self._span.models[0]
            for place in places_like(detector.frames, model, frame, model.outline.box)[:2]:
                if all(place.overlap(find.box) < 0.3 for find in tried):
                    yield place
