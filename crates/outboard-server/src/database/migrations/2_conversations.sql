-- The agent file of a session that was given one in place of a slug.
ALTER TABLE outboard_served ADD COLUMN definition text;
-- A digest of the request that created the session, by which a repeat is recognised.
ALTER TABLE outboard_served ADD COLUMN request text;
-- False until the session has its history, files and title.
ALTER TABLE outboard_served ADD COLUMN ready boolean NOT NULL DEFAULT true;
-- Where the log ended when an undo, a retry or a resume was first tried.
ALTER TABLE outboard_inbox ADD COLUMN began bigint;

UPDATE outboard_server SET format = 2;
