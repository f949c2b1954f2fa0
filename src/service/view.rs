//! A job as one caller may see it. What it may not see of the job itself is left out or masked here;
//! `mask` does the same for events and logs.

use std::{collections::HashMap, slice, sync::Arc, time::Duration};

use serde_json::Value;
use uuid::Uuid;

use super::{
    Result, Service,
    mask::{Owned, withhold},
    memory,
};
use crate::{
    diagnosis,
    model::{
        self, Attempt, Caller, Diagnosis, Documents, Explanation, Job, JobState, Phase, Reason,
        Role, SettingChange, Settings, limits, secrets::Mask, usage::Held,
    },
    operator,
    store::Signal,
};

/// How long after a failure a read waits for the driver's log, and so for a diagnosis.
const EXAMINATION_TIME: Duration = Duration::from_secs(3);

pub struct JobView {
    /// With the reason, the message and the diagnosis that are shown, in place of the stored ones.
    pub job: Job,
    /// Empty in a list, and for a viewer.
    pub documents: Documents,
    pub history_url: Option<String>,
    /// Each with its diagnosis and its link to the history server. Empty in a list.
    pub earlier_attempts: Vec<(Attempt, Option<String>)>,
    pub suggestions: Vec<SettingChange>,
    /// So far. Nothing until one of its pods has been seen.
    pub usage: Option<Held>,
    /// To be applied to the spec by the way in that decodes it. All else is masked already.
    pub spec_mask: Option<Arc<Mask>>,
}

impl JobView {
    fn diagnoses(&mut self) -> impl Iterator<Item = &mut Diagnosis> {
        let earlier = self.earlier_attempts.iter_mut().map(|(attempt, _)| attempt);
        earlier.chain([&mut self.job.attempt]).flat_map(|attempt| &mut attempt.diagnosis)
    }

    fn hide_secrets(&mut self, mask: Arc<Mask>) {
        for diagnosis in self.diagnoses() {
            diagnosis.evidence.iter_mut().for_each(|line| mask.hide_in(line));
            diagnosis.present_values.iter_mut().for_each(|value| mask.hide_in(value));
        }
        let Self { job, documents, .. } = self;
        documents.warnings.iter_mut().chain([&mut job.message]).for_each(|text| mask.hide_in(text));
        if let Ok(mut manifest) = documents.manifest.parse() {
            mask.hide_in_document(&mut manifest);
            documents.manifest = manifest.to_string();
        }
        self.spec_mask = Some(mask);
    }
}

impl Service {
    /// The job with the documents that are at hand. Without any, it is masked whole.
    pub(super) fn view(&self, caller: &Caller, job: Job, documents: Documents) -> JobView {
        self.view_with(caller, job, documents, Vec::new())
    }

    fn view_with(
        &self,
        caller: &Caller,
        job: Job,
        documents: Documents,
        earlier: Vec<Attempt>,
    ) -> JobView {
        let mask = if Owned::from(&job).is_open_to(caller) {
            None
        } else if documents.manifest.is_empty() && job.submission.may_hold_secrets {
            Some(Mask::everything())
        } else {
            Some(Mask::of(&documents.manifest, &documents.secrets))
        };
        self.view_through(mask.map(Arc::new), caller, job, documents, earlier)
    }

    /// Jobs as a list shows them.
    pub(super) async fn brief_views(
        &self,
        caller: &Caller,
        jobs: Vec<Job>,
    ) -> Result<Vec<JobView>> {
        let mut masks =
            self.masks.for_caller(caller, jobs.iter().map(Owned::from).collect()).await?;
        let usages = self.usages_of(&jobs).await?;
        let view = |job: Job| JobView {
            usage: usages.get(&job.id).copied(),
            ..self.view_through(
                masks.remove(&job.id),
                caller,
                job,
                Documents::default(),
                Vec::new(),
            )
        };
        Ok(jobs.into_iter().map(view).collect())
    }

    fn view_through(
        &self,
        mask: Option<Arc<Mask>>,
        caller: &Caller,
        mut job: Job,
        mut documents: Documents,
        earlier: Vec<Attempt>,
    ) -> JobView {
        documents.secrets.clear();
        let settings = self.settings.current();
        let is_viewer = !caller.is(Role::Submitter, &job.submission.target);
        if is_viewer {
            documents = Documents::default();
        }
        let suggestions = suggestions(&job, &documents.manifest);
        job.attempt.diagnosis = diagnosis::of_job(&job);
        if let Some(diagnosis) = &mut job.attempt.diagnosis
            && let Ok(manifest) = documents.manifest.parse::<Value>()
        {
            diagnosis::tell_present_values(
                diagnosis,
                operator::of(&job.attempt.resource.kind),
                &manifest["spec"],
            );
        }
        if let Some(wait) = stranded(&settings, &job).or(job.queue_wait.take()) {
            (job.reason, job.message) = (Some(wait.reason), wait.message);
        }
        if is_viewer && job.reason.as_ref().is_none_or(Reason::has_foreign_message) {
            withhold(&mut job.message);
        }

        let target = settings.targets.get(&job.submission.target);
        let link = |attempt: &Attempt| target?.history_link(attempt.spark.application_id.as_ref()?);
        let shown = |mut attempt: Attempt| {
            attempt.diagnosis =
                attempt.observed.retry.as_ref().map(|retry| retry.diagnosis.clone());
            let history_url = link(&attempt);
            (attempt, history_url)
        };
        let (history_url, earlier_attempts) =
            (link(&job.attempt), earlier.into_iter().map(shown).collect());
        let mut view = JobView {
            job,
            documents,
            history_url,
            earlier_attempts,
            suggestions,
            usage: None,
            spec_mask: None,
        };
        for diagnosis in view.diagnoses() {
            diagnosis.signature = diagnosis::signature(diagnosis);
            if is_viewer {
                (diagnosis.evidence, diagnosis.present_values) = (Vec::new(), None);
            }
        }
        if let Some(mask) = mask {
            view.hide_secrets(mask);
        }
        view
    }

    /// The job with its documents.
    pub(super) async fn full_view(&self, caller: &Caller, job: Job) -> Result<JobView> {
        let mut job = self.once_examined(job).await?;
        self.tell_place(&mut job).await?;
        let usage = self.usages_of(slice::from_ref(&job)).await?.remove(&job.id);
        let documents = self.store.documents(job.id).await?.unwrap_or_default();
        memory::charge_for_reading(documents.manifest.len() + documents.spec.len())?;
        let earlier = self.store.earlier_attempts(&job).await?;
        Ok(JobView { usage, ..self.view_with(caller, job, documents, earlier) })
    }

    async fn usages_of(&self, jobs: &[Job]) -> Result<HashMap<Uuid, Held>> {
        let may_have_had_pods =
            |job: &&Job| job.attempt.number > 1 || job.attempt.resource.cluster.is_some();
        let ids = Vec::from_iter(jobs.iter().filter(may_have_had_pods).map(|job| job.id));
        Ok(if ids.is_empty() { HashMap::new() } else { self.store.held_by(&ids).await? })
    }

    /// Adds to what a job's queue waits for how many jobs are ahead of it there.
    async fn tell_place(&self, job: &mut Job) -> Result<()> {
        let Some(wait) = &mut job.queue_wait else { return Ok(()) };
        wait.message +=
            &match self.store.jobs_ahead(&job.submission.target, job.id, limits::JOBS_AHEAD).await?
            {
                0 => "; no job is ahead of it".to_owned(),
                1 => "; 1 job is ahead of it".to_owned(),
                limits::JOBS_AHEAD.. => {
                    format!("; {} jobs or more are ahead of it", limits::JOBS_AHEAD)
                }
                jobs => format!("; {jobs} jobs are ahead of it"),
            };
        Ok(())
    }

    /// An operator can report a failure before the driver's log has been read. Whoever waited for
    /// that end would be told that its cause is unknown, and would not ask again.
    pub(super) async fn once_examined(&self, mut job: Job) -> Result<Job> {
        let deadline = job.last_event_time + EXAMINATION_TIME;
        let must_wait = |job: &Job| {
            job.state() == JobState::Failed
                && job.attempt.pods.has_unexamined_driver()
                && job.attempt.resource.exists()
                && model::now() < deadline
        };
        if !must_wait(&job) {
            return Ok(job);
        }
        // The job is read after subscribing, so that the signal cannot fall between the two.
        let mut examined = self.store.signals().subscribe(Signal::Examined);
        loop {
            job = self.store.jobs_by_id(&[job.id]).await?.pop().unwrap_or(job);
            if !must_wait(&job) {
                return Ok(job);
            }
            let left = deadline.duration_since(model::now()).unsigned_abs();
            _ = tokio::time::timeout(left, examined.changed()).await;
        }
    }
}

/// Changes to its manifest that may let a failed job succeed.
pub(super) fn suggestions(job: &Job, manifest: &str) -> Vec<SettingChange> {
    if job.state() == JobState::Failed
        && let Ok(manifest) = manifest.parse::<Value>()
        && let Some(diagnosis) = diagnosis::of_job(job)
    {
        return diagnosis::suggestions(
            &diagnosis,
            operator::of(&job.attempt.resource.kind),
            &manifest["spec"],
        );
    }
    Vec::new()
}

/// Why nothing will happen to a job whose target or cluster has left the configuration.
fn stranded(settings: &Settings, job: &Job) -> Option<Explanation> {
    match job.phase {
        Phase::Waiting => {
            let target = &job.submission.target;
            (!settings.targets.contains_key(target)).then(|| {
                let message = format!(
                    "target {target} is no longer configured; restore it, or cancel the job"
                );
                Explanation::new(Reason::TargetRemoved, message)
            })
        }
        Phase::Claimed | Phase::Live(_) | Phase::Stopping(_) | Phase::AttemptFailed(_) => {
            let cluster = job.attempt.resource.cluster.as_ref()?;
            (!settings.clusters.contains_key(cluster)).then(|| {
                let message =
                    format!("cluster {cluster} is no longer configured; restore it, or abandon it");
                Explanation::new(Reason::ClusterRemoved, message)
            })
        }
        Phase::Ended(_) | Phase::Expired(_) => None,
    }
}
