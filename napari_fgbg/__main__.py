"""`python -m napari_fgbg` is `fgbg`."""

from napari_fgbg.cli import main

if __name__ == "__main__":
    main()
