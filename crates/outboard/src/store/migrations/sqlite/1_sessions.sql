CREATE TABLE outboard_sessions (
    id       TEXT PRIMARY KEY,
    agent    TEXT NOT NULL,
    metadata TEXT NOT NULL,
    created  INTEGER NOT NULL,
    updated  INTEGER NOT NULL,
    last_seq INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT FALSE,
    summary  TEXT NOT NULL DEFAULT '{}'
) STRICT;
CREATE INDEX outboard_sessions_by_time ON outboard_sessions (updated, id);
CREATE TABLE outboard_events (
    session TEXT NOT NULL REFERENCES outboard_sessions ON DELETE CASCADE,
    seq     INTEGER NOT NULL,
    event   TEXT NOT NULL,
    record  TEXT,
    PRIMARY KEY (session, seq)
) STRICT;

-- "Outb"
PRAGMA application_id = 0x4f757462;
PRAGMA user_version = 1;
