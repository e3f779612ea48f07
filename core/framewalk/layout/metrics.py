"""The sizes, in pixels, on which the layout and whoever paints it must agree."""

TITLE_SIZE = 12  # of the fonts
DETAIL_SIZE = 10
TITLE_HEIGHT = 24.0
LINE_HEIGHT = 14.0
MARGIN = 10.0
GLYPH_WIDTH = 16.0
LABEL_HEIGHT = 14.0
TURN_RADIUS = 10.0  # a level stretch of an edge is drawn this far below its two ends
