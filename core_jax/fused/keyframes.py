"""Choosing the keyframes, on which the network runs, and settling what it sees on them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import islice, pairwise

import numpy as np

from core_jax.contracts.span import Span
from core_jax.fused.detector import Detection, Detector, MemoryBank, PlacedMemory
from core_jax.fused.identity import Identity, is_liker
from core_jax.fused.interval import CONTINUOUS, Interval
from core_jax.fused.keyframe_state import (
    STRANGERS,
    WHOLE,
    Keyframe,
    KeyframeState,
    Leg,
    disagreement,
    known_after,
    next_gap,
    routes_of,
)
from core_jax.fused.locate import matched_path, unchanged
from core_jax.fused.look_alikes import LookAlikes
from core_jax.fused.neighbours import Follower, Followers, held_by
from core_jax.fused.seeking import Seeker
from core_jax.fused.settings import AutoSettings
from core_jax.image.outline import Outline
from core_jax.image.window import Box

SHRUNK = 0.65
"""A detection under this share of the area of the one just before it gets a second look."""
REMNANT = 0.4
"""A merged find that keeps under this share without its neighbour was only the neighbour."""
SEARCH_AHEAD = 4
"""A lost object is sought this many gaps ahead of the finished frames."""
SUDDEN = 1.2
SURE = 0.8
"""After a growth by the first ratio, the network is asked again with a box, and believed if this sure."""
GROWN = 1.15
LOOSELY = 0.45
"""A shape that has not grown by that ratio has taken in no neighbour, and needs only this agreement."""


class KeyframeSearch:
    """One step of the network along a span.

    It looks at the far end first, then halves the gap until the shapes from both sides agree. Wherever the
    shape does not follow from the one before, the detection has to prove that it is the object. `others`
    are the shapes of the objects near it, on the frame from which the step starts.
    """

    def __init__(
        self,
        detector: Detector,
        settings: AutoSettings,
        followers: Followers,
        span: Span,
        state: KeyframeState,
        others: Sequence[Outline],
    ) -> None:
        self._detector, self._frames, self._settings = detector, detector.frames, settings
        self._span, self._state = span, state
        last = state.last.detection
        routes = list(islice(routes_of(span, last.frame, state.gap), 1 if last.found else SEARCH_AHEAD))
        self._route = [last.frame, *(frame for route in routes for frame in route[1:])]
        self._stops, self._searched_to = [route[-1] for route in routes], state.searched_to
        self._seeker = Seeker(detector, settings, span, state.strangers)
        self._anchors = detector.anchors(span)
        self._courses = self._followed()
        self._path = np.array([course.places[0] - self._courses[0].places[0] for course in self._courses])
        self._neighbours = followers.near(state.seen.box, self._route, others)

    def run(self) -> tuple[KeyframeState, Leg]:
        state = self._state
        far = self._far() if state.last.detection.found else self._returned()
        keyframes = self._identified([state.last, *self._unless_stranger(self._bisected(state.last, far))])
        count = self._step_of(keyframes[-1]) + 1
        return self._after(keyframes), Leg(self._route[:count], keyframes, self._path[:count])

    def _far(self) -> Keyframe:
        """The keyframe at the end of the route, for an object that is in view at its start."""
        state, end = self._state, len(self._route) - 1
        last, frame = state.last.detection, self._route[end]
        looked = last.frame - self._span.direction * state.last.held
        later = map(self._frames, self._route[1:])
        if state.last.proven and unchanged(self._frames(looked), later, last.logits.box):
            return Keyframe(last._replace(frame=frame), state.last.memory, held=abs(frame - looked))
        expected, calm = last.box.shifted(*self._path[end].tolist()), state.gap > self._settings.gaps[0]
        detection = self._look(end, expected, state.recent, calm=calm)
        return self._keyframe(detection) if detection.found else self._searched(end, state.seen, state.whole)

    def _returned(self) -> Keyframe:
        """The first keyframe on which a lost object is found, or else the next, without it.

        The search runs ahead of the finished frames, because an object that is coming back into view is more
        easily followed back to where it entered than found there.
        """
        for frame in self._stops:
            if (frame - self._searched_to) * self._span.direction > 0:
                keyframe = self._searched(self._route.index(frame), self._state.seen, self._state.whole)
                if keyframe.detection.found:
                    return keyframe
        return self._keyframe(Detection.nothing(self._stops[0]))

    def _followed(self) -> list[LookAlikes]:
        """The object and its look-alikes on each frame of the route."""
        last, courses = self._state.last.detection, [self._state.look_alikes]
        if not last.found:
            return courses * len(self._route)
        for before, after in pairwise(self._route):
            shape = last.silhouette.shifted(courses[-1].places[0] - courses[0].places[0])
            pictures = self._frames(before), self._frames(after)
            courses.append(courses[-1].moved(*pictures, shape, self._settings.look_alikes))
        return courses

    def _look(
        self, step: int, expected: Box, recent: Sequence[PlacedMemory], *, calm: bool = False
    ) -> Detection:
        """The object near where it is expected, less what its neighbours and look-alikes hold."""
        last, course, frame = self._state.last.detection, self._courses[step], self._route[step]

        def barred(find: Detection) -> np.ndarray:
            held = held_by(self._neighbours, step, find)
            window, size = find.logits.box, held.shape
            if last.found:
                held &= last.logits_in(window.shifted(*(-self._path[step]).tolist()), size) <= 0
                held |= course.claimed(window, size)
            return held

        detection = self._detector.look(frame, expected, MemoryBank(self._anchors, recent), barred, calm=calm)
        if not (last.found and course.matches):
            return detection
        # Among identical things the network may choose any, or none. Only its course tells the object.
        astray = detection.box.overlap(course.box) <= 0.3 and (course.has_rivals or not detection.found)
        if astray:
            boxed = self._detector.boxed(frame, self._detector.window(expected, frame), course.box)
            return boxed.without(barred(boxed))
        if detection.quality >= SURE:
            return detection
        # A faint mask makes a faint memory, and that a fainter mask. A box gives the same shape firmly.
        firm = self._confirmed(detection, detection.core, detection.area, detection.side)
        return firm.without(barred(firm)) if firm else detection

    def _confirmed(self, find: Detection, box: Box, area: float, side: int = 0) -> Detection | None:
        """What fills a box in a find's window, if the network is sure of it and it has about that area."""
        boxed = self._detector.boxed(find.frame, find.logits.box, box, side)
        return boxed if boxed.quality > SURE and 1 / GROWN < boxed.area / area < GROWN else None

    def _bisected(self, start: Keyframe, end: Keyframe) -> list[Keyframe]:
        """The keyframes after `start`, up to `end`."""
        (a, first), (b, last) = ((keyframe.detection, self._step_of(keyframe)) for keyframe in (start, end))
        count, middle = last - first, (first + last) // 2
        if not (a.found and b.found if count == 1 else a.found or b.found):
            return [end]
        if a.found and b.found:
            steps = slice(first, last + 1)
            interval = Interval.between(self._frames, self._route[steps], a.box, b.box, self._path[steps])
            agreement = interval.agreement(a, b)
            if count == 1 or (
                disagreement(agreement, b) * count <= self._settings.tolerance and agreement >= CONTINUOUS
            ):
                return [end._replace(agreement=agreement)]
            expected = interval.expected(middle - first)
        else:
            expected = self._expected(a if a.found else b, middle)
        nearby = [keyframe.memory for keyframe in (start, end) if keyframe.detection.found]
        detection = self._look(middle, expected, [*nearby, *self._state.recent[1:]])
        if (
            not a.found
            and detection.found
            and not detection.box.intersection(expected.padded(expected.area**0.5 / 4)).area
        ):
            detection = Detection.nothing(detection.frame, 0.0)
        between = self._keyframe(detection)
        if not a.found:
            between = between._replace(proven=end.proven, identified=end.identified)
        return self._bisected(start, between) + self._bisected(between, end)

    def _expected(self, detection: Detection, step: int) -> Box:
        """Where a detection's own pixels lead, at another step of the route."""
        own = self._route.index(detection.frame)
        route = self._route[own : step + 1] if own < step else self._route[step : own + 1][::-1]
        return detection.box.shifted(*matched_path(self._frames, route, detection.silhouette)[-1].tolist())

    def _unless_stranger(self, keyframes: list[Keyframe]) -> list[Keyframe]:
        """The keyframes that lead up to an unproven return; absences, if their first is something else.

        It is nearer to where the object was last seen, and so more easily followed back. If the return
        looks far more like the object than like that thing, it is kept alone.
        """
        state, found = self._state, [keyframe.detection for keyframe in keyframes if keyframe.detection.found]
        if state.last.detection.found or keyframes[-1].proven or len(found) < 2:
            return keyframes
        first = next(find for find in found if find.area > WHOLE * found[-1].area)
        if self._seeker.verdict(first, state.seen, state.whole).identity is not Identity.OTHER:
            return keyframes
        if is_liker(self._detector, found[-1], state.whole.detection, first):
            return keyframes[-1:]
        self._seeker.strangers.insert(0, found[-1])
        return [self._keyframe(Detection.nothing(self._stops[0]))]

    def _identified(self, keyframes: list[Keyframe]) -> list[Keyframe]:
        """The keyframes up to the first that is not just the object, which is then sought afresh."""
        kept, seen, whole = keyframes[:1], self._state.seen, self._state.whole
        for keyframe in keyframes[1:]:
            before, detection = kept[-1], keyframe.detection
            followed = before.detection.found and before.proven
            if followed and (fuller := self._second_look(before, keyframe)):
                keyframes, keyframe, detection = [*kept, fuller], fuller, fuller.detection
            if followed and (own := self._as_it_was(before, keyframe, whole)):
                return [*kept, own]
            if not followed and before.detection.found and keyframe is not keyframes[-1]:
                keyframe = keyframe._replace(proven=keyframe.identified and keyframe.proven)
            elif (
                detection.found and not keyframe.identified and not (followed and _follows(keyframe, before))
            ):
                step, verdict = self._step_of(keyframe), self._seeker.verdict(detection, seen, whole)
                if verdict.identity is Identity.MERGED:
                    own = self._parted(seen, keyframe, verdict.neighbour)
                    return [*kept, own or self._searched(step, seen, whole, detection)]
                if verdict.identity is not Identity.SAME:
                    other = self._searched(step, seen, whole, detection)
                    if verdict.identity is Identity.OTHER or (other.detection.found and other.proven):
                        return [*kept, other]
                    keyframe = keyframe._replace(proven=False)
            kept.append(keyframe)
            if len(kept) == len(keyframes):
                break
            seen, whole = known_after(seen, whole, keyframe)
        return kept

    def _second_look(self, before: Keyframe, keyframe: Keyframe) -> Keyframe | None:
        """More of an object that has suddenly shrunk or gone, if the keyframe just before it leads to more.

        The first look may have come from far back, with an old memory and a window that missed a part.
        """
        a, b = before.detection, keyframe.detection
        agreement = keyframe.agreement if b.found else 0.0
        if agreement >= CONTINUOUS or b.area >= SHRUNK * a.area:
            return None
        step = self._step_of(keyframe)
        again = self._look(step, self._expected(a, step).union(a.box), [before.memory, *self._state.recent])
        return self._keyframe(again)._replace(agreement=agreement) if SHRUNK * again.area > b.area else None

    def _as_it_was(self, before: Keyframe, keyframe: Keyframe, whole: Keyframe) -> Keyframe | None:
        """The object alone, if a keyframe is suddenly larger than it ever was and holds it unchanged.

        Followed back, the network may drop the thing that it has taken in, so that passes for the object.
        """
        a, b, step = before.detection, keyframe.detection, self._step_of(keyframe)
        if step > self._step_of(before) + 1 or b.area < max(SUDDEN * a.area, GROWN * whole.detection.area):
            return None
        if a.box.at_edge(self._frames(a.frame).shape):
            return None
        own = self._confirmed(b, self._expected(a, step), a.area)
        return own and self._keyframe(own)._replace(agreement=CONTINUOUS)

    def _parted(self, seen: Detection, merged: Keyframe, stranger: Outline) -> Keyframe | None:
        """A keyframe less what lay beside the object when it was last seen; None if little is left."""
        detection = merged.detection
        route = [seen.frame]
        while route[-1] != detection.frame:
            route.append(self._span.next_frame(route[-1]))
        own = detection.without(held_by([Follower(self._frames, route, stranger)], len(route) - 1, detection))
        if own.area < REMNANT * min(detection.area, seen.area):
            return None
        if own.area < detection.area:
            own = self._detector.boxed(detection.frame, detection.logits.box, own.core)
        return self._keyframe(own)._replace(agreement=merged.agreement)

    def _searched(
        self, step: int, seen: Detection, whole: Keyframe, refused: Detection | None = None
    ) -> Keyframe:
        self._searched_to = self._route[step]
        return self._seeker.searched(
            self._searched_to, seen, whole, partial(held_by, self._neighbours, step), refused
        )

    def _after(self, keyframes: Sequence[Keyframe]) -> KeyframeState:
        state, last = self._state, keyframes[-1]
        found = [keyframe for keyframe in keyframes[1:] if keyframe.detection.found]
        recent = (*(keyframe.memory for keyframe in reversed(found)), *state.recent)[: len(state.recent)]
        seen, whole = state.seen, state.whole
        for keyframe in found:
            seen, whole = known_after(seen, whole, keyframe)
        course, detection = self._courses[self._step_of(last)], last.detection
        if not detection.found:
            course = course._replace(places=course.places[:1], velocities=course.velocities[:1])
        else:
            on_course = state.last.detection.found and detection.box.intersection(course.box).area
            renewed = course.renewed if on_course else LookAlikes.alone
            course = renewed(self._frames(detection.frame), detection.silhouette)
        gap = next_gap(self._settings, state.gap, keyframes)
        return KeyframeState(
            last,
            whole,
            seen,
            tuple(self._seeker.strangers[:STRANGERS]),
            recent,
            course,
            gap,
            self._searched_to,
        )

    def _keyframe(self, detection: Detection) -> Keyframe:
        return Keyframe.of(self._detector, detection)

    def _step_of(self, keyframe: Keyframe) -> int:
        return self._route.index(keyframe.detection.frame)


def _follows(keyframe: Keyframe, before: Keyframe) -> bool:
    """Whether a keyframe is so like the one before that it needs no proof."""
    grown = keyframe.detection.area > GROWN * before.detection.area
    return keyframe.agreement >= (CONTINUOUS if grown else LOOSELY)
