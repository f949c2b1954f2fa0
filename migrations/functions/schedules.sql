-- The functions for schedules. This file is applied again after every migration.

-- Writes schedules whose revisions are still those that were read, or else fails with a conflict.
-- A job is stored in the same commit as the progress of its schedule, so no time can give two.
create or replace function advance_schedules(changed jsonb) returns void language plpgsql as $$
declare
    change jsonb;
    schedule schedules;
begin
    for change in select value from jsonb_array_elements(changed) order by value ->> 'name' loop
        schedule := jsonb_populate_record(null::schedules, change);
        update schedules
        set (revision, target, creator, definition, progress, due_time, awaited_job, claim_expire_time) =
            (gen_random_uuid(), schedule.target, schedule.creator, schedule.definition, schedule.progress,
                schedule.due_time, schedule.awaited_job, null)
        where name = schedule.name and revision = schedule.revision;
        if not found then
            raise 'the schedule has changed' using errcode = 'serialization_failure';
        end if;
    end loop;
end $$;

-- Writes one schedule without a job, and adds to the feed what is to be announced of it, if anything.
create or replace function change_schedule(format integer, change jsonb, announcement jsonb)
returns void language plpgsql as $$
begin
    perform require_writer(format);
    perform advance_schedules(jsonb_build_array(change));
    if announcement is not null then
        insert into announcements values (take_cursors(), announcement);
    end if;
end $$;

create or replace function put_schedule(
    format integer, change jsonb, is_new boolean, new_spec bytea, new_manifest text, new_secrets jsonb,
    file_keys text[]
) returns void language plpgsql as $$
begin
    perform require_writer(format);
    if is_new then
        insert into schedules select * from jsonb_populate_record(null::schedules, change);
    else
        perform advance_schedules(jsonb_build_array(change));
    end if;
    insert into schedule_documents values (change ->> 'name', new_spec, new_manifest, new_secrets)
    on conflict (name) do update set (spec, manifest, secrets) = (new_spec, new_manifest, new_secrets);

    perform hold_files(file_keys);
    delete from schedule_files where name = change ->> 'name';
    insert into schedule_files select change ->> 'name', unnest(file_keys);
end $$;
