//! Schedules. One is seen as a job of its target is, and changed only by its owners and admins.

mod put;
mod tick;
mod trigger;

use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::Semaphore;

pub use put::ScheduleRequest;

use super::{
    Error, Page, Result, Service,
    access::{In, require},
    audit, memory,
};
use crate::{
    model::{
        self, AuditEntry, Caller, Change, Documents, Hold, Role, StopCause,
        cron::Cron,
        schedule::{Schedule, TickOutcome, TickReason},
        secrets::Mask,
        text,
    },
    store::{self, Signal, StoredSchedule},
};

pub struct ScheduleView {
    pub schedule: Schedule,
    /// Empty in a list, and for a viewer.
    pub spec: Vec<u8>,
    /// To be applied to the spec by the way in that decodes it.
    pub spec_mask: Option<Arc<Mask>>,
}

impl Service {
    pub async fn get_schedule(&self, caller: &Caller, name: &str) -> Result<ScheduleView> {
        let StoredSchedule { schedule, documents, .. } = self.schedule_for(caller, name).await?;
        Ok(view(caller, schedule, documents))
    }

    pub async fn list_schedules(
        &self,
        caller: &Caller,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<ScheduleView>> {
        let scope = caller.scope(Role::Viewer);
        let read = self.store.schedules(&scope, after.unwrap_or_default(), limit);
        let mut page = self.large_reads.list(&caller.name, read).await?;
        let views = page
            .items
            .drain(..)
            .map(|schedule| view(caller, schedule, Documents::default()))
            .collect();
        Ok(page.with_items(views))
    }

    pub async fn pause_schedule(
        &self,
        caller: &Caller,
        name: &str,
        message: String,
    ) -> Result<ScheduleView> {
        let hold = Hold { actor: caller.name.clone(), time: model::now(), message };
        self.change_schedule(caller, "PauseSchedule", name, &hold.message, |schedule| {
            schedule.pause(hold.clone())
        })
        .await
    }

    pub async fn resume_schedule(&self, caller: &Caller, name: &str) -> Result<ScheduleView> {
        self.change_schedule(caller, "ResumeSchedule", name, "", |schedule| {
            schedule.resume(model::now())
        })
        .await
    }

    pub async fn delete_schedule(&self, caller: &Caller, name: &str) -> Result<()> {
        let message = format!("schedule {name} was deleted by {}", caller.name);
        loop {
            let schedule = self.schedule_for(caller, name).await?.schedule;
            require_owner(caller, &schedule)?;
            // In this order, so that no job is left running which nothing would ever stop.
            if let Some((job, _)) = schedule.progress.kept_job {
                let cancel = |change: &mut Change| {
                    change.audit =
                        Some(AuditEntry::of_job(&caller.name, "DeleteSchedule", &change.job));
                    change.stop(StopCause::Cancelled, &message, Some(&caller.name));
                };
                self.store.update(&[job], cancel).await?;
            }
            let entry = entry_for("DeleteSchedule", caller, &schedule);
            if self.store.delete_schedule(&schedule, &entry).await? {
                audit::log(&entry);
                return Ok(());
            }
        }
    }

    /// On a thread of its own, since a thousand times of a rare day take a while to find.
    pub async fn preview_schedule(
        cron: Cron,
        after: Option<Timestamp>,
        count: usize,
    ) -> Result<Vec<Timestamp>> {
        static TURN: Semaphore = Semaphore::const_new(1);
        let (turn, after) = (TURN.acquire().await, after.unwrap_or_else(model::now));
        let search = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            cron.times_after(after).take(count).collect()
        });
        search.await.map_err(|error| Error::Internal(Arc::new(error)))
    }

    async fn change_schedule(
        &self,
        caller: &Caller,
        call: &str,
        name: &str,
        message: &str,
        rule: impl Fn(&mut Schedule),
    ) -> Result<ScheduleView> {
        loop {
            let StoredSchedule { mut schedule, documents, .. } =
                self.schedule_for(caller, name).await?;
            require_owner(caller, &schedule)?;
            rule(&mut schedule);
            let entry = entry_for(call, caller, &schedule).saying(message);
            match self.store.change_schedule(&schedule, None, Some(&entry)).await {
                Err(store::Error::Conflict) => continue,
                result => result?,
            }
            self.store.signals().raise(Signal::Schedule);
            audit::log(&entry);
            return Ok(view(caller, schedule, documents));
        }
    }

    /// One in a target that the caller cannot see does not exist.
    async fn schedule_for(&self, caller: &Caller, name: &str) -> Result<StoredSchedule> {
        let found = self
            .store
            .schedule(name)
            .await?
            .filter(|found| caller.is(Role::Viewer, &found.schedule.target));
        let found = found.ok_or_else(|| {
            Error::NotFound(format!("there is no schedule {}", text::quote(name)))
        })?;
        memory::charge_for_reading(found.documents.manifest.len() + found.documents.spec.len())?;
        Ok(found)
    }
}

fn require_owner(caller: &Caller, schedule: &Schedule) -> Result<()> {
    let Schedule { name, target, definition, .. } = schedule;
    require(caller, Role::Submitter, In::Target(target))?;
    if schedule.may_be_changed_by(caller) {
        return Ok(());
    }
    let owners = definition.owners.join(", ");
    Err(Error::Forbidden(format!("schedule {name} can be changed only by {owners} and by admins")))
}

fn entry_for(call: &str, caller: &Caller, schedule: &Schedule) -> AuditEntry {
    AuditEntry::new(&caller.name, call, "schedule", &schedule.name).in_target(&schedule.target)
}

fn mask_of(documents: &Documents) -> Mask {
    Mask::of(&documents.manifest, &documents.secrets)
}

/// A refusal can quote the spec. Its secrets were masked before it was stored.
fn view(caller: &Caller, mut schedule: Schedule, documents: Documents) -> ScheduleView {
    if !caller.is(Role::Submitter, &schedule.target) {
        for tick in &mut schedule.progress.recent {
            if let TickOutcome::NoJob(TickReason::Refused, message) = &mut tick.outcome {
                *message = "a refusal can quote the spec, and takes the role submitter".to_owned();
            }
        }
        return ScheduleView { schedule, spec: Vec::new(), spec_mask: None };
    }
    let is_open = caller.name == schedule.creator || caller.is(Role::Admin, &schedule.target);
    let spec_mask = (!is_open).then(|| Arc::new(mask_of(&documents)));
    ScheduleView { schedule, spec: documents.spec, spec_mask }
}
