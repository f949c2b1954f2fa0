-- The functions for the feed. This file is applied again after every migration.
--
-- Writes number their events side by side, and commit in any order. A reader that followed the highest
-- cursor would skip those that commit late, so it reads only as far as `feed_head`.

-- The highest cursor that has been committed. Not in plain SQL, which would be planned for each call.
create or replace function last_cursor() returns bigint language plpgsql stable as $$
begin
    return (
        select greatest((select max(cursor) from events), (select max(cursor) from announcements), horizon)
        from installation);
end
$$;

-- The clock keeps a restored database from using a cursor again.
create or replace function next_cursor() returns bigint language plpgsql as $$
begin
    return greatest(last_cursor() + 1, (extract(epoch from clock_timestamp()) * 1e6)::bigint);
end
$$;

-- So many writes can number their events at once. Each lane has every 32nd cursor.
create or replace function feed_lanes() returns integer language sql immutable as 'select 32';

-- Gives this transaction's first cursor. Its others follow in steps of `feed_lanes`. Both locks are
-- held until the commit, so this is the last thing that a transaction does.
create or replace function take_cursors() returns bigint language plpgsql as $$
declare
    lane integer := pg_backend_pid() % feed_lanes();
    lowest bigint;
begin
    perform pg_advisory_xact_lock('events'::regclass::oid::integer, lane);
    -- Nobody waits for this lock. It tells readers that cursors above its key are still to come.
    lowest := next_cursor();
    perform pg_advisory_xact_lock_shared(lowest);
    -- A reader that looked before the lock was there may have gone as far as the last cursor is now.
    lowest := greatest(lowest, last_cursor() + 1);
    return (lowest / feed_lanes() + 1) * feed_lanes() + lane;
end
$$;

-- Every event that is committed later has a higher cursor. Some below it may have been committed since
-- the calling statement began, so they must be read by a later one.
create or replace function feed_head() returns bigint language plpgsql as $$
declare
    -- Before the locks: a write that has none yet will number its events above this.
    committed bigint := last_cursor();
    still_to_come bigint;
begin
    select min(key) into still_to_come
    from pg_locks, lateral (select classid::bigint << 32 | objid::bigint as key) parts
    where locktype = 'advisory' and mode = 'ShareLock' and objsubid = 1
        and database = (select oid from pg_database where datname = current_database())
        -- A key that is no time in microseconds is another program's.
        and key > 1e15;
    return greatest(least(committed, still_to_come), (select horizon from installation));
end
$$;

create or replace function append_events(new_events jsonb) returns void language plpgsql as $$
declare
    first_cursor bigint;
begin
    if new_events <> '[]' then
        first_cursor := take_cursors();
        insert into events (job_id, index, cursor, time, type, source, reason, message, state, attempt, actor)
        select job_id, index, first_cursor + (ordinality - 1) * feed_lanes(),
            time, type, source, reason, message, state, attempt, actor
        from jsonb_populate_recordset(null::events, new_events) with ordinality;
    end if;
end
$$;
