"""Labels from another model."""

import numpy as np

from tidecast.errors import TidecastError, needing
from tidecast.models.sentiment.built_in import builtin
from tidecast.models.sentiment.scorer import NAMES
from tidecast.models.sentiment.svm import Labels
from tidecast.progress import progress_bar

BUILT_IN = "built-in"
MAX_TOKENS = 256


def taught(texts: list[str], teacher: str) -> Labels:
    """`teacher` is BUILT_IN, or the name or folder of a Hugging Face text classifier."""
    if teacher == BUILT_IN:
        return builtin().classes(builtin().score(texts))
    with needing("A Hugging Face teacher", "transformers"):
        from transformers import pipeline
    try:
        # Neither its code nor a pickle is run.
        classify = pipeline(
            "text-classification", teacher, trust_remote_code=False, model_kwargs={"use_safetensors": True}
        )
    except Exception as error:
        raise TidecastError(
            f"The teacher {teacher} cannot be loaded: {str(error).strip()}\n"
            f"Name {BUILT_IN}, or a Hugging Face text classifier with safetensors weights."
        ) from None
    meanings = {name: meaning_of(name, teacher) for name in classify.model.config.id2label.values()}
    labels = np.zeros(len(texts), np.int8)
    with progress_bar("Asking the teacher", len(texts)) as advance:
        for place, text in enumerate(texts):  # one at a time, since padding would tie a label to its batch
            labels[place] = meanings[classify(text, truncation=True, max_length=MAX_TOKENS)[0]["label"]]
            advance()
    return labels


def meaning_of(name: str, teacher: str) -> int:
    for label, stems in enumerate([("neg", "bear"), ("neu",), ("pos", "bull")], -1):
        if name.lower().removeprefix("very ").startswith(stems):
            return label
    raise TidecastError(f"The teacher {teacher} has a class {name}. Choose one whose classes are {', '.join(NAMES)}.")
