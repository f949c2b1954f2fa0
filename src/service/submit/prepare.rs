//! Makes jobs of specs. A render stops here, and a submission goes on to store them.

use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry},
    sync::Arc,
};

use jiff::Timestamp;
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::placement::CallerPlacement;
use crate::{
    model::{
        self, Attempt, AttemptId, Caller, Change, Documents, Faults, JobSpec, RequestedSource,
        RestartPolicy, RetryPolicy, Settings, Source, Submission, Target, Template, TemplateRef,
        secrets,
    },
    render::{Checked, Rendering},
    service::{Error, Result, Service, TRACED, error::all, find_channel, memory},
    store::NewJob,
};

/// How many jobs of a batch go to a render worker at once. Others get their turn in between.
const RENDER_CHUNK: usize = 64;
const RENDER_CHUNK_BYTES: usize = 512 << 10;
const BATCH_BYTES: usize = 32 << 20;
/// What the largest manifest takes while it is checked.
const LARGEST_TREE_BYTES: usize = 24 << 20;
/// A batch is given up once so many of its jobs have faults.
const MOST_FAULTY_JOBS: usize = 10;

/// One job that a caller asks for.
pub struct SubmitRequest {
    /// Where it stands in the call, such as `requests[3]`, for errors. Empty if it is the call.
    pub field: String,
    /// Empty for none.
    pub request_id: String,
    /// Faults are told only if the request is no repeat of one that was accepted.
    pub spec: std::result::Result<JobSpec<RequestedSource>, Faults>,
    /// The spec as it is stored and shown.
    pub encoded_spec: Vec<u8>,
    /// What the request id is tied to, if that is not `encoded_spec`.
    pub identity: Option<Vec<u8>>,
}

/// The stored templates that a call has fetched so far, by name and version.
type Templates = HashMap<(String, i32), Arc<Template>>;

impl Service {
    /// Makes a job of each request. Nothing is stored.
    pub(in crate::service) async fn prepare(
        &self,
        caller: &Caller,
        settings: &Settings,
        all_requests: &[&SubmitRequest],
    ) -> Result<Vec<NewJob>> {
        let placement = CallerPlacement { caller, settings, clusters: &self.clusters };
        let (now, mut templates) = (model::now(), Templates::new());
        // A job takes kilobytes, so the spare room of a list that grows by itself is costly.
        let (mut jobs, mut bytes) = (Vec::with_capacity(all_requests.len()), 0);
        let mut has_charged_for_tree = false;
        let span = tracing::debug_span!(target: TRACED, "render");
        let (mut requests, mut faulty) = (all_requests.iter().peekable(), 0);
        'batch: while requests.peek().is_some() {
            let mut specs = Vec::with_capacity(requests.len().min(RENDER_CHUNK));
            let (mut resolved, mut chunk_bytes) = (Vec::new(), 0);
            while specs.len() < RENDER_CHUNK
                && chunk_bytes < RENDER_CHUNK_BYTES
                && faulty < MOST_FAULTY_JOBS
                && let Some(request) = requests.next()
            {
                match self.resolve(caller, request, &mut templates).await {
                    Ok(mut spec) => {
                        spec.settle_application(self.files_url(settings), now);
                        chunk_bytes += request.encoded_spec.len() + stored_bytes(&spec.source);
                        resolved.push(request);
                        specs.push(spec);
                    }
                    Err(error) => {
                        faulty += 1;
                        jobs.push(Err(error.within(&request.field)));
                    }
                }
            }
            let turn = self.render_workers.turn(&caller.name).await?;
            if turn.may_be_costly() && !std::mem::replace(&mut has_charged_for_tree, true) {
                memory::charge(LARGEST_TREE_BYTES)?;
            }
            let mut rendering =
                Rendering::start(turn, &specs, now).instrument(span.clone()).await?;
            for (spec, request) in specs.into_iter().zip(resolved) {
                let next = rendering.next(&placement, &spec).instrument(span.clone());
                let Some(checked) = next.await else { break 'batch };
                let job = checked
                    .map_err(Error::from)
                    .and_then(|checked| self.accept(caller, settings, request, spec, checked, now));
                let manifest_bytes = job.as_ref().map_or(0, |job| job.documents.manifest.len());
                bytes += manifest_bytes;
                if bytes > BATCH_BYTES {
                    let problem =
                        "come to more than the limit of 32 MiB of manifests; split the batch";
                    return Err(Error::invalid("requests", problem));
                }
                // It is copied once more on its way to the database.
                memory::charge(2 * manifest_bytes)?;
                faulty += usize::from(job.is_err());
                jobs.push(job.map_err(|error| error.within(&request.field)));
                if faulty >= MOST_FAULTY_JOBS {
                    break;
                }
                // Checking a large manifest takes a while, and other calls share this thread.
                if manifest_bytes > 16 << 10 {
                    tokio::task::yield_now().await;
                }
            }
            if faulty >= MOST_FAULTY_JOBS {
                break;
            }
        }
        let mut jobs = all(jobs)?;
        // Only now, so that no render worker is kept waiting for the database.
        for (job, request) in jobs.iter_mut().zip(all_requests) {
            let files = self.files_named_in(&job.documents.manifest, "spec").await;
            job.files = files.map_err(|error| error.within(&request.field))?;
        }
        Ok(jobs)
    }

    /// The request's spec, with its stored template fetched if it names one.
    async fn resolve(
        &self,
        caller: &Caller,
        request: &SubmitRequest,
        templates: &mut Templates,
    ) -> Result<JobSpec> {
        let (source, spec) = request.spec.clone()?.with_source(());
        let source = match source {
            RequestedSource::Inline(source) => source,
            RequestedSource::Stored(TemplateRef { name, version }) => {
                Source::Template(match templates.entry((name, version)) {
                    Entry::Occupied(known) => known.get().clone(),
                    Entry::Vacant(new) => {
                        let template = self.get_template(caller, &new.key().0, version).await?;
                        let template = Arc::new(template);
                        memory::charge_for_reading(template.size())?;
                        new.insert(template).clone()
                    }
                })
            }
        };
        Ok(spec.with_source(source).1)
    }

    fn accept(
        &self,
        caller: &Caller,
        settings: &Settings,
        request: &SubmitRequest,
        spec: JobSpec,
        mut checked: Checked,
        now: Timestamp,
    ) -> Result<NewJob> {
        for name in &spec.notify {
            find_channel(settings, name)
                .map_err(|problem| Error::invalid("spec.notify", problem))?;
        }
        let (id, create_time) = model::new_id();
        let name =
            spec.name.clone().or(checked.name.take()).unwrap_or_else(|| spec.source.default_name());
        let (attempt, manifest) =
            checked.seal(&name, AttemptId { job: id, number: 1 }, self.installation)?;
        let retry = retry_policy(spec.retry.clone(), &attempt, &checked.target, settings)?;
        let time_limits = spec.time_limits(checked.resource_ttl, &checked.target.time_limits);
        let declared = match &spec.source {
            Source::Template(template) => template.parameters.as_slice(),
            _ => &[],
        };
        let secrets = secrets::in_parameters(&spec.parameters, declared);
        let submission = Submission {
            name,
            target: checked.target.name.clone(),
            creator: caller.name.clone(),
            request: None,
            rerun_of: None,
            is_bulk_rerun: false,
            labels: spec.labels,
            template: match &spec.source {
                Source::Template(template) => Some(template.reference()),
                _ => None,
            },
            priority: spec.priority,
            serial_key: spec.serial_key,
            parallel: spec.parallel,
            schedule: None,
            notify: spec.notify,
            retry,
            size: checked.size,
            logical_time: spec.logical_time.unwrap_or(now),
            create_time,
            traceparent: traceparent(),
            author: None,
            may_hold_secrets: !secrets.is_empty() || secrets::may_be_in(&manifest),
        };
        let documents = Documents {
            spec: request.encoded_spec.clone(),
            manifest,
            warnings: checked.warnings,
            secrets,
        };
        let mut change = Change::accept(id, submission, time_limits, attempt);
        change.job.overlap = spec.overlap;
        Ok(NewJob { change, documents, files: BTreeSet::new(), schedule: None })
    }
}

/// The job's own policy, or else its target's. Two loops of retries would multiply, so a manifest
/// that has its operator restart it goes with neither.
fn retry_policy(
    own: Option<RetryPolicy>,
    attempt: &Attempt,
    target: &Target,
    settings: &Settings,
) -> Result<Option<RetryPolicy>> {
    let obstacle = match attempt.observed.restart_policy {
        Some(RestartPolicy::Never) => None,
        Some(_) => {
            Some("does not go with the operator's own restart policy; remove one of the two")
        }
        None => {
            Some("does not go with a SparkCluster, whose pods Kubernetes restarts; leave it out")
        }
    };
    let policy = match (own, obstacle) {
        (Some(own), Some(obstacle)) if own.max_attempts > 1 => {
            return Err(Error::invalid("spec.retry", obstacle));
        }
        (Some(own), _) => {
            own.check_causes(&settings.diagnosis_rules)
                .map_err(|problem| Error::invalid("spec.retry.causes", problem))?;
            Some(own)
        }
        (None, None) => target.retry.clone(),
        (None, Some(_)) => None,
    };
    Ok(policy.filter(|policy| policy.max_attempts > 1))
}

fn stored_bytes(source: &Source) -> usize {
    if let Source::Template(template) = source { template.size() } else { 0 }
}

/// The present call's place in its trace, if it is in one.
pub(super) fn traceparent() -> Option<String> {
    let (context, mut carrier) = (tracing::Span::current().context(), HashMap::new());
    opentelemetry::global::get_text_map_propagator(|propagator| {
        propagator.inject_context(&context, &mut carrier);
    });
    carrier.remove("traceparent")
}
