"""What the dock shows while no project is open."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from napari.layers import Image
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QComboBox, QLabel, QVBoxLayout, QWidget

from napari_fgbg.samples import SAMPLES
from napari_fgbg.widgets import autosave
from napari_fgbg.widgets.commands import button, row

if TYPE_CHECKING:
    from napari_fgbg.widgets.workbench import Workbench

OFFERED = 4
TIME_LABELS = ("t", "time", "frame", "index")


class StartPage(QWidget):
    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench, self._layers = bench, bench.viewer.layers
        self._images: list[Image] = []
        self.layer = QComboBox(
            toolTip="On a layer with more sliders than time, the plane on show is tracked."
        )
        self.layer.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.time_axis = QComboBox(toolTip="The axis that is time.")
        self.layer.currentIndexChanged.connect(self._list_axes)
        use = button("Use this layer", "Cut objects out of this Image layer.", self._use_layer, "use_layer")
        self._from_layer = _group("Or start from a layer", self.layer, self.time_axis, use)
        self._recent = _group("Or continue")
        samples = [
            button(
                sample.title, "A short clip that comes with fgbg.", partial(bench.open, sample.movie), name
            )
            for name, sample in SAMPLES.items()
        ]
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(
            row(
                button(
                    "Open footage…",
                    "A movie, a TIFF stack, or any one image of a sequence.",
                    bench.ask_footage,
                    "footage",
                ),
                button("Open project…", "A .fgbg folder.", bench.ask_project, "project"),
            )
        )
        for group in (self._from_layer, self._recent, _group("Or try a sample", *samples)):
            layout.addWidget(group)
        layout.addStretch()
        self._later = QTimer(self, singleShot=True, interval=0)
        self._later.timeout.connect(self._list_layers)
        for event in (self._layers.events.inserted, self._layers.events.removed, self._layers.events.renamed):
            event.connect(self._layers_changed)
        self.refresh()

    def refresh(self) -> None:
        column = self._recent.layout()
        while column.count() > 1:
            column.takeAt(1).widget().setParent(None)
        visits = autosave.recent()[:OFFERED]
        for path in (visit.path for visit in visits):
            name = (
                self.fontMetrics().elidedText(path.stem, Qt.TextElideMode.ElideMiddle, 220).replace("&", "&&")
            )
            column.addWidget(button(name, str(path), partial(self._bench.open, path), "recent"))
        self._recent.setVisible(bool(visits))
        self._list_layers()

    def _layers_changed(self) -> None:
        self._later.start()

    def _list_layers(self) -> None:
        self._images = [layer for layer in reversed(self._layers) if isinstance(layer, Image)]
        self.layer.clear()
        self.layer.addItems([layer.name for layer in self._images])
        self._from_layer.setVisible(bool(self._images))

    def _list_axes(self, index: int) -> None:
        self.time_axis.clear()
        if index >= 0:
            layer = self._images[index]
            axes = list(zip(layer.axis_labels[:-2], layer.level_shapes[0], strict=False))
            self.time_axis.addItems([f"Time is axis {label} ({length} steps)" for label, length in axes])
            named = (axis for axis, (label, _) in enumerate(axes) if label.lower() in TIME_LABELS)
            self.time_axis.setCurrentIndex(next(named, 0))
        self.time_axis.setVisible(self.time_axis.count() > 1)

    def _use_layer(self) -> None:
        self._bench.use_layer(self._images[self.layer.currentIndex()], max(self.time_axis.currentIndex(), 0))


def _group(title: str, *widgets: QWidget) -> QWidget:
    group = QWidget()
    layout = QVBoxLayout(group)
    layout.setContentsMargins(0, 10, 0, 0)
    layout.setSpacing(3)
    for widget in (QLabel(f"<b>{title}</b>"), *widgets):
        layout.addWidget(widget)
    return group
