"""scikit-learn's checks of the estimator protocol."""

import warnings

from sklearn.utils.estimator_checks import check_estimator


def failed_checks(estimator):
    """The name and error of each check that `estimator` fails."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The checks provoke warnings on purpose.
        results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    return {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
