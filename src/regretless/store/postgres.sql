-- The tables of every agent in a database. docs/agent-storage.md describes them.
-- Each format has tables of its own, so that an earlier release can go on serving its agents beside ours.

CREATE TABLE IF NOT EXISTS regretless_agents (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    format integer NOT NULL,
    settings text NOT NULL,
    arms text NOT NULL,
    secret text NOT NULL
);
ALTER TABLE regretless_agents ADD COLUMN traits text;

CREATE TABLE regretless_events_3 (
    agent integer NOT NULL,
    number bigint NOT NULL,
    mark bigint NOT NULL,
    kind text NOT NULL,
    body bytea NOT NULL,
    -- Only for a change to the arms or settings: the number of the previous such event, or 0.
    -- It is unique, so of two changes that did not see each other, one is refused.
    follows bigint,
    PRIMARY KEY (agent, number)
);
CREATE UNIQUE INDEX regretless_controls_3 ON regretless_events_3 (agent, follows) WHERE follows IS NOT NULL;

CREATE TABLE regretless_decisions_3 (
    agent integer NOT NULL,
    number bigint NOT NULL,
    token text NOT NULL,
    time float8 NOT NULL,
    arm integer NOT NULL,
    probability float8 NOT NULL,
    offered text,
    available text,
    context bytea,
    key text,
    replaces bigint NOT NULL,
    slot integer NOT NULL,
    reward float8,
    expired smallint NOT NULL DEFAULT 0,
    -- 0 is pending, 1 is held and 2 is learned.
    stage smallint NOT NULL DEFAULT 0,
    late float8,
    -- The transaction that made it pending or held.
    staged_by bigint NOT NULL DEFAULT txid_current(),
    -- The mark of the call that reported it, which can then be repeated after a lost connection.
    reported_by bigint,
    PRIMARY KEY (agent, number)
);
CREATE UNIQUE INDEX regretless_keys_3 ON regretless_decisions_3 (agent, key, replaces) WHERE key IS NOT NULL;
CREATE INDEX regretless_late_3 ON regretless_decisions_3 (agent, arm) WHERE late IS NOT NULL;
CREATE INDEX regretless_staged_3 ON regretless_decisions_3 (agent, stage, staged_by) WHERE stage < 2;
-- The "+ 0" keeps the planner from taking the primary key instead, as it may while the table is small.
CREATE INDEX regretless_unlearned_3 ON regretless_decisions_3 (agent, stage, (number + 0)) WHERE stage < 2;

CREATE TABLE regretless_summaries_3 (
    agent integer PRIMARY KEY,
    event bigint NOT NULL,
    mark bigint NOT NULL,
    body bytea NOT NULL
);

CREATE TABLE regretless_snapshots_3 (
    agent integer NOT NULL,
    maker text NOT NULL,
    event bigint NOT NULL,
    mark bigint NOT NULL,
    state bytea NOT NULL,
    PRIMARY KEY (agent, maker)
);

-- The tables hold secrets and users' contexts. Take back whatever default privileges have given away.
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT DISTINCT oid::regclass AS name, grantee FROM pg_class, aclexplode(relacl)
        WHERE relname ~ '^regretless_(agents|agents_id_seq|(events|decisions|summaries|snapshots)(_3)?)$'
            AND pg_table_is_visible(oid) AND grantee != relowner
    LOOP
        EXECUTE format(
            'REVOKE ALL ON %s FROM %s CASCADE',
            granted.name, CASE granted.grantee WHEN 0 THEN 'PUBLIC' ELSE granted.grantee::regrole::text END
        );
    END LOOP;
END
$$;
