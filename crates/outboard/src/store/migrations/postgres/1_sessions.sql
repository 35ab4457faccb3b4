CREATE TABLE outboard_format (version bigint NOT NULL);
CREATE SEQUENCE outboard_fences;
CREATE TABLE outboard_sessions (
    id           text COLLATE "C" PRIMARY KEY,
    agent        text NOT NULL,
    metadata     jsonb NOT NULL,
    created      bigint NOT NULL,
    updated      bigint NOT NULL,
    last_seq     bigint NOT NULL DEFAULT 0,
    finished     boolean NOT NULL DEFAULT false,
    summary      text NOT NULL DEFAULT '{}',
    fence        bigint,
    leased_until timestamptz NOT NULL DEFAULT '-infinity'
);
CREATE INDEX outboard_sessions_by_time ON outboard_sessions (updated, id);
CREATE INDEX outboard_sessions_by_metadata ON outboard_sessions USING gin (metadata jsonb_path_ops);
CREATE TABLE outboard_events (
    session text COLLATE "C" NOT NULL REFERENCES outboard_sessions ON DELETE CASCADE,
    seq     bigint NOT NULL,
    event   text NOT NULL,
    record  text,
    PRIMARY KEY (session, seq)
);

INSERT INTO outboard_format VALUES (1);
