"""Data that leaves nothing to test. That is no error, so that one such group can't stop a whole job."""

import numpy as np

from geocluster.algorithms.estimator import Columns, Fit
from geocluster.algorithms.sample import Sample
from geocluster.notices import notice


class NothingToTestError(Exception):
    """Its message is the reason, as a clause."""

    def fit(self, sample: Sample, row_columns: Columns, cluster_columns: Columns) -> Fit:
        """Give a notice, and a fit with no cluster."""
        notice(f"There is nothing to test, since {self}.")
        return Fit(
            sample.space,
            np.full(len(sample.weights), -1),
            sample.points[:, :0],
            row_columns=row_columns,
            cluster_columns=cluster_columns,
            test={"untested": str(self)},
        )
