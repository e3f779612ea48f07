"""Images: resizing, colour, files, and the boxes of object detection."""
