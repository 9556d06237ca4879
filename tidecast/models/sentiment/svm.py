"""Support vector machines, one class against the rest. scikit-learn fits them, and plain arrays apply them."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tidecast.errors import TidecastError
from tidecast.market.rules import Floats

Kernel = Literal["linear", "poly", "rbf"]
Labels = NDArray[np.int8]  # -1, 0 or 1

GAMMA, DEGREE = 0.25, 2  # a row's squared length is between 2 and 4
MAX_KERNEL_TEXTS = 20_000  # the time grows with their square
KERNEL_ROWS = 256


@dataclass(frozen=True)
class Machine:
    """Its margins are for the negative, neutral and positive class, in that order."""

    kernel: Kernel
    weights: Floats  # (feature, class); with a kernel, (support vector, class)
    bias: Floats  # -inf for a class that it has never seen
    support: csr_array  # no rows if it is linear

    @cached_property
    def transposed(self) -> csr_array:
        return self.support.T.tocsr()

    @cached_property
    def support_squares(self) -> Floats:
        return np.asarray(self.support.power(2).sum(axis=1))

    def likeness(self, rows: csr_array) -> Floats:
        products = (rows @ self.transposed).toarray()
        if self.kernel == "poly":
            return np.asarray((GAMMA * products + 1) ** DEGREE)
        return np.asarray(np.exp(GAMMA * (2 * products - rows.power(2).sum(axis=1)[:, None] - self.support_squares)))

    def margins(self, rows: csr_array) -> Floats:
        """Every product is a sparse one, whose sums do not hang on the other rows as those of BLAS do."""
        if self.kernel == "linear":
            return np.asarray(rows @ self.weights + self.bias)
        parts = (rows[start : start + KERNEL_ROWS] for start in range(0, max(rows.shape[0], 1), KERNEL_ROWS))
        return np.asarray(np.vstack([csr_array(self.likeness(part)) @ self.weights for part in parts]) + self.bias)

    def slopes(self, row: csr_array) -> Floats:
        """How fast each feature moves the positive margin away from the negative one, at this row."""
        lean = self.weights[:, 2] - self.weights[:, 0]
        if self.kernel == "linear":
            return lean
        likeness = self.likeness(row)[0]
        rates = DEGREE * likeness ** (1 - 1 / DEGREE) if self.kernel == "poly" else 2 * likeness
        return np.asarray(self.transposed @ (GAMMA * rates * lean))


def fit_machine(rows: csr_array, labels: Labels, kernel: Kernel, c: float) -> Machine:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC, LinearSVC

    if kernel != "linear" and len(labels) > MAX_KERNEL_TEXTS:
        raise TidecastError(f"The {kernel} kernel takes up to {MAX_KERNEL_TEXTS:,} texts. Use the linear one.")
    weights = np.zeros((rows.shape[1] if kernel == "linear" else len(labels), 3))
    bias, two_classes = np.full(3, -np.inf), not (labels == 0).any()
    rows.sort_indices()
    for label in [1] if two_classes else [-1, 0, 1]:
        if kernel == "linear":
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                svm = LinearSVC(C=c, dual=True, random_state=0).fit(rows, labels == label)
            weights[:, label + 1] = svm.coef_[0]
        else:
            svm = SVC(C=c / GAMMA, kernel=kernel, gamma=GAMMA, degree=DEGREE, coef0=1).fit(rows, labels == label)
            weights[svm.support_, label + 1] = svm.dual_coef_.toarray()[0]
        bias[label + 1] = svm.intercept_[0]
    if two_classes:
        weights[:, 0], bias[0] = -weights[:, 2], -bias[2]
    if kernel == "linear":
        return Machine(kernel, weights, bias, rows[:0])
    used = np.flatnonzero(weights.any(axis=1))
    return Machine(kernel, weights[used], bias, rows[used])
