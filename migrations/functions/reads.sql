-- The functions that only read. This file is applied again after every migration.

-- Why a job that has no reason of its own, or an outdated one, is still in the queue. `waits` is
-- its target's; without a query of its own the function is inlined.
create or replace function wait_in_queue(job jobs, waits jsonb) returns jsonb language sql stable as $$
    select case
        when job.state <> 'QUEUED' or job.cluster is not null or job.retry_time > now() then null
        when job.reason = 'MayHaveRun' then null
        when job.turn = 'waiting' then
            '{"reason": "SerialKey", "message": "an earlier job with this serial key has not ended"}'
        else waits -> job.kind
    end
$$;

-- Runs a query whose values are the items of $1, with a plan that is made for them. A prepared
-- statement may settle on one plan for all values, and then reads a whole table for a rare one.
create or replace function run_planned_anew(query text, given text[]) returns setof json
language plpgsql stable as $$
begin
    return query execute query using given;
end
$$;

-- Refuses a replica that is too old for the database, with a code that means "unavailable".
create or replace function require_writer(format integer) returns void language plpgsql stable as $$
begin
    if format < (select oldest_writer from installation) then
        raise object_not_in_prerequisite_state using message = 'it has been migrated to a later release';
    end if;
end
$$;
