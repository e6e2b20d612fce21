import contextlib
import csv
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import napari_fgbg
from napari_fgbg import FgbgError, Project, methods, process, samples
from napari_fgbg.commands import track as track_command
from napari_fgbg.commands.report import runs
from napari_fgbg.project import driver
from tests.wanderer import Wanderer, disc, footage


def written(folder):
    return np.stack([np.array(Image.open(path)) for path in sorted(Path(folder).glob("*.png"))])


def content(path):
    if path.suffix != ".sqlite":
        return path.is_file() and path.read_bytes()
    with contextlib.closing(sqlite3.connect(path)) as database:
        return sorted(database.iterdump())


def tree():
    return {path: content(path) for path in Path().rglob("*")}


@contextlib.contextmanager
def before_step(monkeypatch, count, action):
    """Do something when the tracker has taken `count` more steps, one at a time."""
    at, step = Wanderer.steps + count, Wanderer.step

    def hooked(*arguments):
        if Wanderer.steps == at:
            action()
        return step(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Wanderer, "step", hooked)
        patch.setattr(driver, "MOST_THREADS", 1)
        yield


def raising(error, once=None):
    """An action that raises an error, once a file has appeared if one is named."""

    def action():
        deadline = time.monotonic() + 60
        while once and not Path(once).exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        raise error

    return action


@pytest.mark.usefixtures("cheap")
class TestTrack:
    def test_the_command_and_the_function_give_the_same_masks(self, fgbg):
        run = fgbg("track plate --mask labels.png --box 30,5,12,9 --point 9,38 --at 1005 --out out")
        assert (run.code, run.err) == (0, "")
        assert sorted(path.name for path in Path("out").iterdir()) == [
            f"plate.{n}.png" for n in range(1001, 1013)
        ]
        labels = written("out")
        assert labels[4, [12, 34, 6, 38], [12, 50, 40, 9]].tolist() == [3, 7, 8, 9]
        fgbg("track plate --mask labels.png --box 30,5,12,9 --at 1005 --out two")
        assert (
            napari_fgbg.track(footage(12), mask="labels.png", box=(30, 5, 12, 9), at=4) == written("two")
        ).all()

    def test_objects_are_numbered_and_named_in_the_order_given(self, fgbg):
        marks = "--point 9,38 --mask matte.png --box 44,2,9,9 --mask matte.png"
        run = fgbg(f"track plate {marks} --name a --name [b] --name c --project p.fgbg --name", "ø 雪")
        with Project.open("p.fgbg") as project:
            assert {n: thing.name for n, thing in project.objects.items()} == {
                1: "[b]",
                2: "a",
                3: "c",
                4: "ø 雪",
            }
            assert project.marks(2, 0).clicks and project.marks(3, 0).box
            doubtful = runs(1001 + np.flatnonzero(project.timeline(1).doubtful))
        assert "100" in doubtful
        assert any("[b]" in line and doubtful in line for line in run.out.splitlines())

    def test_a_range_is_inclusive_and_can_be_extended_later(self, fgbg):
        fgbg("track plate --mask matte.png --frames 1003-1006 --project p.fgbg --out part")
        assert sorted(path.stem for path in Path("part").iterdir()) == [
            f"plate.{n}" for n in range(1003, 1007)
        ]
        assert (written("part")[0] == disc(24, 30)).all()
        assert fgbg("track p.fgbg --frames 1001-1012 --out all").code == 0
        assert (written("all")[2:6] == written("part")).all()

    @pytest.mark.parametrize("project", ["", "--project p.fgbg"])
    def test_ctrl_c_keeps_the_work_and_says_how_to_go_on(self, fgbg, monkeypatch, project):
        fgbg("track plate --mask labels.png --out unbroken")
        steps = Wanderer.steps
        with before_step(monkeypatch, 3, raising(KeyboardInterrupt, once="out/plate.1001.png")):
            run = fgbg(f"track plate --mask labels.png --out out {project}")
        assert run.code == 130
        assert fgbg("", *shlex.split(run.err.partition("with: fgbg")[2])).code == 0
        assert (written("out") == written("unbroken")).all()
        assert Wanderer.steps == 2 * steps

    def test_a_stopped_run_replaces_nothing_until_it_is_finished(self, fgbg, monkeypatch):
        fgbg("track plate --mask labels.png --out new")
        fgbg("track plate --mask matte.png --out out")
        old = written("out")
        with before_step(monkeypatch, 6, raising(KeyboardInterrupt)):
            run = fgbg("track plate --mask labels.png --out out --overwrite")
        assert (written("out") == old).all()
        assert fgbg("", *shlex.split(run.err.partition("with: fgbg")[2])).code == 0
        assert (written("out") == written("new")).all()

    def test_a_folder_is_completed_only_if_it_holds_this_projects_labels(self, fgbg):
        fgbg("track plate --mask labels.png --project p.fgbg --out out")
        labels = written("out")
        assert "already exists" in fgbg("track p.fgbg --out out").err
        Path("out/plate.1005.png").unlink()
        assert fgbg("track p.fgbg --out out").code == 0
        assert (written("out") == labels).all()
        Path("out/plate.1005.png").unlink()
        shutil.copy("matte.png", "out/plate.1003.png")
        before = tree()
        assert "already exists" in fgbg("track p.fgbg --out out").err
        assert tree() == before

    def test_an_early_failure_leaves_nothing(self, fgbg, monkeypatch):
        before = tree()
        with before_step(monkeypatch, 2, raising(FgbgError("bad frame"), once="out/plate.1001.png")):
            assert fgbg("track plate --mask matte.png --out out")[::2] == (2, "fgbg: bad frame\n")
        assert tree() == before

    def test_a_project_keeps_its_method_if_the_new_one_cannot_run(self, fgbg, monkeypatch):
        fgbg("track plate --mask matte.png --method classic --project p.fgbg")
        before = tree()
        monkeypatch.setattr(Wanderer, "__init__", lambda *_, **__: raising(FgbgError("no weights"))())
        assert fgbg("track p.fgbg --method auto")[::2] == (2, "fgbg: no weights\n")
        assert tree() == before
        assert fgbg("track p.fgbg --out out").code == 0

    @pytest.mark.parametrize("refused", ["--set nope=1", "--frames 1-2", "--again --cut 1004 --out out"])
    def test_a_refused_command_leaves_a_project_on_its_footage_and_finished(self, fgbg, refused):
        fgbg("track plate --mask matte.png --project p.fgbg --out out")
        Path("wrong").mkdir()
        for number, frame in enumerate(footage(12, seed=1), 1001):
            Image.fromarray(frame).save(f"wrong/plate.{number}.png")
        before = tree()
        assert fgbg(f"track p.fgbg --footage wrong --accept-changed {refused}").code == 2
        assert tree() == before
        assert fgbg("export p.fgbg --out again").code == 0

    def test_a_late_failure_keeps_the_work(self, fgbg, monkeypatch):
        monkeypatch.setattr(track_command, "WORTH_KEEPING_SECONDS", -1)

        with before_step(monkeypatch, 2, raising(FgbgError("the disk is full"))):
            run = fgbg("track plate --mask matte.png --out out")
        assert (run.code, run.err.count("\n")) == (2, 1)
        assert "the disk is full; the work so far is saved" in run.err
        with Project.open("out.fgbg") as project:
            assert project.unfinished(1) == list(range(7, 12))

    def test_the_same_command_resumes_its_project_and_another_is_refused(self, fgbg):
        command = "track plate --mask matte.png --box 50,30,30,9 --point 9,38 --project p.fgbg"
        fgbg(command)
        steps, before = Wanderer.steps, tree()
        for other in (
            command.replace("9,38", "9,39"),
            command.replace("--point 9,38", ""),
            f"{command} --at 1002",
            f"{command} --channel 1",
            f"{command} --name a --name b --name c",
        ):
            assert "holds other footage, objects or marks" in fgbg(f"{other} --overwrite").err
        assert tree() == before
        assert fgbg(f"{command} --out out").code == 0
        assert Wanderer.steps == steps

    def test_a_command_without_a_range_finishes_the_whole_of_a_project_begun_with_one(self, fgbg):
        fgbg("track plate --mask matte.png --frames 1001-1003 --project p.fgbg")
        fgbg("track plate --mask matte.png --project p.fgbg --out out")
        assert (written("out") == napari_fgbg.track("plate", "matte.png")).all()

    @pytest.mark.parametrize("number", process.STOP_SIGNALS)
    def test_being_told_to_stop_keeps_the_work_even_if_told_twice(self, fgbg, monkeypatch, number):
        save_as, before = Project.save_as, signal.signal(number, signal.SIG_DFL)
        monkeypatch.setattr(Project, "save_as", lambda *given: (signal.raise_signal(number), save_as(*given)))
        with before_step(monkeypatch, 2, lambda: signal.raise_signal(number)):
            run = fgbg("track plate --mask matte.png --out out")
        assert (run.code, signal.signal(number, before)) == (130, signal.SIG_DFL)
        with Project.open("out.fgbg") as project:
            assert project.unfinished(1) == list(range(7, 12))

    def test_a_tilde_that_the_shell_left_is_the_home_folder(self, fgbg, monkeypatch):
        for name in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(name, str(Path("home").absolute()))
        for _ in range(2):
            assert fgbg("track plate --mask matte.png --project=~/p.fgbg").code == 0
        assert fgbg("info home/p.fgbg").code == 0

    def test_settings_are_saved_and_changing_them_tracks_again(self, fgbg):
        fgbg("track plate --mask matte.png --method smog --set particles=12 --project p.fgbg --out a")
        assert "smog, standard, particles=12" in fgbg("info p.fgbg").out
        fgbg("track p.fgbg --out b")
        fgbg("track p.fgbg --set particles=13 --out c")
        assert (written("a") == written("b")).all()
        assert (written("a") != written("c")).any()

    def test_files_are_replaced_only_when_told(self, fgbg):
        fgbg("track plate --mask matte.png --out out")
        assert fgbg("track plate --mask labels.png --out out --overwrite").code == 0
        assert written("out").max() == 7


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bogus", "No such command"),
        ("track", "Missing argument"),
        ("track plate --bogus", "No such option"),
        ("track plate --mask", "requires an argument"),
        ("track plate --mask matte.png --at one --out o", "'--at'"),
        ("track nowhere.mp4 --mask matte.png --out o", "nowhere.mp4 does not exist"),
        ("track broken.mp4 --mask matte.png --out o", "broken.mp4"),
        ("track stack.tif --mask matte.png --out o", "with --plane"),
        ("track plate --out o", "nothing to track"),
        ("track plate --mask matte.png", "kept nowhere"),
        ("track plate --mask nowhere.png --out o", "nowhere.png"),
        ("track plate --mask empty.png --out o", "'empty.png' is empty"),
        ("track plate --mask small.png --out o", "64×48"),
        ("track plate --mask labels.png --mask labels.png --out o", "both have object 3"),
        pytest.param("track plate --out o" + " --point 1,1" * 2001, "past the limit of 2,000", id="crowd"),
        ("track plate --box 1,2,3 --out o", "'1,2,3' is not X,Y,W,H"),
        ("track plate --box 1,2,0,4 --out o", "at least one pixel"),
        ("track plate --box 5,5,9,9 --box 70,5,9,9 --project n.fgbg", "outside the 64×48 frame"),
        ("track plate --point nan,2 --out o", "not X,Y"),
        ("track plate --point 2,48 --out o", "outside the 64×48 frame"),
        ("track plate --mask matte.png --at 0 --out o", "1001-1012"),
        ("track plate --mask matte.png --frames 1005-1002 --out o", "ends before it starts"),
        ("track plate --mask matte.png --frames 1005:1009 --out o", "is not A-B"),
        ("track plate --mask matte.png --frames 1005-1009 --at 1002 --out o", "not within --frames"),
        ("track plate --mask matte.png --method magic --out o", "no method 'magic'"),
        ("track plate --mask matte.png --quality fine --out o", "no quality 'fine'"),
        ("track plate --mask matte.png --set speed --out o", "not KEY=VALUE"),
        ("track plate --mask matte.png --set warp=9 --out o", "no setting 'warp'"),
        ("track plate --mask labels.png --name a --out o", "2 objects and 1 of --name"),
        ("track plate --mask labels.png --name a --name a --out o", "called 'a'"),
        ("track plate --mask matte.png --out taken --project n.fgbg", "already exists"),
        ("track plate --mask matte.png --out plate --overwrite", "source footage"),
        ("track plate --mask matte.png --out broken.mp4/o", "is not a folder"),
        ("track plate --mask matte.png --project matte.png", "already exists"),
        ("track plate --mask matte.png --project taken", "is not a project"),
        ("track plate --mask matte.png --project matte.png/p.fgbg", "p.fgbg"),
        ("track plate --mask matte.png --range 5 --out o", "'5' is not LOW,HIGH"),
        ("track plate --mask matte.png --range 9,5 --out o", "range"),
        ("track plate --mask matte.png --cut 7 --project n.fgbg", "1001-1012"),
        ("track plate --mask matte.png --cut 1004 --no-cut 1004 --out o", "both name frame 1004"),
        ("track p.fgbg --no-cut 1004", "1004"),
        ("track p.fgbg --cut 1001", "1001"),
        ("track p.fgbg --cut 1004 --out taken", "already exists"),
        ("track p.fgbg --range 0,9 --set nope=1", "nope"),
        ("track nowhere.fgbg", "does not exist"),
        ("track p.fgbg --box 1,1,5,5", "takes no marks"),
        ("track p.fgbg --method smog --out taken", "already exists"),
        ("export p.fgbg", "Missing option '--out'"),
        ("export p.fgbg --out o", "1002-1012"),
        ("export p.fgbg --format gif --out o", "format='gif'"),
        ("export p.fgbg --format png --depth 12 --out o", "depth="),
        ("export p.fgbg --format csv --cutout --out o", "does not apply"),
        ("export p.fgbg --format png --edge choke=99 --out o", "choke='99'"),
        ("export p.fgbg --object fox --out o", "no object 'fox'"),
        ("export plate --out o", "is not a project"),
        ("info p.fgbg --channel 1", "go with footage"),
        ("info plate --footage plate", "with a project"),
        ("track plate --mask matte.png --accept-changed --out o", "go with a project"),
        pytest.param("track plate --mask matte.png --out o --name \udcf8", "unicode", id="latin-1"),
        ("view broken.mp4", "not a movie"),
        ("view nowhere.fgbg", "does not exist"),
        ("info nowhere.mov", "does not exist"),
        ("evaluate taken nowhere", "is not a folder"),
        ("evaluate taken plate", "no mask for 'plate.1002.png'"),
        ("demo --out matte.png", "is not a folder"),
        ("batch p.fgbg --workers 0", "at least 1"),
        ("batch p.fgbg --format exr", "need --out"),
        ("batch p.fgbg taken/P.fgbg --out o", "one folder"),
    ],
)
def test_bad_input_gets_one_line_before_any_tracking_and_changes_nothing(fgbg, cheap, line, cause):
    Path("broken.mp4").write_text("not a movie")
    Image.new("L", (64, 48)).save("empty.png")
    Image.new("L", (32, 24), 255).save("small.png")
    tifffile.imwrite("stack.tif", np.zeros((2, 5, 48, 64), np.uint8), imagej=True, metadata={"axes": "TZYX"})
    Path("taken").mkdir()
    shutil.copy("matte.png", "taken/plate.1001.png")
    with Project.create("p.fgbg", "plate") as project:
        project.set_mask(project.add_object(), 0, disc(9, 9))
    before = tree()
    run = fgbg(line)
    assert (run.code, run.out, run.err.count("\n"), Wanderer.steps) == (2, "", 1, 0)
    assert cause in run.err
    assert tree() == before


@pytest.mark.parametrize("method", methods.METHODS)
def test_every_setting_can_be_given_as_text(fgbg, cheap, method):
    options = [f"--set={name}={value}" for name, value in methods.settings_for(method)]
    assert fgbg(f"track plate --mask matte.png --method {method} --project p.fgbg", *options)[::2] == (0, "")
    with Project.open("p.fgbg") as project:
        assert project.settings == {}


def test_export_takes_objects_a_range_and_edges_without_changing_the_project(fgbg, cheap):
    fgbg("track plate --mask labels.png --name cat --name dog --project p.fgbg --out labels")
    assert fgbg("export p.fgbg --format csv --object dog --frames 1002-1003 --out t.csv").code == 0
    assert [row["frame"] for row in csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines())] == [
        "1002",
        "1003",
    ]
    hard = "export p.fgbg --format png --depth 16 --object 3 --frames 1001 --edge soft=false"
    fgbg(f"{hard} --out hard")
    fgbg(f"{hard} --edge choke=2 --out choked")
    assert (written("hard") == (written("labels")[:1] == 3) * 65535).all()
    assert 0 < written("choked").sum() < written("hard").sum()
    with Project.open("p.fgbg") as project:
        assert project.objects[3].edge.soft


def test_info_gives_source_frame_numbers(fgbg):
    out = fgbg("info plate/plate.1004.png").out
    assert "12, numbered 1001-1012" in out
    assert "64x48" in out


def test_evaluate_scores_each_object_on_the_inner_frames(fgbg):
    truth = np.zeros((4, 48, 64), np.uint8)
    truth[:, 4:14, 4:24], truth[:, 30:40, 30:40] = 1, 2
    masks = truth.copy()
    masks[[0, -1]], masks[1, 4:14, 14:24], masks[2, 30:40, 30:40] = 0, 0, 5
    for name, stack in (("truth", truth), ("masks", masks)):
        Path(name).mkdir()
        for index, frame in enumerate(stack):
            Image.fromarray(frame).save(f"{name}/{name}{index:0{len(name)}d}.png")
    rows = {line.split()[0]: line.split()[1:] for line in fgbg("evaluate masks truth").out.splitlines()}
    assert list(rows) == ["object", "1", "2", "mean"]
    assert (rows["1"][0], rows["2"], rows["mean"][0]) == ("0.750", ["0.500"] * 3, "0.625")


def test_the_demo_writes_masks_and_a_preview_and_can_be_run_again(fgbg, monkeypatch):
    fox = samples.SAMPLES["fox"]
    for folder in ("frames", "truth"):
        Path(folder).mkdir()
    with napari_fgbg.open_clip(fox.movie) as clip:
        for index, mask in enumerate(sorted(fox.masks.iterdir())[:3]):
            Image.fromarray(clip[index]).save(f"frames/{mask.name}", compress_level=1)
            shutil.copy(mask, "truth")
    monkeypatch.setitem(samples.SAMPLES, "fox", samples.Sample("Short fox", Path("frames"), Path("truth")))
    for folder in ("fgbg-demo", "fgbg-demo-2"):
        run = fgbg("demo")
        assert float(run.out.partition("truth: ")[2].split()[0]) > 0.85
        assert len(written(f"{folder}/masks")) == len(napari_fgbg.open_clip(f"{folder}/preview.mp4")) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_view_without_a_display_says_so(fgbg, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert fgbg("view plate")[::2] == (
        2,
        "fgbg: there is no display for napari; fgbg track and fgbg export work without one\n",
    )


def test_long_lists_of_frames_are_cut_short():
    assert runs([]) == "none"
    assert runs([3, 4, 5, 9]) == "3-5, 9"
    assert runs(range(0, 40, 2)).endswith("12, 14, ... (20 in all)")


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import napari_fgbg as n; n.Project, n.track, n.open_clip", {"jax", "qtpy", "napari"}),
        (
            "from napari_fgbg.cli import app; app(['track', '--help'], standalone_mode=False)",
            {"numpy", "rich"},
        ),
    ],
)
def test_nothing_heavy_loads_until_it_is_needed(code, unwanted):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not unwanted & set(loaded.split())
