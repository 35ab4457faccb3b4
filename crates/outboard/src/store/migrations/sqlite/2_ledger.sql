-- No row refers to its session, so deleting one leaves what it cost. The key is also the index by time.
CREATE TABLE outboard_ledger (
    at       INTEGER NOT NULL,
    session  TEXT NOT NULL,
    seq      INTEGER NOT NULL,
    agent    TEXT NOT NULL,
    tenant   TEXT NOT NULL,
    payer    TEXT NOT NULL,
    end_user TEXT NOT NULL,
    kind     TEXT NOT NULL,
    provider TEXT NOT NULL,
    model    TEXT NOT NULL,
    tool     TEXT,
    usd      TEXT,
    partial  INTEGER NOT NULL,
    usage    TEXT NOT NULL,
    cost     TEXT NOT NULL,
    late     INTEGER,
    PRIMARY KEY (at, session, seq)
) STRICT;
CREATE INDEX outboard_ledger_late ON outboard_ledger (at, late) WHERE late IS NOT NULL;

-- The title that a user gave. The automatic one is in `summary`, which each append replaces.
ALTER TABLE outboard_sessions ADD COLUMN title TEXT NOT NULL DEFAULT '';

-- No session of release 0.1 is a tenant's, whatever its id looks like.
ALTER TABLE outboard_sessions ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
CREATE INDEX outboard_sessions_by_tenant ON outboard_sessions (tenant, updated, id);

-- The words of each session, as of the event `indexed_seq`.
ALTER TABLE outboard_sessions ADD COLUMN indexed_seq INTEGER NOT NULL DEFAULT -1;
CREATE INDEX outboard_sessions_to_index ON outboard_sessions (id) WHERE indexed_seq <> last_seq;
CREATE TABLE outboard_search (
    number  INTEGER PRIMARY KEY,
    session TEXT NOT NULL UNIQUE REFERENCES outboard_sessions ON DELETE CASCADE
) STRICT;
CREATE VIRTUAL TABLE outboard_words USING fts5 (words, tokenize = ascii, detail = none, columnsize = 0);
CREATE TRIGGER outboard_forget_words AFTER DELETE ON outboard_search
BEGIN
    DELETE FROM outboard_words WHERE rowid = OLD.number;
END;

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
