import contextlib
import gc
import itertools
import threading
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from core_jax import Box, Result
from napari_fgbg import FgbgError, Project
from napari_fgbg.project import driver
from tests.wanderer import SIZE, Wanderer, disc, footage, marked, stack, where


def unbroken(**options):
    with marked(**options) as project:
        project.track()
        return stack(project)


def turns(project, **options):
    """The object and frame of each result, in the order in which they are kept."""
    kept = []
    list(project.tracking(on_result=lambda number, result: kept.append((number, result.frame)), **options))
    return kept


def take(steps, count):
    with contextlib.closing(steps):
        return list(itertools.islice(steps, count))


def test_spans_meet_half_way_and_run_up_to_an_absent_mark(spans):
    with marked(at=(11, 2)) as project:
        project.declare_absent(1, 20)
        project.track()
    described = {(s.anchor.frame, s.last, s.far and s.far.frame, s.first and s.first.frame) for s, _ in spans}
    assert described == {(2, 0, None, 11), (2, 6, 11, 11), (11, 7, 2, None), (11, 19, None, None)}


def test_stopping_and_reopening_at_every_step_repeats_no_work_and_gives_the_unbroken_result(tmp_path):
    expected, steps = unbroken(at=(4, 15)), Wanderer.steps
    marked(tmp_path / "p.fgbg", at=(4, 15)).close()
    for _ in range(steps):
        with Project.open(tmp_path / "p.fgbg") as project:
            take(project.tracking(), 2)
            labels = stack(project)
    assert (labels == expected).all()
    assert Wanderer.steps == 2 * steps


def test_one_frame_at_a_time_is_one_frame_and_the_same_result():
    with marked() as project:
        for frame in range(5, 24):
            project.track(frames=range(frame, frame + 1))
            assert project.unfinished(1) == [0, 1, 2, 3, *range(frame + 1, 24)]
        assert Wanderer.steps == 19
        project.track(direction="backward")
        assert (stack(project) == unbroken()).all()


@pytest.mark.parametrize(
    ("options", "finished"),
    [
        ({"direction": "forward"}, range(4, 24)),
        ({"direction": "backward"}, range(5)),
        ({"direction": "forward", "start": 2}, range(2, 24)),
        ({"frames": range(10, 12)}, range(4, 12)),
    ],
)
def test_tracking_covers_what_was_asked_and_counts_it(options, finished):
    with marked() as project:
        reported = []
        progress = list(
            project.tracking(on_result=lambda _, result: reported.append(result.frame), **options)
        )
        assert where(~project.timeline(1).untracked) == list(finished) == sorted([4, *reported])
        assert (progress[0], progress[-1]) == ((0, len(reported)), (len(reported), len(reported)))


def test_objects_advance_together_but_only_so_many_at_once(monkeypatch):
    monkeypatch.setattr(driver, "MAX_RUNNING", 2)
    with marked(at=()) as project:
        for number in (1, *(project.add_object() for _ in range(3))):
            project.set_mask(number, 0, disc(20, 10 * number))
        firsts = [(number, frame) for number, frame in turns(project) if frame % 3 == 1]
    assert firsts == [(n, frame) for pair in ((1, 2), (3, 4)) for frame in range(1, 24, 3) for n in pair]


def test_neighbours_take_their_turns_one_after_another(monkeypatch):
    monkeypatch.setattr(driver, "STRIP", 24)
    with marked(at=()) as project:
        for place in [(40, 50), (8, 10), (40, 10), (8, 50)]:
            project.set_mask(project.add_object(), 0, disc(*place, 4))
        assert [number for number, _ in turns(project, frames=range(2))] == [3, 5, 4, 2]


def test_steps_from_one_frame_are_taken_at_once_and_each_sees_the_others_finished_up_to_there(monkeypatch):
    meeting, step, seen = threading.Barrier(2, timeout=60), Wanderer.step, []

    def meet(self, span, state):
        meeting.wait()
        state_after, results = step(self, span, state)
        seen.append(len(span.others(state.frame, Box(0, 0, *SIZE))))
        return state_after, [Result.judged(result.frame, span.anchor.outline, 1.0) for result in results]

    monkeypatch.setattr(driver, "cores", lambda: 2)
    monkeypatch.setattr(Wanderer, "step", meet)
    with marked(at=(0,)) as project:
        project.set_mask(project.add_object(), 0, disc(30, 50))
        project.track()
    assert seen == [1] * 16


def test_no_thread_outlives_tracking_that_is_stopped():
    with marked(at=(0,)) as project:
        project.set_mask(project.add_object(), 0, disc(30, 50))
        assert take(project.tracking(), 4)[-1].done
        assert not [thread for thread in threading.enumerate() if thread.name.startswith("fgbg-ahead")]


def test_results_are_saved_every_minute_however_slow_the_disk(tmp_path, monkeypatch):
    clock = itertools.count(step=100)
    monkeypatch.setattr(driver, "time", types.SimpleNamespace(monotonic=lambda: next(clock)))
    with marked(tmp_path / "p.fgbg") as project:
        for done, total in project.tracking():
            with Project.open(project.path, read_only=True) as saved:
                assert len(saved.unfinished(1)) == total - done


def test_memory_does_not_follow_the_frames_tracked(monkeypatch):
    monkeypatch.setattr(driver, "LONGEST_UNSAVED_SECONDS", 0)
    monkeypatch.setattr(driver, "SAVE_SECONDS", 0)
    held = {}
    with marked(clip=np.tile(footage(13), (37, 1, 1, 1)), at=(0,)) as project:
        for done, _ in project.tracking():
            if done == 210:
                tracemalloc.start()
            if done in (300, 480):
                gc.collect()
                held[done] = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert (held[480] - held[300]) / 180 < 700, "an outline takes over 2,000 bytes"


def test_reads_and_edits_go_on_during_a_step_and_its_outdated_results_are_dropped(monkeypatch):
    expected = unbroken(at=(4, 6))
    entered, released, step = threading.Event(), threading.Event(), Wanderer.step

    def held(*arguments):
        entered.set()
        assert released.wait(60)
        return step(*arguments)

    monkeypatch.setattr(Wanderer, "step", held)
    with marked() as project, ThreadPoolExecutor() as pool:
        tracking = pool.submit(project.track)
        assert entered.wait(60)
        assert project.labels(4).any()
        assert project.timeline(1).untracked.sum() == 23
        project.set_mask(1, 6, disc(20, 26))
        released.set()
        tracking.result()
        assert (stack(project) == expected).all()


def test_an_object_can_be_removed_while_it_is_tracked():
    with marked() as project:
        steps = project.tracking()
        list(itertools.islice(steps, 2))
        project.remove_object(1)
        assert list(steps) == []


def test_a_failing_tracker_keeps_what_it_finished(tmp_path, monkeypatch):
    step = Wanderer.step
    with marked(tmp_path / "p.fgbg") as project, monkeypatch.context() as patch:
        patch.setattr(
            Wanderer, "step", lambda self, span, state: step(self, span, state) if state.frame < 10 else 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            project.track()
    with Project.open(tmp_path / "p.fgbg") as project:
        assert project.unfinished(1, range(4, 24)) == list(range(11, 24))
        project.track()
        assert (stack(project) == unbroken()).all()


def test_there_must_be_a_mark():
    with marked(at=()) as project, pytest.raises(FgbgError, match="mark an object first"):
        project.tracking()
