-- Times of bars are on the exchange's clock, and all other moments in UTC, both as ISO text.
-- Cash is in ten-thousandths, and shares are in millionths. Only `facts`, `fits` and a row's blanks are ever overwritten.

CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);  -- JSON
CREATE TABLE fits (role TEXT PRIMARY KEY, weights BLOB NOT NULL);  -- the model in force, as safetensors

-- Bars, and what each decision was shown. A block is little-endian doubles by (time, field, symbol), deflated.
CREATE TABLE layouts (id INTEGER PRIMARY KEY, names TEXT NOT NULL UNIQUE);  -- JSON: [fields, symbols]
CREATE TABLE blocks (kind TEXT NOT NULL, layout INTEGER NOT NULL, times TEXT NOT NULL, figures BLOB NOT NULL);

CREATE TABLE headlines (
    id INTEGER PRIMARY KEY, known_at TEXT NOT NULL, published TEXT NOT NULL, symbol TEXT NOT NULL, text TEXT NOT NULL,
    given REAL,  -- a score that came with it
    time TEXT,  -- the bar whose decision read it; empty if it was left out, and null until then
    score REAL,
    UNIQUE (published, symbol, text)
);
CREATE INDEX headlines_by_time ON headlines (time, known_at);

CREATE TABLE steps (
    time TEXT PRIMARY KEY, cash INTEGER NOT NULL, equity INTEGER NOT NULL,
    closed_by TEXT NOT NULL,  -- marker or timeout
    delivery TEXT,  -- of its decision: sent, never sent or replayed; null until there is one
    trained_until TEXT
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, symbol TEXT NOT NULL, kind TEXT NOT NULL, side INTEGER NOT NULL,
    quantity INTEGER NOT NULL, stop REAL, "limit" REAL
);
-- What became of each order, and every other change in cash or shares.
CREATE TABLE entries (
    time TEXT NOT NULL,
    after_decision INTEGER NOT NULL,
    symbol TEXT NOT NULL, kind TEXT NOT NULL, reason TEXT NOT NULL,
    paid TEXT,  -- the day that its cash arrives, if that is later
    "order" INTEGER NOT NULL, side INTEGER NOT NULL, quantity INTEGER NOT NULL, shares INTEGER NOT NULL,
    cash INTEGER NOT NULL, price REAL, fees INTEGER NOT NULL, tax INTEGER NOT NULL, slippage INTEGER NOT NULL,
    done INTEGER NOT NULL, ambiguous INTEGER NOT NULL
);

-- Fills as the user really got them, each of which becomes a correction.
CREATE TABLE recorded (
    id INTEGER PRIMARY KEY, "order" INTEGER NOT NULL, quantity INTEGER NOT NULL, price REAL NOT NULL, fees INTEGER,
    outcome TEXT
);
CREATE TABLE notices (at TEXT NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL, UNIQUE (kind, text));
