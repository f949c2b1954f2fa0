-- The service opens no transaction of its own. Each write is one statement, or one call of a
-- function below, so a replica that freezes or loses its connection holds no lock.
--
-- Locks are taken in one order: lease, clusters, target, jobs by id, the feed.

create table installation (
    singleton boolean primary key default true check (singleton),
    id uuid not null default gen_random_uuid(),
    -- The newest cursor among the events that have been removed.
    feed_horizon bigint not null default 0,
    last_sweep_time timestamptz
);
insert into installation default values;

-- A claim is planned from one revision of its target and clusters, and holds only if no other
-- claim, pause or resume came between.
create table targets (
    name text primary key,
    revision bigint not null default 0,
    hold jsonb,
    -- Creators, from the least to the most recently served.
    served jsonb not null default '[]',
    -- What the queue waits for, by kind. Kept here so that no change of it touches every job.
    waits jsonb not null default '{}'
) with (fillfactor = 50);

create table clusters (
    name text primary key,
    revision bigint not null default 0,
    hold jsonb,
    -- Transitions up to this cursor have been published as Kubernetes Events.
    published_through bigint not null default 0
) with (fillfactor = 50);

-- Who mirrors a cluster. The epoch rises with each new holder, and fences off the last one.
create table leases (
    cluster text primary key references clusters,
    holder text not null,
    epoch bigint not null,
    expire_time timestamptz not null
) with (fillfactor = 50);

create table watches (
    cluster text not null references clusters,
    namespace text not null,
    kind text not null,
    position bigint,
    -- Everything that happened before this time has been recorded.
    sync_time timestamptz,
    pickup_time timestamptz,
    error text,
    primary key (cluster, namespace, kind)
) with (fillfactor = 50);

create table schemas (
    cluster text not null references clusters,
    kind text not null,
    schema jsonb not null,
    primary key (cluster, kind)
);

-- A deleted template keeps its rows, without bodies, so that no version number is used again.
create table templates (
    name text collate "C" not null,
    version integer not null check (version > 0),
    body jsonb,
    primary key (name, version)
);

create type job_state as enum ('QUEUED', 'SUBMITTED', 'RUNNING', 'RETRYING', 'SUSPENDED', 'STOPPING',
    'SUCCEEDED', 'FAILED', 'CANCELLED');
create type serial_turn as enum ('waiting', 'holding');
create type event_type as enum ('Normal', 'Warning');
create type event_source as enum ('service', 'operator', 'kubernetes');

create table jobs (
    id uuid primary key,
    revision integer not null,
    -- The order of submission, by one counter and not by the replicas' clocks.
    ordinal bigint not null,

    name text collate "C" not null,
    target text collate "C" not null,
    creator text collate "C" not null,
    request_id text collate "C",
    fingerprint text,
    rerun_of uuid,
    labels jsonb not null,
    template jsonb,
    priority integer not null check (priority between -100 and 100),
    serial_key text collate "C",
    millicores bigint not null,
    memory_bytes bigint not null,
    logical_time timestamptz not null,
    create_time timestamptz not null,
    traceparent text,
    terms jsonb not null,

    cluster text collate "C",
    kind text not null,
    namespace text not null,
    resource_name text collate "C" not null unique,
    uid text,
    resource_version bigint,
    delete_time timestamptz,

    state job_state not null,
    operator_state text not null,
    reason text collate "C" not null,
    message text not null,
    attempt integer not null,
    spark jsonb not null,
    diagnosis jsonb,
    stop jsonb,
    turn serial_turn,

    submit_time timestamptz,
    start_time timestamptz,
    end_time timestamptz,
    retry_time timestamptz,
    last_event_time timestamptz not null,
    event_count integer not null,
    expired boolean not null,
    notes jsonb not null,
    -- Which worker must look at the job next, and when.
    due_for text collate "C",
    due_time timestamptz,

    constraint an_ended_job_has_an_end_time
        check ((state in ('SUCCEEDED', 'FAILED', 'CANCELLED')) = (end_time is not null)),
    constraint a_job_ends_after_it_is_submitted check (end_time >= submit_time),
    constraint a_resource_has_a_cluster_and_a_submit_time
        check (uid is null or (cluster is not null and submit_time is not null)),
    constraint a_queued_job_has_no_resource check (state <> 'QUEUED' or uid is null),
    constraint only_a_resource_is_deleted check (delete_time is null or uid is not null),
    constraint a_stopping_job_has_a_cause check (state <> 'STOPPING' or stop is not null),
    constraint only_an_ended_job_expires check (not expired or end_time is not null),
    constraint a_request_id_has_a_fingerprint check ((request_id is null) = (fingerprint is null))
) with (autovacuum_vacuum_scale_factor = 0.02);
create sequence job_ordinals owned by jobs.ordinal;

create unique index jobs_by_request on jobs (request_id, creator) where request_id is not null;
create unique index jobs_holding_turn on jobs (target, serial_key) where turn = 'holding';

-- The workers' indexes hold only the jobs that concern them, so old jobs cost them nothing.
create index jobs_in_line on jobs (target, priority desc, creator, ordinal)
    where state = 'QUEUED' and cluster is null and turn is distinct from 'waiting';
create index jobs_waiting_turn on jobs (target, serial_key, ordinal) where turn = 'waiting';
create index jobs_live on jobs (target) where cluster is not null and end_time is null;
create index jobs_in_backlog on jobs (cluster)
    where cluster is not null and end_time is null and operator_state = '';
create index jobs_with_resource on jobs (cluster, namespace, kind)
    where uid is not null and delete_time is null;
create index jobs_due on jobs (due_for, due_time) where due_for is not null;
create index jobs_expired on jobs (last_event_time) where expired and due_for is null;

-- One index for each of a list's filters. Ids rise with time, so they give the order.
create index jobs_by_target on jobs (target, id);
create index jobs_by_state on jobs (state, id);
create index jobs_by_name on jobs (name, id);
create index jobs_by_creator on jobs (creator, id);
create index jobs_by_cluster on jobs (cluster, id) where cluster is not null;
create index jobs_by_reason on jobs (reason, id) where reason <> '';
create index jobs_by_serial_key on jobs (serial_key, id) where serial_key is not null;
create index jobs_by_template on jobs ((template ->> 'name'), id) where template is not null;
create index jobs_by_label on jobs using gin (labels jsonb_path_ops) where labels <> '{}';

create table documents (
    job_id uuid primary key references jobs on delete cascade,
    spec bytea not null,
    manifest text not null,
    warnings jsonb not null
);
-- A usual pair is just too large for Postgres to keep in the row of its own accord.
alter table documents alter spec set storage main, alter manifest set storage main;

do $$
begin
    alter table documents alter spec set compression lz4, alter manifest set compression lz4;
exception when feature_not_supported then
    -- This server was built without lz4; its own method is only slower.
end
$$;

create table logs (
    job_id uuid primary key references documents on delete cascade,
    gzipped_json bytea not null
);
alter table logs alter gzipped_json set storage external;

create table events (
    job_id uuid not null references jobs on delete cascade,
    index integer not null check (index > 0),
    cursor bigint not null unique,
    time timestamptz not null,
    type event_type not null,
    source event_source not null,
    reason text not null,
    message text not null,
    state job_state not null,
    attempt integer not null,
    actor text,
    previous_index integer generated always as (nullif(index - 1, 0)) stored,
    constraint an_index_has_no_twin primary key (job_id, index),
    constraint an_index_has_no_gap foreign key (job_id, previous_index) references events
);

-- Resources with this installation's label that no job answers for.
create table strays (
    cluster text not null references clusters,
    uid text not null,
    namespace text not null,
    kind text not null,
    name text not null,
    due_time timestamptz not null,
    -- An orphan has no record, and may belong to one that a restore lost: it goes only once ended.
    is_orphan boolean not null,
    primary key (cluster, uid)
);

-- Why a job that has no reason of its own, or an outdated one, is still in the queue. `waits` is
-- its target's; without a query of its own the function is inlined.
create function queue_wait(job jobs, waits jsonb) returns jsonb language sql stable as $$
    select case
        when job.state <> 'QUEUED' or job.cluster is not null or job.retry_time > now() then null
        when job.turn = 'waiting' then
            '{"reason": "SerialKey", "message": "an earlier job with this serial key has not ended"}'
        else waits -> job.kind
    end
$$;

-- Runs a query whose values are the items of $1, with a plan that is made for them. A prepared
-- statement may settle on one plan for all values, and then reads a whole table for a rare one.
create function run_planned_anew(query text, given text[]) returns setof json language plpgsql stable as $$
begin
    return query execute query using given;
end
$$;

-- Not in plain SQL, which would be planned for each call.
create function feed_head() returns bigint language plpgsql stable as $$
begin
    return (select greatest((select max(cursor) from events), feed_horizon) from installation);
end
$$;

-- Numbers events in the order of their commits, which a sequence would not. The lock is held until
-- the commit, so this is the last thing that a transaction does. The clock keeps a restored
-- database from using a cursor again.
create function append_events(new_events jsonb) returns void language plpgsql as $$
declare
    first_cursor bigint;
begin
    if new_events <> '[]' then
        perform pg_advisory_xact_lock('events'::regclass::oid::bigint);
        first_cursor := greatest(feed_head() + 1, (extract(epoch from clock_timestamp()) * 1e6)::bigint);
        insert into events (job_id, index, cursor, time, type, source, reason, message, state, attempt, actor)
        select job_id, index, first_cursor + ordinality - 1, time, type, source, reason, message, state, attempt, actor
        from jsonb_populate_recordset(null::events, new_events) with ordinality;
    end if;
end
$$;

-- Here and below, each statement is planned once, and a plan that is made while the tables are small
-- must not scan them once they are large. Before Postgres 18, forbidding a scan raises a plan's cost
-- so far that it would be compiled on every call, hence no JIT.
create function insert_jobs(
    new_jobs jsonb, ids uuid[], specs bytea[], manifests text[], warnings jsonb[], new_events jsonb
) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
    job jobs;
    numbered jobs[];
begin
    for job in select * from jsonb_populate_recordset(null::jobs, new_jobs) loop
        job.ordinal := nextval('job_ordinals');
        numbered := numbered || job;
    end loop;
    -- Two groups that share request ids must meet them in one order, or they would deadlock.
    insert into jobs select * from unnest(numbered) order by request_id, creator;
    insert into documents select * from unnest(ids, specs, manifests, warnings);
    perform append_events(new_events);
end
$$;

-- Writes the jobs whose revisions are still those that were read, and their events. With guards,
-- it writes everything or nothing. Gives the ids of the stale jobs, or a word for a failed guard.
create function change_jobs(changed jsonb, new_events jsonb, guards jsonb)
returns jsonb language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off
set enable_hashjoin = off set enable_mergejoin = off as $$
declare
    changes jobs[] := array(select c from jsonb_populate_recordset(null::jobs, changed) c order by id);
    claimed_clusters text[];
    stale uuid[];
begin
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

    stale := array(
        select c.id from unnest(changes) c
        left join lateral (select revision from jobs where id = c.id for no key update) stored on true
        where stored.revision is distinct from c.revision);
    if stale <> '{}' then
        if guards <> '{}' then
            return '"outrun"';
        end if;
        select coalesce(jsonb_agg(event order by ordinality), '[]') into new_events
        from jsonb_array_elements(new_events) with ordinality e (event, ordinality)
        where (event ->> 'job_id')::uuid <> all (stale);
    end if;

    update jobs j set
        (revision, terms, cluster, uid, resource_version, delete_time, state, operator_state, reason,
         message, attempt, spark, diagnosis, stop, turn, submit_time, start_time, end_time, retry_time,
         last_event_time, event_count, expired, notes, due_for, due_time) =
        (c.revision + 1, c.terms, c.cluster, c.uid, c.resource_version, c.delete_time, c.state,
         c.operator_state, c.reason, c.message, c.attempt, c.spark, c.diagnosis, c.stop, c.turn,
         c.submit_time, c.start_time, c.end_time, c.retry_time, c.last_event_time, c.event_count,
         c.expired, c.notes, c.due_for, c.due_time)
    from unnest(changes) c where j.id = c.id and j.revision = c.revision;
    delete from documents
    where job_id = any (array(select id from unnest(changes) where expired and id <> all (stale)));

    if guards ? 'claim' then
        update clusters set revision = revision + 1 where name = any (claimed_clusters);
        update targets set revision = revision + 1, served = guards #> '{claim,served}'
        where name = guards #>> '{claim,target}';
    end if;
    if guards ? 'checkpoint' then
        insert into watches as w select * from jsonb_populate_record(null::watches, guards -> 'checkpoint')
        on conflict (cluster, namespace, kind) do update set
            position = coalesce(excluded.position, w.position),
            sync_time = coalesce(excluded.sync_time, w.sync_time),
            pickup_time = coalesce(excluded.pickup_time, w.pickup_time),
            error = excluded.error;
    end if;

    perform append_events(new_events);
    return jsonb_build_object('stale', stale);
end
$$;
