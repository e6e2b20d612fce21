"""The `fgbg` command's arguments. The work is in `commands`, which loads only when there is work to do."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import napari_fgbg
from napari_fgbg.errors import FgbgError
from napari_fgbg.process import collect_rarely, is_verbose, logged, stoppable

BAD_INPUT = 2

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


def _argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text, show_default=False)


def _log(context: typer.Context, verbose: bool) -> None:
    if verbose and not is_verbose():
        context.find_root().with_resource(logged())


Verbose = Annotated[
    bool, typer.Option("--verbose", callback=_log, help="Log what the tracker decides, to standard error.")
]
Texts = list[str] | None
Source = Annotated[
    Path,
    _argument(
        "INPUT", "A movie, a folder of images, an image or pattern of a sequence, a TIFF stack or a project."
    ),
]
Channel = Annotated[int | None, _option("--channel", "N", "The channel of a stack to use, from 0.")]
Plane = Annotated[int | None, _option("--plane", "N", "The depth plane of a stack to use, from 0.")]
Range = Annotated[str | None, _option("--range", "LOW,HIGH", "The values that show as black and as white.")]
Frames = Annotated[str | None, _option("--frames", "A-B", "Source frame numbers, both ends included.")]
Footage = Annotated[Path | None, _option("--footage", "PATH", "Where a project's footage is now.")]
Weights = Annotated[
    Path | None, _option("--weights", "DIR", "A folder with the network's model.safetensors.")
]
Overwrite = Annotated[bool, _option("--overwrite", None, "Replace files of the same names in --out.")]
Format = Annotated[
    str,
    _option(
        "--format",
        "NAME",
        "labels (the default), png, exr, cryptomatte, prores, ffv1, csv, preview, splines, ome-tiff, ctc "
        "or geff.",
    ),
]
Cutout = Annotated[bool, _option("--cutout", None, "Write the picture with its alpha, not only the matte.")]
Depth = Annotated[
    int | None, _option("--depth", "8|16", "png, ffv1: bits a channel. Default: as the footage.")
]
Layered = Annotated[bool, _option("--layered", None, "exr: one sequence with a layer for each object.")]
Rate = Annotated[float | None, _option("--rate", "FPS", "The frame rate, for footage that states none.")]
Invert = Annotated[bool, _option("--invert", None, "Write everything but the objects.")]
NoSound = Annotated[bool, _option("--no-sound", None, "Leave the footage's sound out of a movie.")]
Objects = Annotated[Texts, _option("--object", "NAME|NUMBER", "An object to take. Default: all.")]
Tracked = Annotated[Path, _argument("P.fgbg", "A tracked project.")]
SomeFrames = Annotated[
    list[str], _option("--frames", "A-B", "Source frame numbers. May be given many times.")
]
Host = Annotated[
    str | None, _option("--host", "NAME", "splines: mlt (the default), blender, nuke or after-effects.")
]
Tolerance = Annotated[
    float | None, _option("--tolerance", "PIXELS", "splines: the mean distance from the outline.")
]
Edge = Annotated[Texts, _option("--edge", "KEY=VALUE", "An edge setting for this export, such as choke=1.")]


class InOrder(TyperCommand):
    """Notes the order in which options were given, so that objects are numbered in it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        ctx.meta["order"] = [parameter.name for parameter in given]
        return super().parse_args(ctx, args)


@app.callback(invoke_without_command=True)
def fgbg(
    context: typer.Context,
    version: Annotated[bool, _option("--version", None, "Show the version.")] = False,
    verbose: Verbose = False,
) -> None:
    """Cut moving objects out of video and image stacks."""
    if version or context.invoked_subcommand is None:
        print(f"napari-fgbg {napari_fgbg.__version__}" if version else context.get_help())
        raise typer.Exit
    from napari_fgbg.runtime import prepare_jax

    prepare_jax()
    if context.invoked_subcommand != "view":
        collect_rarely()
        context.with_resource(stoppable())


@app.command()
def demo(
    out: Annotated[
        Path | None, _option("--out", "DIR", "Where to write. Default: a new fgbg-demo folder.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Track the bundled sample, with no display or download."""
    from napari_fgbg.commands.demo import run_demo

    run_demo(out, overwrite=overwrite)


@app.command()
def view(path: Annotated[Path | None, _argument("[INPUT | PROJECT]", "What to open.")] = None) -> None:
    """Open napari with the dock."""
    from napari_fgbg.commands.view import run_view

    run_view(path)


@app.command()
def info(
    source: Source,
    channel: Channel = None,
    plane: Plane = None,
    levels: Range = None,
    footage: Footage = None,
    no_shots: Annotated[
        bool, _option("--no-shots", None, "Do not read every frame to find the shots.")
    ] = False,
) -> None:
    """Describe footage or a project."""
    from napari_fgbg.commands.arguments import Reading
    from napari_fgbg.commands.info import run_info

    run_info(source, Reading(channel, plane, levels), footage=footage, find_shots=not no_shots)


@app.command(cls=InOrder)
def track(
    context: typer.Context,
    source: Source,
    mask: Annotated[
        Texts, _option("--mask", "FILE", "A matte of one object, or a label image of many.")
    ] = None,
    box: Annotated[Texts, _option("--box", "X,Y,W,H", "A box around one object, in pixels from 0.")] = None,
    point: Annotated[Texts, _option("--point", "X,Y", "A point on one object.")] = None,
    name: Annotated[Texts, _option("--name", "NAME", "A name for each object, in the order given.")] = None,
    at: Annotated[
        int | None, _option("--at", "FRAME", "The marks' frame number. Default: the first.")
    ] = None,
    frames: Frames = None,
    find_all: Annotated[
        bool, _option("--find-all", None, "Track everything like the marked objects, also what enters later.")
    ] = False,
    divisions: Annotated[
        bool, _option("--divisions", None, "End an object where it divides, and follow its daughters.")
    ] = False,
    method: Annotated[
        str | None, _option("--method", "NAME", "auto (the default), classic, levelset or smog.")
    ] = None,
    quality: Annotated[
        str | None, _option("--quality", "NAME", "auto: draft, standard (the default) or best.")
    ] = None,
    settings: Annotated[Texts, _option("--set", "KEY=VALUE", "One of the method's settings.")] = None,
    weights: Weights = None,
    project: Annotated[Path | None, _option("--project", "P.fgbg", "Save a project, or resume it.")] = None,
    out: Annotated[Path | None, _option("--out", "DIR", "Write a label PNG for each frame.")] = None,
    overwrite: Overwrite = False,
    channel: Channel = None,
    plane: Plane = None,
    levels: Range = None,
    cuts: Annotated[list[int] | None, _option("--cut", "FRAME", "Add a cut: a new shot begins here.")] = None,
    no_cuts: Annotated[
        list[int] | None, _option("--no-cut", "FRAME", "Remove the cut before this frame.")
    ] = None,
    again: Annotated[bool, _option("--again", None, "Track a project's finished frames again.")] = False,
    footage: Footage = None,
    accept_changed: Annotated[
        bool, _option("--accept-changed", None, "Keep a project's marks though its footage has changed.")
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Follow marked objects through footage, or finish a project.

    Each --mask, --box and --point may be given many times.
    With a project as INPUT, computes what is missing or stale.
    """
    from napari_fgbg.commands.arguments import Reading
    from napari_fgbg.commands.track import Request, run_track

    values = {"mask": iter(mask or ()), "box": iter(box or ()), "point": iter(point or ())}
    request = Request(
        source=source,
        marks=[(kind, next(values[kind])) for kind in context.meta["order"] if kind in values],
        names=name or [],
        at=at,
        frames=frames,
        find_all=find_all,
        divisions=divisions,
        method=method,
        quality=quality,
        settings=settings or [],
        weights=weights,
        project=project,
        out=out,
        overwrite=overwrite,
        reading=Reading(channel, plane, levels),
        cuts=cuts or [],
        no_cuts=no_cuts or [],
        again=again,
        footage=footage,
        accept_changed=accept_changed,
    )
    run_track(request)


@app.command()
def export(
    project: Tracked,
    out: Annotated[
        Path, _option("--out", "PATH", "A folder, or a file or pattern for all objects together.")
    ],
    format: Format = "labels",
    objects: Objects = None,
    subtract: Annotated[
        Texts, _option("--subtract", "NAME|NUMBER", "An object to hold out of each matte.")
    ] = None,
    frames: Frames = None,
    cutout: Cutout = False,
    invert: Invert = False,
    no_sound: NoSound = False,
    depth: Depth = None,
    layered: Layered = False,
    rate: Rate = None,
    host: Host = None,
    tolerance: Tolerance = None,
    edge: Edge = None,
    overwrite: Overwrite = False,
    footage: Footage = None,
) -> None:
    """Write a project's mattes, cut-outs, labels or table."""
    from napari_fgbg.commands.export import delivery, run_export

    wanted = delivery(
        edge or [],
        format=format,
        cutout=cutout,
        invert=invert,
        sound=not no_sound,
        depth=depth,
        layered=layered,
        rate=rate,
        host=host,
        tolerance=tolerance,
    )
    run_export(
        project,
        out,
        wanted,
        objects=objects or [],
        subtract=subtract or [],
        frames=frames,
        overwrite=overwrite,
        footage=footage,
    )


@app.command()
def render(
    project: Tracked,
    effect: Annotated[str, _option("--effect", "NAME", "over, blur, pixelate, remove or crop.")],
    out: Annotated[
        Path, _option("--out", "PATH", "A .mp4, .mov or .mkv; a .png, .exr or .tif pattern; or a folder.")
    ],
    background: Annotated[
        str | None, _option("--background", "FILE", "over: an image, a sequence, a movie or #rrggbb.")
    ] = None,
    objects: Objects = None,
    frames: Frames = None,
    margin: Annotated[
        float | None,
        _option("--margin", "PERCENT", "Room around an object, as a share of its size. Default: 6."),
    ] = None,
    cells: Annotated[
        int | None, _option("--cells", "N", "blur, pixelate: colours kept along an object. Default: 8.")
    ] = None,
    steadiness: Annotated[
        float | None, _option("--steadiness", "FRAMES", "crop: how far motion is smoothed. Default: 6.")
    ] = None,
    edge: Edge = None,
    rate: Rate = None,
    no_sound: NoSound = False,
    overwrite: Overwrite = False,
    footage: Footage = None,
) -> None:
    """Put objects over a background, hide them, remove them or follow them."""
    from napari_fgbg.commands.render import run_render

    fields = {"effect": effect, "margin": margin, "cells": cells, "steadiness": steadiness, "rate": rate}
    run_render(
        project,
        out,
        {name: value for name, value in fields.items() if value is not None} | {"sound": not no_sound},
        background=background,
        objects=objects or [],
        frames=frames,
        edge=edge or [],
        overwrite=overwrite,
        footage=footage,
    )


@app.command()
def accept(
    project: Tracked,
    frames: SomeFrames,
    objects: Objects = None,
    undo: Annotated[bool, _option("--undo", None, "Make accepted frames doubtful again.")] = False,
    footage: Footage = None,
) -> None:
    """Pass doubtful frames that you have looked at, for as long as their masks stay the same."""
    from napari_fgbg.commands.review import run_review

    run_review(project, "unaccept" if undo else "accept", objects or [], frames, footage=footage)


@app.command()
def lock(
    project: Tracked,
    frames: SomeFrames,
    objects: Objects = None,
    undo: Annotated[bool, _option("--undo", None, "Unlock them.")] = False,
    footage: Footage = None,
) -> None:
    """Keep frames exactly as they are, whatever is edited or tracked later."""
    from napari_fgbg.commands.review import run_review

    run_review(project, "unlock" if undo else "lock", objects or [], frames, footage=footage)


@app.command()
def evaluate(
    masks: Annotated[Path, _argument("MASKS", "A folder of label images.")],
    truth: Annotated[Path, _argument("TRUTH", "A folder of true label images for the same frames.")],
) -> None:
    """Score masks against the truth, as DAVIS does."""
    from napari_fgbg.commands.evaluate import run_evaluate

    run_evaluate(masks, truth)


@app.command()
def batch(
    projects: Annotated[list[Path], _argument("P.fgbg...", "Marked projects.")],
    out: Annotated[Path | None, _option("--out", "DIR", "Export each shot into it, under its name.")] = None,
    format: Format = "labels",
    cutout: Cutout = False,
    invert: Invert = False,
    no_sound: NoSound = False,
    depth: Depth = None,
    layered: Layered = False,
    rate: Rate = None,
    host: Host = None,
    tolerance: Tolerance = None,
    edge: Edge = None,
    overwrite: Overwrite = False,
    weights: Weights = None,
    workers: Annotated[
        int | None, _option("--workers", "N", "Local processes. Default: one for 4 cores.")
    ] = None,
    scheduler: Annotated[str | None, _option("--scheduler", "ADDRESS", "A running dask scheduler.")] = None,
    verbose: Verbose = False,
) -> None:
    """Track and export many projects, on this machine or a farm."""
    from napari_fgbg.commands.batch import run_batch
    from napari_fgbg.commands.export import delivery

    wanted = delivery(
        edge or [],
        format=format,
        cutout=cutout,
        invert=invert,
        sound=not no_sound,
        depth=depth,
        layered=layered,
        rate=rate,
        host=host,
        tolerance=tolerance,
    )
    if not run_batch(
        projects, out, wanted, overwrite=overwrite, weights=weights, workers=workers, scheduler=scheduler
    ):
        raise typer.Exit(1)


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 on success, 2 and one line on bad input, 130 on Ctrl-C, and 1 if a batch shot failed."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows cannot carry every letter of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # On Windows, typer would turn the pattern of a sequence into the names of its files.
        sys.exit(app(arguments, prog_name="fgbg", standalone_mode=False, windows_expand_args=False) or 0)
    except typer.TyperException as error:
        message = error.format_message()
    except (FgbgError, OSError) as error:
        message = str(error)
    except MemoryError:
        message = "there is not enough memory for this job; close other programs, or use smaller frames"
    print("fgbg:", *message.splitlines(), file=sys.stderr)
    sys.exit(BAD_INPUT)
