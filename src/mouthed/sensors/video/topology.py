"""Indices into MediaPipe's face mesh. Left and right are those of the picture."""

import numpy as np

LANDMARKS, WITH_IRISES = 468, 478
LEFT_EYE_CORNER, RIGHT_EYE_CORNER = 33, 263
LEFT_MOUTH_CORNER, RIGHT_MOUTH_CORNER = 61, 291

# Each contour runs along the lower lip from the left corner to the right one, then along the upper lip between them.
OUTER_LIPS = [61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291, 185, 40, 39, 37, 0, 267, 269, 270, 409]
INNER_LIPS = [78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308, 191, 80, 81, 82, 13, 312, 311, 310, 415]
_SEMI_OUTER_LIPS = [76, 77, 90, 180, 85, 16, 315, 404, 320, 307, 306, 184, 74, 73, 72, 11, 302, 303, 304, 408]
_SEMI_INNER_LIPS = [62, 96, 89, 179, 86, 15, 316, 403, 319, 325, 292, 183, 42, 41, 38, 12, 268, 271, 272, 407]
REFINED_LIPS = np.array(OUTER_LIPS + INNER_LIPS + _SEMI_OUTER_LIPS + _SEMI_INNER_LIPS)
"""In the order in which Attention Mesh gives them."""
