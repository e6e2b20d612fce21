"""Footage and projects as napari layers: the reader, the writer and the samples. Needs no Qt."""
