"""Distance from the nearest centre of a large cluster, so that a tiny cluster's rows are far too."""

import numpy as np

from ..numeric.nearest_neighbours import build_index
from ..numeric.shared_settings import no_warnings
from .distance_fences import distance_fence
from .knn import NeighbourDistance
from .method import DetectorFit, DetectorInput

MAX_ROWS, CLUSTERS, TINY = 20_000, 8, 0.03


def fit(setup: DetectorInput) -> DetectorFit:
    from sklearn.cluster import KMeans

    # In float32 the centre of many copies would drift off them, and they would all seem to lie apart from it.
    sample = setup.points[setup.sample(MAX_ROWS, "Found the centres")].astype(np.float64, order="C")
    with no_warnings:  # fewer distinct rows than clusters is no fault
        model = KMeans(int(np.clip(len(sample) // 20, 1, CLUSTERS)), n_init=3, random_state=setup.seed).fit(sample)  # pyright: ignore
    sizes = np.bincount(model.predict(sample), minlength=len(model.cluster_centers_))
    scorer = NeighbourDistance(
        build_index(model.cluster_centers_[(sizes >= max(TINY * len(sample), 3)) | (sizes == sizes.max())]), 1
    )
    scores = scorer.score(setup.points)
    return DetectorFit(scorer, scores, distance_fence(scores, setup.points))
