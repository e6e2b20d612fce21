"""How an object's marked and locked frames divide the clip into spans, and what each span depends on."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from core_jax import Box, Outline
from napari_fgbg.project.document import Document

USES_FIRST_MARK = ("auto", "classic")
LEAST_REACH = 2
"""Frames that even the smallest mark decides, on its side of a gap."""


class Post(NamedTuple):
    """A marked or locked frame, with its outline's digest: "" if the object is absent there."""

    frame: int
    outline: str
    box: Box | None = None


class Stretch(NamedTuple):
    """A span as planned. `frames` are in tracking order; with no `anchor` the object is absent on them.

    `key` is a hash of everything that the results depend on, so a result made under another key is stale.
    """

    key: int
    number: int
    frames: range
    anchor: Post | None = None
    far: Post | None = None
    first: Post | None = None
    hidden: int | None = None


def first_mark(document: Document, number: int) -> Post | None:
    """The earliest made of the marks that show the object."""
    present = [(mark.order, frame, mark) for frame, mark in document.marks(number).items() if mark.outline]
    if not present:
        return None
    _, frame, mark = min(present, key=lambda found: found[:2])
    return Post(frame, mark.outline, mark.box)


def plan(document: Document, number: int, *, locks: bool = True) -> list[Stretch]:
    """Spans that cover each unmarked, unlocked frame in use once; none for an object with no mark or lock."""
    setup = document.setup
    posts = {frame: Post(frame, lock.outline) for frame, lock in document.locks(number).items() if locks}
    posts |= {frame: Post(frame, mark.outline, mark.box) for frame, mark in document.marks(number).items()}
    if not posts:
        return []
    origin = first_mark(document, number)
    first = origin if setup.method in USES_FIRST_MARK else None
    declared = {frame for frame, mark in document.marks(number).items() if not (mark.prior or mark.outside)}
    unseen = {frame for frame, post in posts.items() if not post.outline} - declared
    common = [setup.method, setup.quality, setup.settings, document.object(number).garbage]
    ordered = [None, *(posts[frame] for frame in sorted(posts)), None]
    stretches = []
    for before, after in itertools.pairwise(ordered):
        gap = range(before.frame + 1 if before else setup.start, after.frame if after else setup.stop)
        for frames, anchor, far in _shares(gap, before, after, document.shape) if gap else ():
            if not _meets(frames, setup.start, setup.stop):
                continue
            causes: list[object] = [before, after]
            hidden = None
            if anchor is not None:
                causes = [anchor, frames[-1], far, _guide(first, anchor), *common]
            elif origin is not None:
                frames = gap if origin.frame < gap.start else gap[::-1]
                if frames.start - frames.step in unseen:
                    # The anchor stays out of the key, since no correction may reach past the hidden frame.
                    anchor, hidden = _last_seen(posts, unseen, frames), frames.start - frames.step
                    causes += [frames.step, *common]
            guide = anchor and _guide(first, anchor)
            stretches.append(Stretch(_key(number, *causes), number, frames, anchor, far, guide, hidden))
    return stretches


def _meets(frames: range, start: int, stop: int) -> bool:
    return bool(frames) and max(frames[0], frames[-1]) >= start and min(frames[0], frames[-1]) < stop


def _guide(first: Post | None, anchor: Post) -> Post | None:
    return first if first and first.frame != anchor.frame else None


def _last_seen(posts: dict[int, Post], unseen: set[int], frames: range) -> Post | None:
    """The post to reach `frames` from, through `unseen` ones; None if it declares the object absent.

    Locking an empty frame, or rubbing out a false mask, does not say that the object never comes back.
    """
    behind = (frame for frame in posts if (frames.start - frame) * frames.step > 0 and frame not in unseen)
    post = posts[min(behind, key=lambda frame: abs(frames.start - frame))]
    return post if post.outline else None


def _shares(
    gap: range, before: Post | None, after: Post | None, shape: Callable[[str], Outline]
) -> Iterator[tuple[range, Post | None, Post | None]]:
    """The frames, anchor and far anchor of each span in the gap between two posts or ends.

    Two spans meet half-way, unless one anchor shows much less of the object. Following an object out of
    sight is surer than building it up from a sliver, so that anchor's share is the ratio of their areas.
    """
    before, after = (post if post and post.outline else None for post in (before, after))
    if before and after:
        early, late = shape(before.outline).area, shape(after.outline).area
        share = min(early, late) / max(early, late)
        reach = min(max(int(share * len(gap)), LEAST_REACH), len(gap) // 2)
        middle = reach if 2 * early < late and reach else len(gap) - reach
        yield gap[:middle], before, after
        yield gap[middle:][::-1], after, before
    elif after:
        yield gap[::-1], after, None
    else:
        yield gap, before, None


def _key(*causes: object) -> int:
    """A positive integer that SQLite can hold. Saved projects depend on this staying as it is."""
    text = json.dumps(causes, sort_keys=True)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest()) + 1
