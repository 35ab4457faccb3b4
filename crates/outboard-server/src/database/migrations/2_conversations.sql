-- The agent file of a session that was given one in place of a slug.
ALTER TABLE outboard_served ADD COLUMN definition text;
-- A digest of the request that created the session, by which a repeat is recognised.
ALTER TABLE outboard_served ADD COLUMN request text;
-- False until the session has its history, files and title.
ALTER TABLE outboard_served ADD COLUMN ready boolean NOT NULL DEFAULT true;
-- Where the log ended when an undo, a retry or a resume was first tried.
ALTER TABLE outboard_inbox ADD COLUMN began bigint;
-- The key that sent a command, the trace that it came in, and whether a replica has begun on it.
ALTER TABLE outboard_inbox ADD COLUMN sender text;
ALTER TABLE outboard_inbox ADD COLUMN traceparent text;
ALTER TABLE outboard_inbox ADD COLUMN taken boolean NOT NULL DEFAULT false;

-- The rest of a file whose start is in `outboard_files`.
CREATE TABLE outboard_chunks (
    session text NOT NULL REFERENCES outboard_served ON DELETE CASCADE,
    key     text NOT NULL,
    place   bigint NOT NULL,
    data    bytea NOT NULL,
    PRIMARY KEY (session, key, place)
);

-- Times are in microseconds since 1970. `due` counts requests against the key's rate.
CREATE TABLE outboard_keys (
    id       text PRIMARY KEY,
    tenant   text NOT NULL,
    digest   text NOT NULL,
    created  bigint NOT NULL,
    revoked  bigint,
    settings text NOT NULL,
    account  text NOT NULL,
    due      bigint NOT NULL DEFAULT 0
);
CREATE TABLE outboard_tokens (
    digest  text PRIMARY KEY,
    session text NOT NULL REFERENCES outboard_sessions ON DELETE CASCADE,
    key     text,
    expires bigint NOT NULL
);
CREATE INDEX outboard_tokens_by_session ON outboard_tokens (session);

-- Sums of the ledger. Any row may be deleted, and is then made again.
CREATE TABLE outboard_totals (
    day        bigint NOT NULL,
    grouped_by text NOT NULL,
    until      bigint NOT NULL,
    late       text NOT NULL,
    sums       text NOT NULL,
    tenants    text NOT NULL,
    PRIMARY KEY (day, grouped_by)
);

-- What the gateway keeps of its answers. A record with no session holds no content.
CREATE TABLE outboard_records (
    key     text PRIMARY KEY,
    session text REFERENCES outboard_sessions ON DELETE CASCADE,
    value   text NOT NULL
);
CREATE INDEX outboard_records_by_session ON outboard_records (session);

UPDATE outboard_server SET format = 2;
