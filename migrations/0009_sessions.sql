-- A replica of format 8 would drop the groups of a schedule's creator, and refuse its jobs.
update installation set oldest_writer = 9;

-- Who has signed in to the console. See `model/session.rs`.
create table sessions (
    -- Of the secret that the browser holds, so that no backup lets anyone in.
    digest bytea primary key,
    caller text collate "C" not null,
    groups jsonb not null,
    token text,
    job_id uuid,
    expire_time timestamptz not null,
    -- Set while the secret is a pass to a Spark UI, which can only be exchanged for another.
    pass_expire_time timestamptz
);
create index sessions_by_caller on sessions (caller, expire_time);
create index sessions_by_end on sessions (expire_time);

-- For the overview's recent failures.
create index jobs_by_failure_time on jobs (end_time) where state = 'FAILED' and not expired;
