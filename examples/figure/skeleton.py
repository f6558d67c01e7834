"""The keypoints that the model finds, and how to read them from its heatmaps."""

import numpy as np
from numpy.typing import NDArray

# Figures face the viewer; left and right are the viewer's.
KEYPOINTS = (
    "head",
    *(
        f"{side} {joint}"
        for side in ("left", "right")
        for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    ),
)
HEAD = 0
LEFT_ARM, LEFT_LEG, RIGHT_ARM, RIGHT_LEG = (1, 2, 3), (4, 5, 6), (7, 8, 9), (10, 11, 12)
TORSO = (LEFT_ARM[0], RIGHT_ARM[0], RIGHT_LEG[0], LEFT_LEG[0])


def locate(heatmaps: NDArray[np.float32], width: int, height: int) -> NDArray[np.float64]:
    """Returns the (x, y) of each heatmap's peak, in the pixels of a width x height image.

    A cell covers several pixels, so the peak is refined to the centre of mass of the cells around it.
    """
    _, rows, columns = heatmaps.shape
    y, x = np.mgrid[:rows, :columns]
    points = []
    for heatmap in heatmaps:
        peak_y, peak_x = divmod(int(heatmap.argmax()), columns)
        mass = heatmap * ((abs(y - peak_y) <= 2) & (abs(x - peak_x) <= 2))
        points.append([np.average(x, weights=mass), np.average(y, weights=mass)])
    pixels: NDArray[np.float64] = (np.array(points) + 0.5) * (width / columns, height / rows)
    return pixels
