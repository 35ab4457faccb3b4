-- SQLite takes these type names too.
CREATE TABLE outboard_server (format bigint PRIMARY KEY, channel text NOT NULL);
CREATE TABLE outboard_agents (
    slug       text NOT NULL,
    version    bigint NOT NULL,
    definition text NOT NULL,
    PRIMARY KEY (slug, version)
);
CREATE TABLE outboard_served (
    session text PRIMARY KEY,
    agent   text NOT NULL,
    version bigint
);
CREATE TABLE outboard_inbox (
    session   text NOT NULL REFERENCES outboard_served ON DELETE CASCADE,
    place     bigint NOT NULL,
    key       text NOT NULL,
    digest    text NOT NULL,
    decision  boolean NOT NULL,
    seen      bigint NOT NULL,
    held      boolean NOT NULL DEFAULT false,
    cancelled boolean NOT NULL DEFAULT false,
    command   text,
    PRIMARY KEY (session, place),
    UNIQUE (session, key)
);
CREATE INDEX outboard_inbox_open ON outboard_inbox (session, place) WHERE command IS NOT NULL;
CREATE TABLE outboard_files (
    session text NOT NULL REFERENCES outboard_served ON DELETE CASCADE,
    key     text NOT NULL,
    about   text NOT NULL,
    data    bytea NOT NULL,
    PRIMARY KEY (session, key)
);

INSERT INTO outboard_server VALUES (1, '');
