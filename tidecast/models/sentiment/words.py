"""Cuts a text into words. Chinese is cut where `jieba.cut(HMM=False)` cuts it, by the same dictionary."""

import numpy as np

from tidecast.compiled import compiled
from tidecast.models.sentiment.dictionary import HAN, LETTER, SPACE, Dictionary
from tidecast.models.sentiment.hashing import EMPTY, Codes, Places, extend, probe

ZERO, POINT, COMMA = map(ord, "0.,")


@compiled()
def cut(text: Codes, dictionary: Dictionary) -> Places:
    """The start and stop of each word. A number is one word, and so is each sign."""
    kinds, slots, keys, log_shares = dictionary.kinds, dictionary.slots, dictionary.keys, dictionary.log_shares
    size = len(text)
    # From the end backwards: where the word that starts at each place stops, on the likeliest path from there.
    stops, odds = np.arange(1, size + 1), np.zeros(size + 1)
    for start in range(size - 1, -1, -1):
        if kinds[text[start]] == HAN:
            key, best = EMPTY, -np.inf
            for last in range(start, size):
                key = extend(key, text[last])
                entry = slots[probe(slots, keys, key)]
                if entry < 0 or kinds[text[last]] != HAN:
                    break
                if log_shares[entry] > -np.inf and log_shares[entry] + odds[last + 1] >= best:
                    best, stops[start] = log_shares[entry] + odds[last + 1], last + 1
            odds[start] = best if best > -np.inf else log_shares[-1] + odds[start + 1]
        elif kinds[text[start]] == LETTER and start + 1 < size:
            if kinds[text[start + 1]] == LETTER:
                stops[start] = stops[start + 1]
            elif start + 2 < size and text[start] == text[start + 2] == ZERO and text[start + 1] in (POINT, COMMA):
                stops[start] = stops[start + 2]

    words, count, start = np.empty((size, 2), np.int64), 0, 0
    while start < size:
        if kinds[text[start]] != SPACE:
            words[count, 0], words[count, 1] = start, stops[start]
            count += 1
        start = stops[start]
    return words[:count]
