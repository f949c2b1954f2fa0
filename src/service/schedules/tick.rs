//! Carries out what a schedule does when it is due.
//!
//! Any number of replicas may do so at once. A job is stored in one commit with the progress of its
//! schedule, and that commit is refused unless the schedule is still as it was read.

use std::time::Duration;

use jiff::Timestamp;

use super::mask_of;
use crate::{
    model::{
        self, Caller, Documents, Role, Settings,
        schedule::{Schedule, Step, Tick, TickOutcome, TickReason, UnfinishedJob},
        text,
    },
    service::{
        Result, Service,
        access::{In, require},
    },
    store::{NewJob, StoredSchedule},
};

/// A schedule keeps twenty ticks in its row, and a list shows them all.
const REFUSAL_BYTES: usize = 1000;

impl Service {
    /// After an error the schedule is still due, and is taken up again.
    pub async fn attend_schedule(&self, name: &str) -> Result<()> {
        let Some(StoredSchedule { mut schedule, unfinished, documents }) =
            self.store.schedule(name).await?
        else {
            return Ok(());
        };
        let kept_run = self.kept_run(&schedule, &unfinished).await?;
        let announcement = match schedule.step(&unfinished, kept_run, model::now()) {
            Step::Nothing => None,
            Step::Announce(announcement) => Some(announcement),
            Step::Stop(jobs, cause, message) => {
                self.store.update(&jobs, |change| change.stop(cause, &message, None)).await?;
                None
            }
            Step::Submit(time) => match self.submit_for(&schedule, &documents, time).await {
                Err(refusal) if refusal.is_lasting() => {
                    let mut message = refusal.to_string();
                    mask_of(&documents).hide_in(&mut message);
                    let message = text::storable(&text::cut(&message, REFUSAL_BYTES));
                    schedule
                        .settle(Tick::without_job(time, TickReason::Refused, message), model::now())
                }
                result => return result,
            },
        };
        Ok(self.store.change_schedule(&schedule, announcement.as_ref(), None).await?)
    }

    async fn kept_run(
        &self,
        schedule: &Schedule,
        unfinished: &[UnfinishedJob],
    ) -> Result<Duration> {
        let is_live = |id| unfinished.iter().any(|job| job.id == id && !job.has_ended);
        let Some((id, _)) = schedule.progress.kept_job.filter(|(id, _)| !is_live(*id)) else {
            return Ok(Duration::ZERO);
        };
        let job = self.store.jobs_by_id(&[id]).await?.pop();
        let run = job.and_then(|job| Some(job.end_time()?.duration_since(job.attempt.start_time?)));
        Ok(run.and_then(|run| run.try_into().ok()).unwrap_or_default())
    }

    async fn submit_for(
        &self,
        schedule: &Schedule,
        documents: &Documents,
        time: Timestamp,
    ) -> Result<()> {
        let (creator, settings) = (
            &self.absent_caller(&schedule.creator, &schedule.definition.creator_groups)?,
            &self.settings.current(),
        );
        let prepare = |_| async move {
            let mut job =
                self.prepare_scheduled(creator, settings, schedule, documents, time).await?;
            let mut schedule = schedule.clone();
            schedule
                .settle(Tick { time, outcome: TickOutcome::Job(job.change.job.id) }, model::now());
            job.schedule = Some(schedule.into());
            Ok(vec![job])
        };
        self.store_once(creator, settings, &[None], prepare)
            .await?
            .iter()
            .for_each(|job| job.log(creator, "Schedule"));
        Ok(())
    }

    /// The job is the caller's, and takes the caller's rights. Its secrets stay the creator's.
    pub(super) async fn prepare_scheduled(
        &self,
        caller: &Caller,
        settings: &Settings,
        schedule: &Schedule,
        documents: &Documents,
        time: Timestamp,
    ) -> Result<NewJob> {
        require(caller, Role::Submitter, In::Target(&schedule.target))?;
        let mut request = (self.encodings.scheduled_request)(&documents.spec, schedule, time);
        if let Ok(spec) = &mut request.spec {
            // To remove a channel must not stop every schedule that has named it.
            spec.notify.retain(|name| settings.channels.contains_key(name));
        }
        let mut job = self.prepare(caller, settings, &[&request]).await?.remove(0);
        let submission = &mut job.change.job.submission;
        submission.schedule = Some(schedule.name.clone());
        submission.author = Some(schedule.creator.clone()).filter(|author| *author != caller.name);
        Ok(job)
    }
}
