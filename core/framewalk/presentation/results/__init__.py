"""A run's outputs as answers: classes, boxes, points, a mask or a waveform."""
