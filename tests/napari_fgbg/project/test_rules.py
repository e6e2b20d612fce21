"""Random runs of a user's work, checked after every step against the rules in docs/project.md."""

import contextlib
import itertools
from typing import NamedTuple

import numpy as np
import pytest

from core_jax import Box
from napari_fgbg import FgbgError, Project
from tests.wanderer import SIZE, disc, footage, stack, where

LENGTH = 14
NUMBERS = (1, 2)


class Promises(NamedTuple):
    """What the user has been promised, kept apart from the project. Keys are (object, frame)."""

    marked: dict  # to (H, W) int8: 1 on pixels stroked in, -1 on those stroked out; in order of first marking
    locked: dict  # to (H, W) bool

    def posts(self, number):
        return sorted(frame for owner, frame in [*self.marked, *self.locked] if owner == number)

    def claiming(self, number, frame, pixels, sign):
        marked = {key: signs.copy() for key, signs in self.marked.items()}
        for (_, at), signs in marked.items():
            if at == frame and sign > 0:
                signs[pixels & (signs > 0)] = 0
        marked.setdefault((number, frame), np.zeros(SIZE, np.int8))[pixels] = sign
        return self._replace(marked=marked)


class User:
    def __init__(self, path, seed):
        self.rng = np.random.default_rng(seed)
        Project.create(path, footage(LENGTH)).close()
        with Project.open(path) as project:
            for _ in NUMBERS:
                project.add_object()
        self.project = Project.open(path)
        self.past, self.now, self.future = [], Promises({}, {}), []

    def act(self):
        actions = {
            self.mark: 7,
            self.lock: 3,
            self.unlock: 1,
            self.undo: 2,
            self.redo: 1,
            self.track: 4,
            self.reopen: 1,
        }
        action = self.rng.choice([action for action, weight in actions.items() for _ in range(weight)])
        number, frame = int(self.rng.choice(NUMBERS)), int(self.rng.integers(LENGTH))
        revision, before = self.project.revision, self.seen()
        try:
            action(number, frame, before)
        except FgbgError as error:
            assert any(why in str(error) for why in ("locked", "nothing to", "found no shape"))
            assert self.project.revision == revision
        labels = stack(self.project)
        for (number, frame), mask in self.now.locked.items():
            assert ((labels[frame] == number) == mask).all()
        for (number, frame), signs in self.now.marked.items():
            assert (labels[frame][signs > 0] == number).all()
            assert (labels[frame][signs < 0] != number).all()
        for number in NUMBERS:
            timeline = self.project.timeline(number)
            assert where(timeline.marked | timeline.locked) == sorted(set(self.now.posts(number)))

    def seen(self):
        """For each object and frame: its own pixels, and whether they are finished."""
        seen = {}
        for number in NUMBERS:
            unfinished = self.project.unfinished(number)
            for frame in range(LENGTH):
                result = self.project.result(number, frame)
                seen[number, frame] = result and result.outline.mask(SIZE).tobytes(), frame not in unfinished
        return seen

    def promise(self, promises, revision):
        if self.project.revision != revision:
            self.past, self.now, self.future = [*self.past, self.now], promises, []

    def first(self, number):
        frames = (frame for owner, frame in self.now.marked if owner == number)
        return next((frame for frame in frames if not self.project.marks(number, frame).absent), None)

    def mark(self, number, frame, before):
        project, revision, first = self.project, self.project.revision, self.first(number)
        row, column = self.rng.integers(14, 34), self.rng.integers(20, 44)
        pixels, inside = disc(row, column, 3), self.rng.random() < 0.7
        kind = self.rng.choice(["stroke", "paint", "click", "box", "mask", "absent", "clear"])
        if kind in ("stroke", "paint"):
            getattr(project, kind)(number, frame, pixels, inside)
        elif kind == "click":
            pixels = disc(row, column, 0)
            project.click(number, frame, row, column, inside)
        elif kind == "box":
            pixels = np.zeros(SIZE, bool)
            project.box(number, frame, Box(row - 6, column - 6, 12, 12))
        else:
            pixels, inside = disc(row, column) & (kind == "mask"), True
            edits = {"mask": lambda *at: project.set_mask(*at, pixels), "absent": project.declare_absent}
            edits.get(kind, project.clear_marks)(number, frame)
        promises = self.now.claiming(number, frame, pixels, 1 if inside else -1)
        if kind in ("mask", "absent"):
            promises.marked[number, frame][:] = 0
        if kind == "clear":
            del promises.marked[number, frame]
        self.promise(promises, revision)
        posts = self.now.posts(number)
        low = max((post for post in posts if post < frame), default=-1)
        high = min((post for post in posts if post > frame), default=LENGTH)
        far_reaching = frame in (first, self.first(number))
        for (owner, at), (shape, finished) in self.seen().items():
            if (owner, at) != (number, frame) and posts and before[owner, at][0] is not None:
                assert shape == before[owner, at][0]
            if owner != number or not (far_reaching or low < at < high):
                assert finished == before[owner, at][1]

    def lock(self, number, frame, before):
        revision, labels = self.project.revision, stack(self.project)
        frames = range(frame, min(frame + self.rng.integers(1, 4), LENGTH))
        self.project.lock(number, frames)
        locked = {(number, at): labels[at] == number for at in frames if before[number, at][0] is not None}
        self.promise(self.now._replace(locked=locked | self.now.locked), revision)
        assert (stack(self.project) == labels).all()
        assert all(finished for key, (_, finished) in self.seen().items() if before[key][1])

    def unlock(self, number, frame, before):
        if self.now.locked:
            revision, key = self.project.revision, list(self.now.locked)[frame % len(self.now.locked)]
            self.project.unlock(*key)
            locked = {other: mask for other, mask in self.now.locked.items() if other != key}
            self.promise(self.now._replace(locked=locked), revision)

    def undo(self, *_):
        assert self.project.can_undo == bool(self.past)
        self.project.undo()
        if self.past:
            self.future, self.now = [*self.future, self.now], self.past.pop()

    def redo(self, *_):
        assert self.project.can_redo == bool(self.future)
        self.project.redo()
        if self.future:
            self.past, self.now = [*self.past, self.now], self.future.pop()

    def track(self, number, frame, before):
        if self.rng.random() < 0.5:
            self.project.track()
            assert not any(self.project.unfinished(number) for number in self.project.marked_objects)
        else:
            direction = self.rng.choice(["forward", "backward", "both"])
            with contextlib.closing(
                self.project.tracking([number], start=frame, direction=direction)
            ) as steps:
                list(itertools.islice(steps, self.rng.integers(1, 5)))
        assert all(now == before[key] for key, now in self.seen().items() if before[key][1])

    def reopen(self, number, frame, before):
        self.project.close()
        self.project = Project.open(self.project.path)
        self.past, self.future = [], []
        assert self.seen() == before


@pytest.mark.parametrize("seed", range(12))
def test_random_work_keeps_every_promise(tmp_path, seed):
    user = User(tmp_path / "p.fgbg", seed)
    for _ in range(70):
        user.act()
    user.project.close()


@pytest.mark.parametrize("seed", range(6))
def test_without_locks_the_result_depends_on_the_marks_alone(tmp_path, seed):
    user = User(tmp_path / "p.fgbg", seed)
    user.lock = user.track
    for _ in range(50):
        user.act()
    with user.project as worked, Project.create(None, footage(LENGTH)) as direct:
        for number in NUMBERS:
            direct.add_object()
            worked.set_mask(number, 7, disc(24, 20 * number))
        for number, frame in dict.fromkeys([*user.now.marked, (1, 7), (2, 7)]):
            mark = worked.marks(number, frame)
            direct._save(number, frame, mark, mark.outline.empty())
        worked.track()
        direct.track()
        assert (stack(worked) == stack(direct)).all()
