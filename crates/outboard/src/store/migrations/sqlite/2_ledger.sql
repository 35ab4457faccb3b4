-- No row refers to its session, so deleting one leaves what it cost. The key is also the index by time.
CREATE TABLE outboard_ledger (
    at       INTEGER NOT NULL,
    session  TEXT NOT NULL,
    seq      INTEGER NOT NULL,
    agent    TEXT NOT NULL,
    kind     TEXT NOT NULL,
    provider TEXT NOT NULL,
    model    TEXT NOT NULL,
    tool     TEXT,
    usd      TEXT,
    partial  INTEGER NOT NULL,
    usage    TEXT NOT NULL,
    cost     TEXT NOT NULL,
    PRIMARY KEY (at, session, seq)
) STRICT;

-- The title that a user gave. The automatic one is in `summary`, which each append replaces.
ALTER TABLE outboard_sessions ADD COLUMN title TEXT NOT NULL DEFAULT '';

-- Release 0.1 checks the format only as it starts. One that still runs must not add events that the ledger lacks:
-- each of its appends sets `finished`, and none moves `ledger_seq`.
ALTER TABLE outboard_sessions ADD COLUMN ledger_seq INTEGER NOT NULL DEFAULT 0;
UPDATE outboard_sessions SET ledger_seq = last_seq;
CREATE TRIGGER outboard_needs_ledger BEFORE UPDATE OF finished ON outboard_sessions
WHEN NEW.ledger_seq <> NEW.last_seq
BEGIN
    SELECT RAISE(ABORT, 'the store now has format 2: upgrade Outboard');
END;

PRAGMA user_version = 2;
