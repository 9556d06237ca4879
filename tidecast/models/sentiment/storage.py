"""A sentiment model as one file: safetensors, with its settings and lexicon as JSON."""

import json
import os
from typing import get_args

import numpy as np
import pandas as pd
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from scipy.sparse import csr_array

from tidecast.errors import TidecastError
from tidecast.models.contract import Weights
from tidecast.models.sentiment.features import Vocabulary
from tidecast.models.sentiment.lexicon import check
from tidecast.models.sentiment.scorer import Scorer
from tidecast.models.sentiment.svm import Kernel, Machine

FORMAT_VERSION = 1  # a change to how texts become features needs a new one


def arrays_of(scorer: Scorer) -> Weights:
    vocabulary, machine, support = scorer.vocabulary, scorer.machine, scorer.machine.support
    arrays = {"keys": vocabulary.keys, "idf": vocabulary.idf, "weights": machine.weights, "bias": machine.bias}
    return arrays | {"support": support.data, "columns": support.indices, "starts": support.indptr}


def from_arrays(arrays: Weights, lexicon: str, kernel: Kernel, band: float, until: pd.Timestamp | None) -> Scorer:
    """Compiled code checks no bounds, so the shapes are checked here."""
    keys, (idf, weights, bias) = arrays["keys"], (arrays[name].astype(float) for name in ("idf", "weights", "bias"))
    if arrays["columns"].dtype.kind != "i" or arrays["starts"].dtype.kind != "i":
        raise ValueError("its arrays do not match")
    support = csr_array(
        (arrays["support"], arrays["columns"], arrays["starts"]), (len(arrays["starts"]) - 1, len(keys))
    )
    support.check_format()
    shapes = (keys.size,), (len(keys) if kernel == "linear" else support.shape[0], 3), (3,)
    if keys.dtype != np.uint64 or keys.ndim != 1 or (idf.shape, weights.shape, bias.shape) != shapes:
        raise ValueError("its arrays do not match")
    # A class that was never seen has a bias of minus infinity.
    if not all(np.isfinite(array).all() for array in (idf, weights, bias.max(), support.data)):
        raise ValueError("some of its weights are not numbers")
    if kernel not in get_args(Kernel) or not 0 <= band < 1:
        raise ValueError("its settings are out of range")
    return Scorer(Vocabulary(lexicon, keys, idf), Machine(kernel, weights, bias, support), band, until)


def as_bytes(scorer: Scorer) -> bytes:
    """With its own lexicon, so that a change to the shipped one leaves its scores as they were."""
    until = scorer.learnt_until and scorer.learnt_until.isoformat()
    about: dict[str, object] = {"format_version": FORMAT_VERSION, "kernel": scorer.machine.kernel, "band": scorer.band}
    about |= {"learnt_until": until, "lexicon": scorer.vocabulary.lexicon}
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays_of(scorer).items()}
    return save(arrays, {"tidecast-sentiment": json.dumps(about, ensure_ascii=False)})


def load(path: str | os.PathLike[str]) -> Scorer:
    try:
        with safe_open(path, "numpy") as stored:
            about, names = json.loads(stored.metadata()["tidecast-sentiment"]), stored.keys()
            if about["format_version"] > FORMAT_VERSION:
                raise TidecastError(f"{path} was saved by a later Tidecast. Upgrade to open it.")
            arrays = {name: stored.get_tensor(name) for name in names}
        check(about["lexicon"])
        until = pd.Timestamp(about["learnt_until"]).tz_convert("UTC") if about["learnt_until"] else None
        return from_arrays(arrays, about["lexicon"], about["kernel"], about["band"], until)
    except (OSError, SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise TidecastError(
            f"{path} cannot be read as a sentiment model ({error}). `tidecast news train` writes one."
        ) from None
