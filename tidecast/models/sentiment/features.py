"""Texts as rows of TF-IDF: words and their pairs, runs of one to three characters, and the cues' net tone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from tidecast.compiled import compiled
from tidecast.errors import TidecastError
from tidecast.market.rules import Floats
from tidecast.models.sentiment.cues import END, FROM, START, TO, VALUE, find, resolve, say
from tidecast.models.sentiment.dictionary import Dictionary, dictionary_for
from tidecast.models.sentiment.hashing import EMPTY, Codes, Keys, Places, encode, extend, key_of, probe, slots_for
from tidecast.models.sentiment.words import cut

WORDS, CHARACTERS, TONE = range(3)  # the blocks, each scaled by itself. A key's last two bits say which it is in
BLOCK, TIMES, SPAN = 0, 1, slice(2, 4)  # the columns of a sighting: then its first character, and one past its last
SENSE = 0x200000  # past every character, so that a key with it is no word's
TONE_SCALE = 0.25
MAX_CHARACTERS = 100_000  # in a text
CHUNK_CHARACTERS = 2**16


@compiled()
def sightings(codes: Codes, bounds: Places, dictionary: Dictionary) -> tuple[Keys, Places, Places]:
    """Each place where a feature stands: its key, its details, and where each text's start."""
    keys, details = np.empty(7 * len(codes), np.uint64), np.empty((7 * len(codes), 4), np.int64)
    starts, count = np.zeros(len(bounds), np.int64), 0

    def note(count: int, key: np.uint64, block: int, times: int, start: int, stop: int) -> int:
        keys[count] = (key & ~np.uint64(3)) | np.uint64(block)
        details[count, 0], details[count, 1], details[count, 2], details[count, 3] = block, times, start, stop
        return count + 1

    for number in range(len(bounds) - 1):
        text = codes[bounds[number] : bounds[number + 1]]
        words, previous = cut(text, dictionary), EMPTY
        for word in range(len(words)):
            key = key_of(text, words[word, 0], words[word, 1])
            count = note(count, key, WORDS, 1, words[word, 0], words[word, 1])
            if word:
                count = note(count, extend(extend(previous, 0), key), WORDS, 1, words[word - 1, 0], words[word, 1])
            previous = key
        for start in range(len(text)):
            key = EMPTY
            for stop in range(start + 1, min(start + 3, len(text)) + 1):
                key = extend(key, text[stop - 1])
                count = note(count, key, CHARACTERS, 1, start, stop)
        cues = find(text, words, dictionary)
        resolve(cues)
        net = 0
        for cue in cues:
            net += say(cue)
        for cue in cues:
            if cue[VALUE]:
                term = extend(key_of(text, cue[START], cue[END]), SENSE + np.sign(cue[VALUE]))
                count = note(count, term, WORDS, 1, cue[FROM], cue[TO])
                if net:  # the cues that disagree with it count against it
                    tone = extend(EMPTY, SENSE + np.sign(net))
                    count = note(count, tone, TONE, say(cue) * np.sign(net), cue[FROM], cue[TO])
        starts[number + 1] = count
    return keys[:count], details[:count], starts


@compiled()
def look_up(wanted: Keys, slots: NDArray[np.int32], keys: Keys) -> NDArray[np.int32]:
    places = np.empty(len(wanted), np.int32)
    for place, key in enumerate(wanted):
        places[place] = slots[probe(slots, keys, key)]
    return places


@compiled()
def weigh(
    columns: NDArray[np.int32], details: Places, starts: Places, idf: Floats
) -> tuple[Floats, NDArray[np.int32], NDArray[np.int32]]:
    """As scikit-learn's sublinear TF-IDF. The tone is not normalised, so that more of it counts for more."""
    values, kept, blocks = np.empty(len(columns)), np.empty_like(columns), np.empty(len(columns), np.int8)
    rows, counts, count = np.zeros(len(starts), np.int32), np.zeros(len(idf), np.int32), 0
    last_row = np.full(len(idf), -1, np.int32)
    for row in range(len(starts) - 1):
        for place in range(starts[row], starts[row + 1]):
            column = columns[place]
            if column >= 0:
                if last_row[column] != row:
                    kept[count], blocks[count] = column, details[place, BLOCK]
                    last_row[column], counts[column] = row, 0
                    count += 1
                counts[column] += details[place, TIMES]
        squares = np.zeros(3)
        for place in range(rows[row], count):
            column = kept[place]
            values[place] = idf[column]
            if counts[column] > 1:
                values[place] *= 1 + np.log(counts[column])
            squares[blocks[place]] += values[place] ** 2
        lengths = np.sqrt(squares)
        lengths[TONE] = 1 / TONE_SCALE
        for place in range(rows[row], count):
            values[place] /= lengths[blocks[place]]
        rows[row + 1] = count
    return values[:count].copy(), kept[:count].copy(), rows


def tidy(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise TidecastError(f"The text that starts {text[:30]!r} is over {MAX_CHARACTERS:,} characters. Shorten it.")
    return " ".join(text.split())


def chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    """Small enough to stay in the processor's cache. A missing text counts as an empty one."""
    chunk, size = [], 0
    for text in texts:
        chunk.append(tidy(text) if isinstance(text, str) else "")
        size += len(chunk[-1]) + 1
        if size >= CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    yield chunk


def read(chunk: list[str], dictionary: Dictionary) -> tuple[Keys, Places, Places]:
    codes, bounds = encode(chunk)
    return sightings(dictionary.folds[codes], bounds, dictionary)


@dataclass(frozen=True)
class Vocabulary:
    lexicon: str
    keys: Keys
    idf: Floats

    @classmethod
    def of(cls, texts: list[str], lexicon: str, least: int) -> Self:
        """The features that at least `least` of the texts have."""
        dictionary = dictionary_for(lexicon)
        keys = np.unique(np.concatenate([np.unique(read(chunk, dictionary)[0]) for chunk in chunks(texts)]))
        holders = np.zeros(len(keys))
        for rows in cls(lexicon, keys, np.ones(len(keys))).batches(texts):
            np.add.at(holders, rows.indices, 1.0)
        keys, idf = keys[holders >= least], np.log((1 + len(texts)) / (1 + holders[holders >= least])) + 1
        return cls(lexicon, keys, np.where(keys & np.uint64(3) == TONE, 1, idf))

    @cached_property
    def slots(self) -> NDArray[np.int32]:
        return slots_for(self.keys)

    def sight(self, chunk: list[str]) -> tuple[csr_array, NDArray[np.int32], Places]:
        """The rows; and the column (or -1) and details of each sighting."""
        keys, details, starts = read(chunk, dictionary_for(self.lexicon))
        columns = look_up(keys, self.slots, self.keys)
        return csr_array(weigh(columns, details, starts, self.idf), (len(chunk), len(self.keys))), columns, details

    def batches(self, texts: Iterable[str]) -> Iterator[csr_array]:
        return (self.sight(chunk)[0] for chunk in chunks(texts))

    def rows(self, texts: list[str]) -> csr_array:
        return vstack(list(self.batches(texts)), "csr")
