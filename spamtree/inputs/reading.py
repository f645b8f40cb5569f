"""What an estimator calls to read its input, in training and at prediction."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from spamtree.inputs.encoding import encode_like, encode_training
from spamtree.inputs.sample import Sample
from spamtree.inputs.schema import Schema
from spamtree.inputs.sources import open_source
from spamtree.inputs.table import Table
from spamtree.inputs.targets import read_classes, read_exposure, read_responses, read_weights, response_names


def read_training(
    estimator: Any, X: Any, y: Any = None, sample_weight: Any = None, exposure: Any = None
) -> Sample:
    """Check and encode training data, and set ``schema_``, ``n_features_in_`` and ``feature_names_in_``.

    The estimator's scikit-learn tags say whether X may be sparse or have gaps, and whether y is ignored,
    holds classes, or may have several columns.
    """
    tags = get_tags(estimator)
    source = open_source(X)
    n_rows = source.values.shape[0]
    if n_rows < 2:
        raise ValueError("X has only 1 sample. A fit needs at least two rows.")
    weights = read_weights(sample_weight, n_rows)
    table = encode_training(source, weights, type(estimator).__name__, tags.input_tags)
    responses, classes = None, None
    names: tuple[str, ...] = ()
    if tags.estimator_type == "classifier":
        (responses, classes), names = read_classes(y, weights), response_names(y, 1)
    elif tags.target_tags.required:
        responses, names = read_responses(y, n_rows, tags.target_tags.multi_output)
    sample = Sample(table, responses, weights, classes, read_exposure(exposure, n_rows), names)
    _remember(estimator, table.schema)
    return sample


def read_table(estimator: Any, X: Any) -> Table:
    """Encode X as the estimator's training table was, with one warning for all that training did not see."""
    schema = getattr(estimator, "schema_", None)
    if schema is None:
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit first.")
    source = open_source(X)
    table, novelties = encode_like(source, schema)
    if source.names is None and schema.given_names is not None:
        message = f"X does not have valid feature names, but {schema.owner} was fitted with feature names."
        warnings.warn(f"{message} Its columns are taken in the training order.", stacklevel=3)
    if novelties:
        message = f"X has values that training did not: {'; '.join(novelties)}. They get the average effect."
        warnings.warn(message, stacklevel=3)
    return table


def _remember(estimator: Any, schema: Schema) -> None:
    estimator.schema_ = schema
    estimator.n_features_in_ = len(schema)
    if schema.given_names is not None:
        estimator.feature_names_in_ = np.array(schema.given_names, dtype=object)
    else:
        vars(estimator).pop("feature_names_in_", None)
