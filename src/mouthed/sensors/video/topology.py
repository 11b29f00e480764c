"""Indices into MediaPipe's face mesh. Left and right are those of the picture."""

import numpy as np

LANDMARKS, WITH_IRISES = 468, 478
APPEARANCE_VALUES = 32  # that our own tracker gives beside the landmarks
LEFT_EYE_CORNER, RIGHT_EYE_CORNER = 33, 263
LEFT_MOUTH_CORNER, RIGHT_MOUTH_CORNER = 61, 291

# Each contour runs along the lower lip from the left corner to the right one, then along the upper lip between them.
OUTER_LIPS = [61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291, 185, 40, 39, 37, 0, 267, 269, 270, 409]
INNER_LIPS = [78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308, 191, 80, 81, 82, 13, 312, 311, 310, 415]
_SEMI_OUTER_LIPS = [76, 77, 90, 180, 85, 16, 315, 404, 320, 307, 306, 184, 74, 73, 72, 11, 302, 303, 304, 408]
_SEMI_INNER_LIPS = [62, 96, 89, 179, 86, 15, 316, 403, 319, 325, 292, 183, 42, 41, 38, 12, 268, 271, 272, 407]
REFINED_LIPS = np.array(OUTER_LIPS + INNER_LIPS + _SEMI_OUTER_LIPS + _SEMI_INNER_LIPS)
"""In the order in which Attention Mesh gives them."""


RIGID = np.array([
    33, 133, 362, 263, 168, 6, 197, 195, 5, 4, 1, 8, 9, 10, 151, 127, 356, 234, 454, 116, 345, 122, 351, 188, 412, 45,
    275, 220, 440, 71, 301, 108, 337,
])  # fmt: skip
"""The nose, the corners of the eyes, the forehead and the temples, which speech does not move."""

NOSE_BASE, BELOW_LIP, CHIN, CHIN_TIP, LEFT_CHEEK, RIGHT_CHEEK = 2, 18, 199, 152, 216, 436
MOUTH = [
    *OUTER_LIPS, *INNER_LIPS, NOSE_BASE, BELOW_LIP, CHIN, CHIN_TIP, LEFT_CHEEK, RIGHT_CHEEK,
    200, 175, 164, 57, 287, 186, 410, 43, 273, 83, 313, 92, 322, 211, 431, 148, 377,
]  # fmt: skip
"""The lips and the skin around them: all that the front end keeps of a face."""
