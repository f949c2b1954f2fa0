//! Makes or replaces a schedule.

use uuid::Uuid;

use super::{ScheduleView, entry_for, require_owner, view};
use crate::{
    model::{
        self, Audience, Caller, Documents, Faults, Role,
        schedule::{Definition, Progress, Schedule, Timing},
        secrets::REDACTED,
    },
    service::{
        Error, Result, Service,
        access::{In, require},
        audit,
    },
    store::{self, NewJob, StoredSchedule},
};

/// A schedule whose own fields have been checked. Its spec is checked as a job's is.
pub struct ScheduleRequest {
    pub name: String,
    pub timing: Timing,
    /// Empty for those that it has, or else the caller.
    pub owners: Vec<String>,
    pub encoded_spec: Vec<u8>,
    pub serial_key: Option<String>,
}

impl Service {
    pub async fn put_schedule(
        &self,
        caller: &Caller,
        request: ScheduleRequest,
        expected_version: Option<i32>,
    ) -> Result<ScheduleView> {
        require(caller, Role::Submitter, In::AnyTarget)?;
        loop {
            let (mut schedule, documents) = self.check_schedule(caller, &request).await?;
            let stored = self.store.schedule(&request.name).await?;
            check_replaceable(caller, &request.name, stored.as_ref(), expected_version)?;
            if let Some(stored) = &stored {
                continue_from(&mut schedule, &request, stored);
                if repeats(&schedule, &stored.schedule) {
                    return Ok(view(caller, stored.schedule.clone(), documents));
                }
            }
            schedule.begin(stored.as_ref().map(|stored| &stored.schedule), model::now());

            // A template may name a file only on some days.
            let text =
                format!("{}\n{}", documents.manifest, String::from_utf8_lossy(&documents.spec));
            let files = self.files_named_in(&text, "schedule.spec").await?;
            let entry = entry_for("PutSchedule", caller, &schedule)
                .saying(format!("version {}", schedule.definition.version));
            match self.store.put_schedule(&schedule, &documents, &files, &entry).await {
                Err(store::Error::Conflict) => continue,
                result => result?,
            }
            audit::log(&entry);
            return Ok(view(caller, schedule, documents));
        }
    }

    /// Renders the job of its next time, and gives the schedule as a first version.
    async fn check_schedule(
        &self,
        caller: &Caller,
        request: &ScheduleRequest,
    ) -> Result<(Schedule, Documents)> {
        let ScheduleRequest { name, timing, owners, encoded_spec, serial_key } = request;
        if String::from_utf8_lossy(encoded_spec).contains(REDACTED) {
            let problem = "holds a secret that was masked when it was read; put the secret back";
            return Err(Error::invalid("schedule.spec", problem));
        }
        let (now, settings) = (model::now(), self.settings.current());
        let definition = Definition {
            version: 1,
            timing: timing.clone(),
            owners: if owners.is_empty() { vec![caller.name.clone()] } else { owners.clone() },
            creator_groups: caller.groups.clone(),
            spec_version: 1,
            create_time: now,
            serial_key: serial_key.clone().unwrap_or_else(|| format!("schedule/{name}")),
            parallel: 1,
            audience: Audience::default(),
        };
        let mut schedule = Schedule {
            name: name.clone(),
            revision: Uuid::new_v4(),
            target: String::new(),
            creator: caller.name.clone(),
            definition,
            progress: Progress::default(),
        };

        let first = (self.encodings.scheduled_request)(
            encoded_spec,
            &schedule,
            timing.first_time(now).unwrap_or(now),
        );
        let prepared = self.prepare(caller, &settings, &[&first]).await;
        let NewJob { change, documents, .. } =
            prepared.map_err(|error| error.within("schedule"))?.remove(0);
        let job = change.job.submission;
        (schedule.target, schedule.definition.parallel) = (job.target, job.parallel);
        schedule.definition.audience = Audience { labels: job.labels, notify: job.notify };
        Ok((schedule, Documents { spec: encoded_spec.clone(), ..documents }))
    }
}

fn check_replaceable(
    caller: &Caller,
    name: &str,
    stored: Option<&StoredSchedule>,
    expected_version: Option<i32>,
) -> Result<()> {
    let stored = stored.map(|stored| &stored.schedule);
    if let Some(stored) = stored {
        if !caller.is(Role::Viewer, &stored.target) {
            return Err(Error::Denied(Faults::one(
                "schedule.name",
                "is taken in another target; choose another",
            )));
        }
        require_owner(caller, stored)?;
    }
    let current = stored.map_or(0, |stored| stored.definition.version);
    match expected_version.filter(|expected| *expected != current) {
        Some(expected) => Err(Error::Aborted(format!(
            "schedule {name} is at version {current}, not {expected}; get it again"
        ))),
        None => Ok(()),
    }
}

/// Makes a first version the one after `stored`.
fn continue_from(schedule: &mut Schedule, request: &ScheduleRequest, stored: &StoredSchedule) {
    let (new, old) = (&mut schedule.definition, &stored.schedule.definition);
    let is_same_job = request.encoded_spec == stored.documents.spec
        && schedule.target == stored.schedule.target
        && new.timing.is_always() == old.timing.is_always();
    schedule.revision = stored.schedule.revision;
    (new.version, new.create_time) = (old.version + 1, old.create_time);
    new.spec_version = if is_same_job { old.spec_version } else { new.version };
    if request.owners.is_empty() {
        new.owners.clone_from(&old.owners);
    }
}

fn repeats(schedule: &Schedule, stored: &Schedule) -> bool {
    let as_stored =
        Definition { version: stored.definition.version, ..schedule.definition.clone() };
    schedule.creator == stored.creator && as_stored == stored.definition
}
