"""Finds the lexicon's terms in a text, and works out what they say together. N-grams alone cannot.

An event is good or bad by itself. A move takes its sense from what moved: an asset or a burden. An undoing turns
over the news beside it, and a negation the news after it. None reaches out of its clause.
"""

import numpy as np

from tidecast.compiled import compiled
from tidecast.models.sentiment.dictionary import HAN, LETTER, NO_ROLE, SPACE, STOP, Dictionary
from tidecast.models.sentiment.hashing import EMPTY, Codes, Places, extend, probe
from tidecast.models.sentiment.lexicon import ASSET, BURDEN, BUT, EVENT, MINOR, MOVE, NOT, PAUSE, PLAIN, UNDO

# The columns of a cue. FROM and TO take in the cues that it has absorbed; FIRST and LAST count words.
START, END, FROM, TO, FIRST, LAST, ROLE, VALUE, CLAUSE, WEIGHT = range(10)
ASIDE, USUAL, STRESSED = 1, 3, 6  # the weights of clauses
NEAR, DENIAL, FAR = 3, 5, 12  # words that may lie between two cues


@compiled()
def find(text: Codes, words: Places, dictionary: Dictionary) -> Places:
    """The longest term at each place. One of several Chinese characters needs a word's edge at only one end."""
    kinds, slots, keys, roles = dictionary.kinds, dictionary.slots, dictionary.keys, dictionary.roles
    size = len(text)
    edge, word_at = np.zeros(size + 1, np.bool_), np.zeros(size, np.int64)
    for word in range(len(words)):
        edge[words[word, 0]] = edge[words[word, 1]] = True
        word_at[words[word, 0] : words[word, 1]] = word
    cues, count, clause, weight, start = np.empty((size, 10), np.int64), 0, 0, USUAL, 0
    while start < size:
        kind, key, found, end = kinds[text[start]], EMPTY, -1, start + 1
        for last in range(start, size if kind == HAN or edge[start] else start):
            key = extend(key, text[last])
            entry = slots[probe(slots, keys, key)]
            if entry < 0:
                break
            edges = int(edge[start]) + int(edge[last + 1])
            if roles[entry] != NO_ROLE and edges >= (1 if kind == HAN and last > start else 2):
                found, end = entry, last + 1
        role = roles[found] if found >= 0 else PLAIN
        # Chinese headlines part their clauses with a space.
        gap = kind == SPACE and 0 < start < size - 1 and kinds[text[start + 1]] == HAN
        if role == BUT:
            clause, weight = clause + 1, STRESSED
        elif role == MINOR:
            clause, weight = clause + 1, ASIDE if count or kind == HAN or start == 0 else weight
        elif role == PAUSE:
            clause += 1
        elif (kind == STOP and edge[start]) or (gap and kinds[text[start - 1]] != LETTER):
            clause, weight = clause + 1, max(weight, USUAL)
        elif role != PLAIN:
            value, first, last = np.int64(dictionary.values[found]), word_at[start], word_at[end - 1]
            for column, cell in enumerate((start, end, start, end, first, last, np.int64(role), value, clause, weight)):
                cues[count, column] = cell
            count += 1
        start = end
    return cues[:count]


@compiled("i8(i8[:, ::1], i8, i8, i8, b1)")
def neighbour(cues: Places, origin: int, step: int, reach: int, subject: bool) -> int:
    """The nearest subject, or else the nearest news, to one side in the same clause. -1 if there is none."""
    other = origin + step
    while 0 <= other < len(cues) and cues[other, CLAUSE] == cues[origin, CLAUSE]:
        if cues[max(origin, other), FIRST] - cues[min(origin, other), LAST] - 1 > reach:
            break
        if cues[other, ROLE] in (ASSET, BURDEN) if subject else cues[other, VALUE] != 0:
            return other
        other += step
    return -1


@compiled("void(i8[:, ::1], i8, i8, i8)")
def absorb(cues: Places, keeper: int, other: int, value: int) -> None:
    cues[keeper, FROM] = min(cues[keeper, FROM], cues[other, FROM])
    cues[keeper, TO] = max(cues[keeper, TO], cues[other, TO])
    cues[keeper, VALUE], cues[other, VALUE] = value, 0


@compiled()
def resolve(cues: Places) -> None:
    """Leaves in each cue's VALUE what it says in its clause."""
    for cue in range(len(cues)):
        if cues[cue, ROLE] == MOVE:
            # "Lower costs", then "costs are lower", then "a fall in costs".
            subject = neighbour(cues, cue, 1, 0, True)
            subject = subject if subject >= 0 else neighbour(cues, cue, -1, FAR, True)
            subject = subject if subject >= 0 else neighbour(cues, cue, 1, NEAR, True)
            if subject >= 0:
                sense = np.sign(cues[cue, VALUE]) * (1 if cues[subject, ROLE] == ASSET else -1)
                absorb(cues, cue, subject, 2 * sense)
                cues[subject, ROLE] = PLAIN
    for cue in range(len(cues)):
        if cues[cue, ROLE] == UNDO and cues[cue, VALUE]:
            relief = cues[cue, VALUE] > 0  # which undoes only bad news
            for step in (1, -1):
                news = neighbour(cues, cue, step, FAR if step > 0 else NEAR, False)
                if news >= 0 and cues[news, ROLE] != UNDO and not (relief and cues[news, VALUE] > 0):
                    absorb(cues, news, cue, -3 * np.sign(cues[news, VALUE]))
                    cues[news, ROLE] = EVENT
                    break
    for cue in range(len(cues) - 1, -1, -1):
        news = neighbour(cues, cue, 1, DENIAL, False) if cues[cue, ROLE] == NOT else -1
        if news >= 0:
            # To miss good news is bad; to escape bad news is only a little good.
            absorb(cues, news, cue, -2 if cues[news, VALUE] > 0 else 1)


@compiled()
def say(cue: Places) -> int:
    """Its part in the text's tone. Bad news wins a tie."""
    return int(cue[VALUE] * cue[WEIGHT] - (cue[VALUE] < 0))
