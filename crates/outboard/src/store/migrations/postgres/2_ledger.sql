-- No row refers to its session, so deleting one leaves what it cost. The key is also the index by time.
CREATE TABLE outboard_ledger (
    at       bigint NOT NULL,
    session  text COLLATE "C" NOT NULL,
    seq      bigint NOT NULL,
    agent    text NOT NULL,
    tenant   text NOT NULL,
    payer    text NOT NULL,
    end_user text NOT NULL,
    kind     text NOT NULL,
    provider text NOT NULL,
    model    text NOT NULL,
    tool     text,
    usd      numeric,
    partial  boolean NOT NULL,
    usage    text NOT NULL,
    cost     text NOT NULL,
    late     bigint,
    PRIMARY KEY (at, session, seq)
);
CREATE INDEX outboard_ledger_late ON outboard_ledger (at, late) WHERE late IS NOT NULL;

-- The title that a user gave. The automatic one is in `summary`, which each append replaces.
ALTER TABLE outboard_sessions ADD COLUMN title text NOT NULL DEFAULT '';

-- No session of release 0.1 is a tenant's, whatever its id looks like.
ALTER TABLE outboard_sessions ADD COLUMN tenant text NOT NULL DEFAULT '';
CREATE INDEX outboard_sessions_by_tenant ON outboard_sessions (tenant, updated, id);

-- The words of each session, as of the event `indexed_seq`.
ALTER TABLE outboard_sessions ADD COLUMN indexed_seq bigint NOT NULL DEFAULT -1;
CREATE INDEX outboard_sessions_to_index ON outboard_sessions (id) WHERE indexed_seq <> last_seq;
CREATE TABLE outboard_search (
    session text COLLATE "C" PRIMARY KEY REFERENCES outboard_sessions ON DELETE CASCADE,
    words   tsvector NOT NULL
);
CREATE INDEX outboard_search_by_word ON outboard_search USING gin (words);

-- Release 0.1 checks the format only as it starts. One that still runs must not add events that the ledger lacks:
-- each of its appends sets `finished`, and none moves `ledger_seq`.
-- Adding the column also locks it out while the logs are read.
ALTER TABLE outboard_sessions ADD COLUMN ledger_seq bigint NOT NULL DEFAULT 0;
UPDATE outboard_sessions SET ledger_seq = last_seq;
CREATE OR REPLACE FUNCTION outboard_needs_ledger() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE 'the store now has format 2: upgrade Outboard'; END $$;
CREATE TRIGGER outboard_needs_ledger BEFORE UPDATE OF finished ON outboard_sessions
FOR EACH ROW WHEN (NEW.ledger_seq <> NEW.last_seq) EXECUTE FUNCTION outboard_needs_ledger();

UPDATE outboard_format SET version = 2;
