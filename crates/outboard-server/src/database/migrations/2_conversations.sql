-- The agent file of a session that was given one in place of a slug.
ALTER TABLE outboard_served ADD COLUMN definition text;
-- A digest of the request that created the session, by which a repeat is recognised.
ALTER TABLE outboard_served ADD COLUMN request text;
-- False until the session has its history, files and title.
ALTER TABLE outboard_served ADD COLUMN ready boolean NOT NULL DEFAULT true;
-- Where the log ended when an undo, a retry or a resume was first tried.
ALTER TABLE outboard_inbox ADD COLUMN began bigint;

-- What the gateway keeps of its answers. A record with no session holds no content.
CREATE TABLE outboard_records (
    key     text PRIMARY KEY,
    session text REFERENCES outboard_sessions ON DELETE CASCADE,
    value   text NOT NULL
);
CREATE INDEX outboard_records_by_session ON outboard_records (session);

UPDATE outboard_server SET format = 2;
