"""Whether a find is the object, by following the find back to a frame on which the object is known."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from core_jax.contracts.span import Frames
from core_jax.fused.detector import Detection, Detector, MemoryBank
from core_jax.fused.likeness import colours_of, likeness
from core_jax.fused.locate import Silhouette, matched_move, matched_path
from core_jax.image.outline import Outline, signed_distance
from core_jax.image.window import Box, Patch

ON_OBJECT = 0.75
"""A find is the object if this share of what it leads back to is the object."""
OFF_OBJECT = 0.2
"""It is something else if under this share is."""
WHOLE = 0.6
"""It is the object and a neighbour if it leads back to more than the object, and to this share of that."""
LARGER = 1.25
"""What is under this many times the area of the whole object may be all one with it."""
ROOM = 0.5
"""The margin of the window in which a find is sought on the object's whole frame."""
MOST_GROWTH = 2.0
"""A whole frame proves nothing of a find with over this many times the object's area: if it shows nothing
else of the kind, the network takes the object for it."""
MOST_HOPS = 5
"""A find is followed back along at most this many routes."""
MOST_LINKS = 16
MUCH = 1 / 3
"""A stranger's mask may have taken in the object, so only a thing with this share of it is that stranger."""
FARTHER, UNLIKE = 3.0, 0.1
"""Colours are clearly nearer to one thing's if they are so many times as far, and so far, from another's."""
STEADY = 22.0**2
"""Mean squared levels within which a thing matches itself from one frame to another."""


class Identity(enum.Enum):
    SAME = "the object"
    MERGED = "the object and a neighbour"
    OTHER = "something else"
    UNKNOWN = "unproven"


class Verdict(NamedTuple):
    """For a merged find, `neighbour` is the other thing, on the frame where the object was last seen."""

    identity: Identity
    neighbour: Outline = Outline.empty()


class History(NamedTuple):
    """What is known, on earlier frames, of the object and of the things that are not it.

    `last` is the object where it was last seen, and `whole` where most of it last showed. `strangers` are
    earlier finds that proved to be something else.
    """

    last: Detection
    whole: Detection
    strangers: Sequence[Detection] = ()


def identify(detector: Detector, find: Detection, known: History, hops: Iterable[Sequence[int]]) -> Verdict:
    """Follow a find back with the network, and see whether it leads to the object.

    A bystander or a twin leads back to where it stood while the object was elsewhere. An object that has
    returned leads only to where it came in. The network is then asked where the find is on a whole frame that
    shows the object. A likeness of features cannot tell these cases apart.

    `hops` are the routes to follow the find along: each begins where the one before ends, and the last ends
    on the frame where the object was last seen.
    """
    thing = find
    for route in islice(hops, MOST_HOPS):
        later, thing = thing, followed(detector, thing, route, known.last)
        if not thing.found:
            break
        verdict = _beside(detector, thing, known) if thing.frame == known.last.frame else None
        if verdict and later is find and verdict.identity in (Identity.SAME, Identity.MERGED):
            return verdict
        # The network answers with something even where the find was out of sight. That does not lead back.
        if not _same(followed(detector, thing, route[::-1], later), later):
            break
        if not verdict or verdict.identity is Identity.UNKNOWN:
            strange = any(_same(thing, each) and thing.area > MUCH * each.area for each in known.strangers)
            verdict = Verdict(Identity.OTHER) if strange else None
        # It may also slip onto a stranger that goes out of sight where the find came into it.
        if verdict and verdict.identity is Identity.OTHER and is_liker(detector, find, known.whole, thing):
            break
        if verdict:
            return verdict
    if find.area > MOST_GROWTH * known.whole.area:
        return Verdict(Identity.UNKNOWN)
    return Verdict(identify_on_whole_frame(detector, find, known.whole))


def identify_on_whole_frame(detector: Detector, find: Detection, known: Detection) -> Identity:
    """Ask the network where a find is on a frame that shows the object, wherever either may have been."""
    window = detector.window(known.box.union(find.box), find.frame, ROOM)
    answer = detector.detect(known.frame, window, None, MemoryBank([detector.remembered(find)]))
    proven = answer.found and _compared(detector, answer, known).identity is Identity.SAME
    return Identity.SAME if proven else Identity.UNKNOWN


def followed(detector: Detector, thing: Detection, route: Sequence[int], seen: Detection) -> Detection:
    """A thing at the end of a route from its own frame, by the network's memory of it alone.

    If something else has been `seen` there in a window that holds the thing too, that window is used again.
    """
    shift = matched_path(detector.frames, route, thing.silhouette)[-1]
    expected, bank = thing.box.shifted(*shift.tolist()), MemoryBank([detector.remembered(thing)])
    if seen.frame == route[-1] and expected.intersection(seen.logits.box).area > 0.9 * expected.area:
        return detector.detect(route[-1], seen.logits.box, expected, bank)
    return detector.look(route[-1], expected, bank)


def alikeness(detector: Detector, *pair: Detection) -> float:
    """The `likeness` of two detections' colours."""
    return likeness(*(colours_of(detector.frames(each.frame), each.silhouette) for each in pair))


def is_liker(detector: Detector, find: Detection, one: Detection, other: Detection) -> bool:
    """Whether a find's colours are clearly nearer to those of one thing than to another's."""
    near, far = (1 - alikeness(detector, find, each) for each in (one, other))
    return far > max(FARTHER * near, UNLIKE)


def _same(one: Detection, other: Detection) -> bool:
    """Whether two detections are on one frame, and share most of the smaller."""
    if not (one.found and other.found and one.frame == other.frame):
        return False
    ours = one.logits.values > 0
    shared = float(np.mean(ours & (other.logits_in(one.logits.box, ours.shape) > 0))) * one.logits.box.area
    return shared > 0.5 * min(one.area, other.area)


def _beside(detector: Detector, answer: Detection, known: History) -> Verdict | None:
    """What an answer is, on the frame where the object was last seen; None if that frame cannot tell.

    Where only part of the object was found, a thing that adjoins that part may be the rest of it.
    """
    verdict, last, whole = _compared(detector, answer, known.last), known.last, known.whole
    if verdict.identity is Identity.MERGED and answer.area < LARGER * whole.area:
        return Verdict(Identity.SAME)
    adjoins = answer.box.intersection(last.box.padded(0.1 * last.box.area**0.5)).area > 0
    room = adjoins and answer.area + last.area < LARGER * whole.area
    return None if room and verdict.identity is not Identity.SAME else verdict


def _compared(detector: Detector, answer: Detection, known: Detection) -> Verdict:
    """What a find's answer on a frame is, given the object there."""
    window, logits = answer.logits
    theirs, away = logits > 0, -signed_distance(known.logits_in(window, logits.shape) > 0)
    on_object = np.mean(away[theirs] < 1)
    if on_object >= ON_OBJECT:
        return Verdict(Identity.SAME)
    if np.sum(theirs & (away < 0)) >= WHOLE * max(int(np.sum(away < 0)), 1):
        rest = Patch(window, np.minimum(logits, 4 * away))
        return Verdict(Identity.MERGED, Outline.from_field(rest, detector.frames(known.frame).shape))
    return Verdict(Identity.OTHER if on_object < OFF_OBJECT else Identity.UNKNOWN)


def identify_by_matching(
    frames: Frames, frame: int, find: Silhouette, known_frame: int, known: Box
) -> Identity:
    """The same test without the network: the find's own pixels are matched back, frame by frame.

    An object that returns leads back only to the frame's edge, or to whatever hid it, and stays unproven.
    """
    links = np.linspace(frame, known_frame, min(abs(frame - known_frame), MOST_LINKS) + 1).round().astype(int)
    shift = np.zeros(2)
    for later, earlier in zip(links[:-1].tolist(), links[1:].tolist(), strict=True):
        shift, residual = matched_move(frames(later), frames(earlier), find, shift)
        find = find.shifted(shift)
        if residual > STEADY or find.box.within(frames(earlier).shape).area < find.box.area / 2:
            return Identity.UNKNOWN
    on_object = find.box.intersection(known).area >= 0.5 * min(find.box.area, known.area)
    return Identity.SAME if on_object else Identity.OTHER
