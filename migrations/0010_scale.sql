-- A replica of format 9 would read the feed past writes that have yet to commit, and skip their events.
update installation set oldest_writer = 10;

-- So would one of format 1, which never looks at the format. It reads `feed_horizon` as JSON with each
-- page of the feed, and so gets the error on which it tells its callers to try again.
alter table installation rename feed_horizon to horizon;
create type refused_to_format_1 as enum ('');
create function refuse_format_1(refused_to_format_1) returns json language sql
    as 'select null::json from refuse_format_1()';
create cast (refused_to_format_1 as json) with function refuse_format_1(refused_to_format_1);
alter table installation add feed_horizon refused_to_format_1 not null default '';

-- Every replica now reports, also which clusters it could mirror. See `model/balance.rs`.
alter table replica_problems rename to replicas;
alter table replicas rename replica to name;
alter table replicas add clusters text[] not null default '{}', set (fillfactor = 50);
-- The replica that is to have the lease next.
alter table leases add heir text;

-- Saved logs in an object store. The row is written before its object, and outlives its job's record,
-- so whatever breaks, the sweeper finds the object.
create table log_objects (
    id uuid primary key,
    storage text not null,
    -- Null until the object is whole, and again once it has been replaced or its record has expired.
    job_id uuid references documents on delete set null,
    attempt integer,
    -- From then on it is removed if it has no job.
    due_time timestamptz not null,
    is_being_removed boolean not null default false,
    unique (job_id, attempt)
) with (autovacuum_vacuum_scale_factor = 0.02);
create index log_objects_due on log_objects (due_time) where job_id is null;

-- Postgres would let a fifth of a table die before it vacuums it.
alter table events set (autovacuum_vacuum_scale_factor = 0.02);
alter table documents set (autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_scale_factor = 0.02);
alter table logs set (autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_scale_factor = 0.02);
alter table job_files set (autovacuum_vacuum_scale_factor = 0.02);
alter table job_usage set (autovacuum_vacuum_scale_factor = 0.02);
