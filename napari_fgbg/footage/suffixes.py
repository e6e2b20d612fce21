"""The file name endings that are footage, in lower case."""

TIFF_SUFFIXES = (".tif", ".tiff")
IMAGE_SUFFIXES = (".exr", ".dpx", ".png", ".jpg", ".jpeg", ".bmp", ".tga", ".webp", *TIFF_SUFFIXES)
MOVIE_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".mxf"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".h264"),
)
SUFFIXES = MOVIE_SUFFIXES + IMAGE_SUFFIXES
