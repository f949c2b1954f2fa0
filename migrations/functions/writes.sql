-- The functions that write. This file is applied again after every migration.
--
-- The service opens no transaction of its own. Each write is one statement, or one call of a
-- function below, so a replica that freezes or loses its connection holds no lock.
--
-- Locks are taken in one order: lease, clusters, target, schedules by name, jobs by id, their attempts, files, the feed.
--
-- Each statement is planned once, and a plan that is made while the tables are small must not scan
-- them once they are large. Before Postgres 18, forbidding a scan raises a plan's cost so far that
-- it would be compiled on every call, hence no JIT.

-- Its callers make their change in the same statement, so that neither commits without the other.
create or replace function audit(entries jsonb) returns void language plpgsql as $$
begin
    if entries <> '[]' then
        insert into audit_entries select * from jsonb_populate_recordset(null::audit_entries, entries);
    end if;
end
$$;

-- Each new job has an event, whose cursor is at least the job's ordinal. So a job that is submitted
-- after another has been stored gets a higher ordinal, even if the clock is set back. Only jobs that
-- are submitted at the same moment can share one.
create or replace function insert_jobs(
    format integer, new_jobs json, new_attempts json, new_events jsonb,
    ids uuid[], specs bytea[], manifests text[], warnings jsonb[], secrets jsonb[],
    file_users uuid[], file_keys text[], changed_schedules jsonb, entries jsonb
) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
    job jobs;
    numbered jobs[];
    next_ordinal bigint := next_cursor();
begin
    perform require_writer(format);
    if changed_schedules <> '[]' then
        perform advance_schedules(changed_schedules);
    end if;
    for job in select * from json_populate_recordset(null::jobs, new_jobs) loop
        job.ordinal := next_ordinal;
        next_ordinal := next_ordinal + 1;
        numbered := numbered || job;
    end loop;
    -- Two groups that share request ids must meet them in one order, or they would deadlock.
    insert into jobs select * from unnest(numbered) order by request_id, creator, rerun_of;
    insert into attempts select * from json_populate_recordset(null::attempts, new_attempts);
    insert into documents select * from unnest(ids, specs, manifests, warnings, secrets);
    if file_keys <> '{}' then
        perform hold_files(file_keys);
        insert into job_files select * from unnest(file_users, file_keys);
    end if;
    perform audit(entries);
    perform append_events(new_events);
end
$$;

-- A stray that is known already keeps its earlier time to be looked at, and its later guard.
create or replace function add_strays(found jsonb) returns void language sql as $$
    insert into strays as known
    select distinct on (cluster, uid) * from jsonb_populate_recordset(null::strays, found)
    order by cluster, uid, due_time
    on conflict (cluster, uid) do update set
        due_time = least(known.due_time, excluded.due_time),
        guard_time = greatest(known.guard_time, excluded.guard_time)
$$;

-- Writes the jobs whose revisions are still those that were read, with their latest attempts and
-- their events. With guards, it writes everything or nothing. Gives the ids of the jobs that are
-- stale and of those that another transaction has locked, or a word for a failed guard.
create or replace function change_jobs(
    format integer, changed_jobs json, changed_attempts json, new_events jsonb, guards jsonb,
    new_manifests jsonb, entries jsonb
) returns jsonb language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off
set enable_hashjoin = off set enable_mergejoin = off as $$
declare
    changes jobs[] := array(select c from json_populate_recordset(null::jobs, changed_jobs) c order by id);
    claimed_clusters text[];
    stale uuid[];
    locked uuid[];
begin
    perform require_writer(format);
    if guards ? 'lease' then
        perform from leases
        where cluster = guards #>> '{lease,cluster}' and epoch = (guards #>> '{lease,epoch}')::bigint
        for share;
        if not found then
            return '"fenced"';
        end if;
    end if;

    if guards ? 'claim' then
        claimed_clusters := array(
            select name from clusters, jsonb_each_text(guards #> '{claim,clusters}') planned
            where name = planned.key and revision = planned.value::bigint
            order by name for no key update of clusters);
        perform from targets
        where name = guards #>> '{claim,target}' and revision = (guards #>> '{claim,revision}')::bigint
        for no key update;
        if not found
            or cardinality(claimed_clusters) <> (select count(*) from jsonb_each(guards #> '{claim,clusters}'))
        then
            return '"outrun"';
        end if;
    end if;

    -- A lock on one job is never waited for, since all the others would wait with it.
    select coalesce(array_agg(c.id), '{}'),
           coalesce(array_agg(c.id) filter (where stored.revision is null
                and (select true from jobs where id = c.id)), '{}')
    into stale, locked
    from unnest(changes) c
    left join lateral (
        select revision from jobs j join attempts a on a.job_id = j.id and a.number = j.latest_attempt
        where j.id = c.id for no key update skip locked) stored on true
    where stored.revision is distinct from c.revision;
    if stale <> '{}' then
        if guards <> '{}' then
            return jsonb_build_object('unwritten', jsonb_build_object('stale', stale, 'locked', locked));
        end if;
        select coalesce(jsonb_agg(event order by ordinality), '[]') into new_events
        from jsonb_array_elements(new_events) with ordinality e (event, ordinality)
        where (event ->> 'job_id')::uuid <> all (stale);
        select coalesce(jsonb_agg(entry), '[]') into entries
        from jsonb_array_elements(entries) entry where (entry ->> 'job_id')::uuid <> all (stale);
    end if;

    insert into uncounted_jobs select c.id from unnest(changes) c
    where c.end_time is not null and c.id <> all (stale) and (select end_time is null from jobs where id = c.id);
    update jobs j set
        (revision, time_limits, state, reason, message, stop, end_time, expired, latest_attempt,
         cluster, operator_state, operator_run, turn, retry_time, last_event_time, event_count, cause, due_for, due_time,
         overlap, overdue_time, warn_time, priority, signature) =
        (c.revision + 1, c.time_limits, c.state, c.reason, c.message, c.stop, c.end_time, c.expired,
         c.latest_attempt, c.cluster, c.operator_state, c.operator_run, c.turn, c.retry_time,
         c.last_event_time, c.event_count, c.cause, c.due_for, c.due_time,
         c.overlap, c.overdue_time, c.warn_time, c.priority, c.signature)
    from unnest(changes) c where j.id = c.id and c.id <> all (stale);
    update attempts a set
        (cluster, uid, resource_version, tries, claim_expire_time, doubt_time, submit_time,
         start_time, end_time, delete_time, spark, diagnosis, observed, pods) =
        (c.cluster, c.uid, c.resource_version, c.tries, c.claim_expire_time, c.doubt_time,
         c.submit_time, c.start_time, c.end_time, c.delete_time, c.spark, c.diagnosis, c.observed, c.pods)
    from json_populate_recordset(null::attempts, changed_attempts) c
    where (a.job_id, a.number) = (c.job_id, c.number) and c.job_id <> all (stale);
    -- Each job whose next attempt begins has a new manifest, and maybe a new size.
    if new_manifests <> '{}' then
        insert into attempts select * from json_populate_recordset(null::attempts, changed_attempts) c
        where new_manifests ? c.job_id::text and c.job_id <> all (stale);
        update jobs j set (millicores, memory_bytes) = (c.millicores, c.memory_bytes)
        from unnest(changes) c where j.id = c.id and new_manifests ? c.id::text and c.id <> all (stale);
        update documents set manifest = given.value from jsonb_each_text(new_manifests) given
        where job_id = given.key::uuid and job_id <> all (stale);
    end if;
    insert into backfilled
    select target, labels ->> 'backfill', logical_time, id from unnest(changes)
    where state = 'SUCCEEDED' and labels ? 'backfill' and id <> all (stale)
    on conflict do nothing;
    -- Evidence goes with the record, that of earlier attempts too.
    update attempts a set (diagnosis, observed, pods) = (null, a.observed - 'retry', a.pods - 'stall')
    from unnest(changes) c
    where c.expired and c.id <> all (stale) and a.job_id = c.id and a.number < c.latest_attempt;
    delete from documents
    where job_id = any (array(select id from unnest(changes) where expired and id <> all (stale)));

    if guards ? 'claim' then
        update clusters set revision = revision + 1 where name = any (claimed_clusters);
        update targets set revision = revision + 1, served = guards #> '{claim,served}'
        where name = guards #>> '{claim,target}';
    end if;
    if guards ? 'strays' then
        perform add_strays(guards -> 'strays');
    end if;
    if guards ? 'checkpoint' then
        insert into watches as w select * from jsonb_populate_record(null::watches, guards -> 'checkpoint')
        on conflict (cluster, namespace, kind) do update set
            position = coalesce(excluded.position, w.position),
            sync_time = coalesce(excluded.sync_time, w.sync_time),
            pickup_time = coalesce(excluded.pickup_time, w.pickup_time),
            error = excluded.error;
    end if;

    perform audit(entries);
    perform append_events(new_events);
    -- A trial shows whether a change could be written, and takes it back.
    if guards ? 'is_trial' then
        raise serialization_failure;
    end if;
    return jsonb_build_object('unwritten', jsonb_build_object('stale', stale, 'locked', locked));
end
$$;

-- Makes either `new_log`, or the object `new_object`, the attempt's saved log. An expired job gets none.
create or replace function keep_log(job uuid, number integer, new_log bytea, new_object uuid)
returns void language plpgsql as $$
begin
    -- Two saves take turns, and the record does not go in the middle of one.
    perform from documents where job_id = job for no key update;
    if not found then
        return;
    end if;
    delete from logs where (job_id, attempt) = (job, number);
    update log_objects set job_id = null where (job_id, attempt) = (job, number);
    if new_object is null then
        insert into logs (job_id, attempt, gzipped_json) values (job, number, new_log);
        return;
    end if;
    update log_objects set (job_id, attempt, due_time) = (job, number, now())
    where id = new_object and not is_being_removed;
    if not found then
        raise 'the sweeper may have removed the object' using errcode = 'serialization_failure';
    end if;
end
$$;
