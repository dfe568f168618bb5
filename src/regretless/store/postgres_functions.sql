-- The statements of every visit. A function keeps its plans, as a prepared statement cannot behind a pooler.

-- Return the event seen last, without its body, and the next ones up to a count or a size.
CREATE FUNCTION regretless_events_from_3(agent_id integer, seen bigint, most integer, bytes_left integer)
RETURNS SETOF regretless_events_3
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    entry regretless_events_3;
BEGIN
    FOR entry IN
        SELECT * FROM regretless_events_3
        WHERE agent = agent_id
            AND number >= greatest(seen, (SELECT event FROM regretless_summaries_3 WHERE agent = agent_id))
        ORDER BY number LIMIT most
    LOOP
        IF entry.number = seen THEN
            entry.body := '';
        END IF;
        RETURN NEXT entry;
        bytes_left := bytes_left - length(entry.body);
        EXIT WHEN bytes_left <= 0;
    END LOOP;
END
$$;

-- Store an event under the first free number up to `last_allowed`, and return that number.
-- Return 0 if none is free, and -1 if the event is out of date.
CREATE FUNCTION regretless_append_3(
    agent_id integer, seen bigint, seen_mark bigint, last_allowed bigint,
    new_mark bigint, new_kind text, new_body bytea, is_control boolean, to_learn bigint[],
    tokens text[], times float8[], arms integer[], probabilities float8[], offers text[],
    availables text[], contexts text[], keys text[], replaced bigint[], slots integer[]
) RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    latest bigint;
    previous_control bigint;
    held tid[];
BEGIN
    SELECT max(number) INTO latest FROM regretless_events_3
    WHERE agent = agent_id
        AND number >= greatest(seen, (SELECT event FROM regretless_summaries_3 WHERE agent = agent_id))
    HAVING bool_or(number = seen AND mark = seen_mark) AND NOT bool_or(number > seen AND follows IS NOT NULL);
    IF NOT FOUND THEN
        RETURN -1;
    END IF;
    IF is_control THEN
        SELECT coalesce(max(number), 0) INTO previous_control FROM (
            SELECT number FROM regretless_events_3 WHERE agent = agent_id AND follows IS NOT NULL
            ORDER BY follows DESC LIMIT 1
        ) AS last_control;
        IF previous_control > seen THEN
            RETURN -1;
        END IF;
    ELSIF to_learn IS NOT NULL THEN
        SELECT array_agg(place) INTO held FROM unnest(to_learn) AS wanted, LATERAL (
            SELECT ctid AS place, stage FROM regretless_decisions_3
            WHERE agent = agent_id AND number = wanted LIMIT 1 FOR UPDATE SKIP LOCKED
        ) AS locked WHERE stage = 1;
        IF cardinality(held) IS DISTINCT FROM cardinality(to_learn) THEN
            RETURN -1;
        END IF;
    END IF;
    FOR step IN 1 .. last_allowed - latest LOOP
        -- Each number has a lock of its own, so a writer steps past the commits in progress.
        CONTINUE WHEN NOT pg_try_advisory_xact_lock(hashint8extended(latest + step, agent_id));
        INSERT INTO regretless_events_3
        VALUES (agent_id, latest + step, new_mark, new_kind, new_body, previous_control)
        ON CONFLICT (agent, number) DO NOTHING;
        CONTINUE WHEN NOT FOUND;
        IF cardinality(tokens) = 1 THEN  -- as below, with far less to set up
            INSERT INTO regretless_decisions_3 VALUES (
                agent_id, (latest + step) * 10000000, tokens[1], times[1], arms[1], probabilities[1], offers[1],
                availables[1], decode(contexts[1], 'hex'), keys[1], replaced[1], slots[1]);
        ELSIF tokens IS NOT NULL THEN
            INSERT INTO regretless_decisions_3 SELECT
                agent_id, (latest + step) * 10000000 + generate_series(0, cardinality(tokens) - 1),
                unnest(tokens), unnest(times), unnest(arms), unnest(probabilities), unnest(offers),
                unnest(availables), decode(unnest(contexts), 'hex'), unnest(keys), unnest(replaced),
                unnest(slots);
        ELSIF held IS NOT NULL THEN
            UPDATE regretless_decisions_3 SET stage = 2 WHERE ctid = ANY (held);
        END IF;
        RETURN latest + step;
    END LOOP;
    RETURN 0;
END
$$;

-- Return a letter for each report: taken, late, repeated or unknown. Given in the order of their numbers,
-- they cannot deadlock.
CREATE FUNCTION regretless_settle_3(
    agent_id integer, call_mark bigint, made_after float8, numbers bigint[], tokens text[], rewards float8[]
) RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
    outcomes text[];
    places tid[];
BEGIN
    IF cardinality(numbers) = 1 THEN  -- the usual case takes one statement
        UPDATE regretless_decisions_3
        SET reward = rewards[1], stage = 1, staged_by = txid_current(), reported_by = call_mark
        WHERE agent = agent_id AND number = numbers[1] AND token = tokens[1]
            AND reward IS NULL AND late IS NULL AND time > made_after;
        IF FOUND THEN
            RETURN 't';
        END IF;
    END IF;
    SELECT array_agg(place), array_agg(CASE
        WHEN token IS DISTINCT FROM given_token THEN 'u'
        WHEN reported_by = call_mark THEN CASE WHEN late IS NULL THEN 't' ELSE 'l' END
        WHEN late IS NOT NULL OR (stage > 0 AND expired = 0) THEN 'r'
        WHEN expired = 1 OR time <= made_after THEN 'l'
        ELSE 't'
    END) INTO places, outcomes
    FROM unnest(numbers, tokens) AS given (given_number, given_token) LEFT JOIN LATERAL (
        SELECT ctid AS place, token, time, stage, expired, late, reported_by FROM regretless_decisions_3
        WHERE agent = agent_id AND number = given_number LIMIT 1 FOR UPDATE
    ) AS locked ON true;
    IF 'u' != ALL (outcomes) THEN
        UPDATE regretless_decisions_3 SET
            reward = CASE outcome WHEN 't' THEN given_reward ELSE reward END,
            stage = CASE outcome WHEN 't' THEN 1 ELSE stage END,
            late = CASE outcome WHEN 'l' THEN given_reward END,
            staged_by = txid_current(), reported_by = call_mark
        FROM unnest(places, outcomes, rewards) AS given (place, outcome, given_reward)
        WHERE ctid = place AND outcome != 'r' AND reported_by IS DISTINCT FROM call_mark;
    END IF;
    RETURN array_to_string(outcomes, '');
END
$$;

-- Give a reward to those of some decisions, in order, that are still pending, and count them.
CREATE FUNCTION regretless_expire_3(agent_id integer, numbers bigint[], given_reward float8) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    places tid[];
BEGIN
    SELECT array_agg(place) INTO places FROM unnest(numbers) AS wanted, LATERAL (
        SELECT ctid AS place, stage FROM regretless_decisions_3
        WHERE agent = agent_id AND number = wanted LIMIT 1 FOR UPDATE
    ) AS locked WHERE stage = 0;
    UPDATE regretless_decisions_3 SET reward = given_reward, expired = 1, stage = 1, staged_by = txid_current()
    WHERE ctid = ANY (places);
    RETURN coalesce(cardinality(places), 0);
END
$$;

-- Return the first pending decisions, or held ones, between two numbers.
--
-- While a dump holds a snapshot, the index keeps an entry for every decision that has left the stage. So the
-- search starts at the lowest that the caller found last time, or at one that has come since. The first
-- row holds only what the caller is to give next time.
CREATE FUNCTION regretless_at_stage_3(
    agent_id integer, wanted integer, INOUT lowest bigint, INOUT looked txid_snapshot,
    after bigint, before bigint, most integer, OUT its_number bigint, OUT its_time float8, OUT its_arm integer,
    OUT its_probability float8, OUT its_slot integer, OUT its_reward float8, OUT its_expired smallint
) RETURNS SETOF record
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF txid_snapshot_xmax(looked) <= txid_snapshot_xmax(txid_current_snapshot()) THEN
        SELECT least(lowest, min(number)) INTO lowest FROM (
            SELECT running, running FROM txid_snapshot_xip(looked) AS running
            UNION ALL SELECT txid_snapshot_xmax(looked), txid_snapshot_xmax(txid_current_snapshot())
        ) AS unseen (first, last), LATERAL (
            SELECT number FROM regretless_decisions_3
            WHERE agent = agent_id AND stage = wanted AND stage < 2 AND staged_by BETWEEN first AND last
            ORDER BY staged_by
        ) AS newcomers;
    ELSE  -- a first look, or another server
        lowest := 0;
    END IF;
    looked := txid_current_snapshot();
    SELECT number INTO lowest FROM regretless_decisions_3
    WHERE agent = agent_id AND stage = wanted AND stage < 2 AND number + 0 >= lowest
    ORDER BY number + 0 LIMIT 1;
    RETURN NEXT;
    IF lowest < before THEN
        RETURN QUERY SELECT NULL::bigint, NULL::txid_snapshot, number, time, arm, probability, slot, reward, expired
        FROM regretless_decisions_3
        WHERE agent = agent_id AND stage = wanted AND stage < 2
            AND number + 0 >= greatest(lowest, after + 1) AND number + 0 < before
        ORDER BY number + 0 LIMIT most;
    END IF;
END
$$;
