"""Grids, masks, boxes and polygons, in LPS millimetres. Knows no file and no track."""
