//! A new job from the manifest, or the spec, of one that has ended.

use std::collections::BTreeMap;

use super::{
    SubmitRequest, Submitted, once::Keyed, placement::cluster_facts, prepare::traceparent,
};
use crate::{
    model::{
        self, AttemptId, AuditEntry, Caller, Change, Documents, Job, JobRef, RequestedSource, Role,
        SettingChange, Settings, Submission,
        secrets::{self, Mask},
    },
    render::{self, Checked},
    service::{Error, Result, Service, mask::Owned, view},
    store::NewJob,
};

pub struct RerunRequest {
    pub job: JobRef,
    /// Empty for none.
    pub request_id: String,
    /// What a repeat of the request is known by.
    pub identity: Vec<u8>,
    pub options: RerunOptions,
}

pub struct RerunOptions {
    /// These beat the suggestions.
    pub spark_conf: BTreeMap<String, String>,
    pub apply_suggestions: bool,
    pub render_again: bool,
    /// Specs are stored as their way in has encoded them, so only that can read one.
    pub read_spec: fn(&[u8]) -> SubmitRequest,
}

impl Service {
    pub async fn rerun_job(&self, caller: &Caller, request: &RerunRequest) -> Result<Submitted> {
        let key = Keyed::new(&request.request_id, &request.identity, "")?;
        let settings = &self.settings.current();
        let prepare = |_| async { Ok(vec![self.prepare_rerun(caller, settings, request).await?]) };
        let accepted = self.store_once(caller, settings, &[key], prepare).await?.remove(0);
        self.answer_in_full(caller, "RerunJob", accepted).await
    }

    async fn prepare_rerun(
        &self,
        caller: &Caller,
        settings: &Settings,
        request: &RerunRequest,
    ) -> Result<NewJob> {
        let earlier = self.job_for(caller, Role::Submitter, &request.job).await?;
        if !earlier.has_ended() {
            let message = format!("job {} has not ended; wait for it, or cancel it", earlier.id);
            return Err(Error::Precondition(message));
        }
        let documents = self.store.documents(earlier.id).await?;
        self.rerun_of(caller, "RerunJob", settings, &earlier, documents, &request.options).await
    }

    /// The job that repeats `earlier`. The caller must have the right to that.
    pub(super) async fn rerun_of(
        &self,
        caller: &Caller,
        call: &str,
        settings: &Settings,
        earlier: &Job,
        documents: Option<Documents>,
        options: &RerunOptions,
    ) -> Result<NewJob> {
        let name = &earlier.submission.target;
        let Some(target) = settings.targets.get(name) else {
            return Err(Error::Precondition(format!("target {name} is no longer configured")));
        };
        let Some(documents) = documents else {
            return Err(Error::NotFound(format!("job {} has expired", earlier.id)));
        };
        let properties = properties(options, earlier, &documents)?;

        let is_masked =
            earlier.submission.may_hold_secrets && !Owned::from(earlier).is_open_to(caller);
        let mask = is_masked.then(|| Mask::of(&documents.manifest, &documents.secrets));
        let masked = |error: Error| match &mask {
            Some(mask) => error.masked_by(mask),
            None => error,
        };
        let (original, documents) = if options.render_again {
            let spec = (options.read_spec)(&documents.spec);
            let anew = self.render_again(caller, settings, earlier, spec).await.map_err(masked)?;
            (anew.change.job, anew.documents)
        } else {
            (earlier.clone(), documents)
        };

        let facts = cluster_facts(&self.clusters, target, &original.attempt.resource.kind);
        let checked =
            Checked::rerun(&original, &documents.manifest, &properties, target.clone(), &facts);
        let refusal = |error: render::Error| masked(Error::from(error).within("manifest"));
        let mut checked = checked.map_err(refusal)?;
        let (id, create_time) = model::new_id();
        let first = AttemptId { job: id, number: 1 };
        let (attempt, manifest) =
            checked.seal(&original.submission.name, first, self.installation)?;
        let submission = Submission {
            creator: caller.name.clone(),
            author: Some(earlier.submission.author().to_owned()),
            request: None,
            rerun_of: Some(earlier.id),
            is_bulk_rerun: false,
            schedule: None,
            size: checked.size,
            create_time,
            traceparent: traceparent(),
            may_hold_secrets: original.submission.may_hold_secrets || secrets::may_be_in(&manifest),
            ..original.submission
        };
        let mut change = Change::accept(id, submission, original.time_limits, attempt);
        change.audit =
            Some(AuditEntry::of_job(&caller.name, call, earlier).saying(format!("as job {id}")));
        let files = self.files_named_in(&manifest, "manifest").await?;
        Ok(NewJob { change, documents: Documents { manifest, ..documents }, files, schedule: None })
    }

    /// The job that the same spec gives today, for the same date and target.
    async fn render_again(
        &self,
        caller: &Caller,
        settings: &Settings,
        earlier: &Job,
        mut request: SubmitRequest,
    ) -> Result<NewJob> {
        if let Ok(spec) = &mut request.spec {
            spec.logical_time = Some(earlier.submission.logical_time);
            spec.target = Some(earlier.submission.target.clone());
            if let RequestedSource::Stored(template) = &mut spec.source {
                template.version = 0;
            }
        }
        Ok(self.prepare(caller, settings, &[&request]).await?.remove(0))
    }
}

fn properties(
    options: &RerunOptions,
    earlier: &Job,
    documents: &Documents,
) -> Result<BTreeMap<String, String>> {
    let mut properties = BTreeMap::new();
    if options.apply_suggestions {
        let suggestions = view::suggestions(earlier, &documents.manifest);
        if suggestions.is_empty() {
            let message = format!(
                "job {} has no suggestions; rerun it without, or set spark_conf",
                earlier.id
            );
            return Err(Error::Precondition(message));
        }
        properties.extend(suggestions.iter().map(SettingChange::as_property));
    }
    properties.extend(options.spark_conf.clone());
    Ok(properties)
}
