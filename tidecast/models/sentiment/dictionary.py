"""jieba's dictionary with the lexicon added, and how characters are folded, as arrays for compiled code."""

import re
import unicodedata
from functools import lru_cache
from importlib.metadata import version
from math import log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidecast.market.rules import Floats
from tidecast.models import cache
from tidecast.models.contract import Fit
from tidecast.models.sentiment.hashing import Codes, Keys, encode, keys_of, slots_for
from tidecast.models.sentiment.lexicon import terms

SIGN, SPACE, LETTER, HAN, STOP = range(5)  # kinds of character
HAN_RUN = re.compile("[\u4e00-\u9fd5]+")  # as jieba has it
STOPS = ",;:!?|\u3002"
LOOKALIKES = {"\u2018": "'", "\u2019": "'", "\u2010": "-", "\u2013": "-", "\u2212": "-"}
NEW_WORD_COUNT = 1000  # enough that a term is not cut up
NO_ROLE = -1


class Dictionary(NamedTuple):
    """An entry is a word, a term, or the start of one."""

    folds: Codes  # by code point
    kinds: NDArray[np.uint8]
    slots: NDArray[np.int32]
    keys: Keys
    log_shares: Floats  # -inf if the entry is no word; the last is that of an unknown character
    roles: NDArray[np.int8]
    values: NDArray[np.int8]


@lru_cache(4)
def dictionary_for(lexicon: str) -> Dictionary:
    key = "dictionary", lexicon, version("jieba"), version("opencc"), unicodedata.unidata_version
    fits, _ = cache.fetch([key], lambda: [Fit(build(lexicon)._asdict(), 0)])
    return Dictionary(**fits[0].weights)


def folding() -> Codes:
    """To simplified, lower case and half width, and every digit to 0. One character always gives one."""
    from opencc import OpenCC

    characters = [chr(code) for code in range(0x21, 0x10000) if chr(code).isprintable()]
    plain = [unicodedata.normalize("NFKC", LOOKALIKES.get(each, each)).lower() for each in characters]
    folds = np.arange(0x110000, dtype=np.uint32)
    for character, folded in zip(characters, OpenCC("t2s").convert("\n".join(plain)).split("\n"), strict=True):
        if len(folded) == 1:
            folds[ord(character)] = ord("0" if folded.isdecimal() else folded)
    return folds


def kind_of(character: str) -> int:
    if HAN_RUN.match(character):
        return HAN
    return LETTER if character.isalnum() else SPACE if character == " " else STOP if character in STOPS else SIGN


def tokenizer_with(words: list[str]) -> Any:
    """Not by `initialize`, which would run `marshal` on a file in the shared temporary folder."""
    import jieba

    tokenizer = jieba.Tokenizer()
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    for word in words:
        if HAN_RUN.fullmatch(word) and not tokenizer.FREQ.get(word):
            tokenizer.add_word(word, NEW_WORD_COUNT)
    return tokenizer


def build(lexicon: str) -> Dictionary:
    folds, kinds = folding(), np.full(0x110000, SIGN, np.uint8)
    kinds[:0x10000] = [kind_of(chr(code)) for code in range(0x10000)]
    meanings = {"".join(chr(folds[ord(c)]) for c in term): meaning for term, meaning in terms(lexicon).items()}
    tokenizer = tokenizer_with(list(meanings))
    counts = {term[:length]: 0 for term in meanings for length in range(1, len(term) + 1)} | tokenizer.FREQ
    keys, log_total = keys_of(*encode(list(counts))), log(tokenizer.total)
    log_shares = np.array([log(count) - log_total if count else -np.inf for count in [*counts.values(), 1]])
    roles, values = np.array([meanings.get(entry, (NO_ROLE, 0)) for entry in counts], np.int8).T.copy()
    return Dictionary(folds, kinds, slots_for(keys), keys, log_shares, roles, values)
