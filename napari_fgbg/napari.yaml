name: napari-fgbg
display_name: fgbg
categories: [Segmentation, Annotation, IO]
contributions:
  commands:
    - id: napari-fgbg.roto
      title: Cut out a moving object
      python_name: napari_fgbg.widgets.workbench:Workbench
    - id: napari-fgbg.read
      title: Open footage or a project, lazily
      python_name: napari_fgbg.layers.reader:get_reader
    - id: napari-fgbg.fox
      title: Open the fox sample
      python_name: napari_fgbg.layers.reader:fox
    - id: napari-fgbg.koi
      title: Open the koi sample
      python_name: napari_fgbg.layers.reader:koi
  widgets:
    - command: napari-fgbg.roto
      display_name: Roto
  readers:
    - command: napari-fgbg.read
      accepts_directories: true
      filename_patterns: [
        "*.fgbg",
        "*.mp4", "*.m4v", "*.mov", "*.mkv", "*.webm", "*.avi", "*.gif", "*.mxf",
        "*.ts", "*.mts", "*.m2ts", "*.mpg", "*.mpeg", "*.wmv", "*.h264",
        "*.exr", "*.dpx", "*.png", "*.jpg", "*.jpeg", "*.bmp", "*.tga", "*.webp", "*.tif", "*.tiff",
      ]
  sample_data:
    - command: napari-fgbg.fox
      key: fox
      display_name: Fox in a meadow
    - command: napari-fgbg.koi
      key: koi
      display_name: Three koi in a pond
  menus:
    napari/layers/segment:
      - command: napari-fgbg.roto
    napari/layers/track:
      - command: napari-fgbg.roto
    napari/layers/annotate:
      - command: napari-fgbg.roto
