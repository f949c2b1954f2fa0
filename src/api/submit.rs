//! From requests to stored jobs: all of a call's or none, and each request id once.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use opentelemetry::trace::Tracer;
use prost::Message;
use uuid::Uuid;

use super::{
    Api, Error, Result,
    convert::{self, Fields, Requested},
    gate,
};
use crate::{
    model::{
        self, Caller, Change, Documents, Faults, Job, JobSpec, Source, Submission, Target,
        Template, TemplateRef,
    },
    proto,
    render::Checked,
    store::{self, NewJob},
};

/// How many jobs of a batch go to a render worker at once. Others get their turn in between.
const RENDER_CHUNK: usize = 64;
const BATCH_BYTES: usize = 32 << 20;

/// A job that a call has made, or had made before.
pub struct Accepted {
    pub job: Job,
    /// Only for a new job.
    pub documents: Option<Documents>,
}

/// A request id, with the digest of what was asked under it.
#[derive(Clone)]
struct Key {
    request_id: String,
    fingerprint: String,
}

impl Key {
    fn new(request_id: &str, request: &[u8]) -> Result<Option<Self>> {
        let mut fields = Fields::default();
        let request_id = fields.identifier("request_id", request_id);
        let key = request_id
            .map(|request_id| Self { request_id, fingerprint: gate::sha256_hex(request) });
        Ok(fields.faults.or(key)?)
    }

    fn recall(&self, job: &Job) -> Result<Job> {
        let problem = if job.submission.fingerprint.as_ref() != Some(&self.fingerprint) {
            format!("was used for job {}, with another spec; use a new id for a new job", job.id)
        } else if job.expired {
            format!(
                "was used for job {}, which has run and expired; use a new id to run it again",
                job.id
            )
        } else {
            return Ok(job.clone());
        };
        Err(Error::AlreadyExists(Faults::one("request_id", problem)))
    }
}

impl Api {
    /// `item` names a request's place in the call, for errors.
    pub(super) async fn submit(
        &self,
        caller: &Caller,
        requests: &[proto::SubmitJobRequest],
        item: fn(usize) -> String,
    ) -> Result<Vec<Accepted>> {
        let key = |(index, request): (usize, &proto::SubmitJobRequest)| {
            let spec = request.spec.as_ref().map(Message::encode_to_vec).unwrap_or_default();
            Key::new(&request.request_id, &spec).map_err(|error| error.within(&item(index)))
        };
        let keys = all(requests.iter().enumerate().map(key))?;
        let mut firsts = HashMap::new();
        for (index, key) in keys.iter().enumerate() {
            if let Some(first) = key.as_ref().and_then(|key| firsts.insert(&key.request_id, index))
            {
                return Err(Error::invalid(
                    "request_id",
                    format!("repeats that of {}", item(first)),
                )
                .within(&item(index)));
            }
        }
        let prepare = |wanted: Vec<usize>| async move {
            let specs = Vec::from_iter(
                wanted.iter().map(|&index| (item(index), requests[index].spec.as_ref())),
            );
            self.prepare(caller, &specs).await
        };
        self.once(caller, &keys, item, prepare).await
    }

    pub(super) async fn rerun(
        &self,
        caller: &Caller,
        request: &proto::RerunJobRequest,
    ) -> Result<Accepted> {
        let key = Key::new(&request.request_id, format!("rerun of {}", request.job_id).as_bytes())?;
        let prepare = |_| async {
            let earlier = self.job_for(caller, model::Role::Submitter, &request.job_id).await?;
            if !earlier.state.is_final() {
                return Err(Error::Precondition(format!(
                    "job {} has not ended; wait for it, or cancel it",
                    earlier.id
                )));
            }
            let name = &earlier.submission.target;
            let target = self.targets.get(name).cloned();
            let target = target.ok_or_else(|| {
                Error::Precondition(format!("target {name} is no longer configured"))
            })?;
            let documents = self.store.documents(earlier.id).await?;
            let documents = documents
                .ok_or_else(|| Error::NotFound(format!("job {} has expired", earlier.id)))?;

            let checked = Checked::rerun(&earlier.resource, &documents.manifest, target);
            let mut checked = checked.map_err(|error| Error::from(error).within("manifest"))?;
            let (id, create_time) = new_id();
            let (resource, manifest) =
                checked.seal(&earlier.submission.name, id, self.installation)?;
            let submission = Submission {
                creator: caller.name.clone(),
                rerun_of: Some(earlier.id),
                size: checked.size,
                create_time,
                traceparent: gate::traceparent(),
                ..earlier.submission
            };
            let change = Change::accept(id, submission, earlier.terms, resource);
            Ok(vec![NewJob { change, documents: Documents { manifest, ..documents } }])
        };
        Ok(self.once(caller, &[key], |_| String::new(), prepare).await?.remove(0))
    }

    /// Stores the jobs that `prepare` makes for the given places, except where a key has its job.
    ///
    /// Earlier jobs are looked for only after a failure, which spares a new request a query. Any
    /// failure will do: a repeat must succeed although its template has since gone.
    async fn once<F: Future<Output = Result<Vec<NewJob>>>>(
        &self,
        caller: &Caller,
        keys: &[Option<Key>],
        item: fn(usize) -> String,
        prepare: impl Fn(Vec<usize>) -> F,
    ) -> Result<Vec<Accepted>> {
        let mut accepted = BTreeMap::new();
        while accepted.len() < keys.len() {
            let wanted =
                Vec::from_iter((0..keys.len()).filter(|index| !accepted.contains_key(index)));
            let stored = async {
                let mut jobs = prepare(wanted.clone()).await?;
                for (job, index) in jobs.iter_mut().zip(&wanted) {
                    let submission = &mut job.change.job.submission;
                    (submission.request_id, submission.fingerprint) =
                        keys[*index].clone().map(|key| (key.request_id, key.fingerprint)).unzip();
                }
                self.make_room(&jobs).await?;
                Ok(self.intake.insert(jobs).await?)
            };
            let error: Error = match stored.await {
                Ok(jobs) => {
                    let new = |job: NewJob| Accepted {
                        job: job.change.job,
                        documents: Some(job.documents),
                    };
                    accepted.extend(wanted.into_iter().zip(jobs.into_iter().map(new)));
                    break;
                }
                Err(error) => error,
            };
            let keyed: HashMap<_, _> = wanted
                .iter()
                .filter_map(|&i| keys[i].as_ref().map(|key| (key.request_id.as_str(), (i, key))))
                .collect();
            if keyed.is_empty() {
                return Err(error);
            }
            let earlier = self
                .store
                .jobs_by_request(&caller.name, &Vec::from_iter(keyed.keys().copied()))
                .await?;
            if earlier.is_empty() {
                return Err(error);
            }
            for job in earlier {
                let (index, key) = keyed[job.submission.request_id.as_deref().unwrap_or_default()];
                let job = key.recall(&job).map_err(|error| error.within(&item(index)))?;
                accepted.insert(index, Accepted { job, documents: None });
            }
        }
        Ok(accepted.into_values().collect())
    }

    /// Makes a job of each spec, which comes with its place in the call. Nothing is stored.
    pub(super) async fn prepare(
        &self,
        caller: &Caller,
        given: &[(String, Option<&proto::JobSpec>)],
    ) -> Result<Vec<NewJob>> {
        let _span = opentelemetry::global::tracer("firesteel").start("render");
        let (now, mut templates) = (model::now(), HashMap::new());
        let (mut jobs, mut bytes) = (Vec::new(), 0);
        for given in given.chunks(RENDER_CHUNK) {
            let mut specs = Vec::new();
            for (item, spec) in given {
                match self.resolve(*spec, &mut templates).await {
                    Ok(resolved) => specs.push(((item, *spec), resolved)),
                    Err(error) => jobs.push(Err(error.within(item))),
                }
            }
            let (places, specs): (Vec<_>, Vec<_>) = specs.into_iter().unzip();
            let results = self.renderer.render(caller, &specs, now).await?;
            let was_cut_short = results.len() < specs.len();
            for ((checked, spec), (item, given)) in results.into_iter().zip(specs).zip(places) {
                let job = checked
                    .map_err(Error::from)
                    .and_then(|checked| self.accept(caller, spec, given, checked, now));
                bytes += job.as_ref().map_or(0, |job| job.documents.manifest.len());
                jobs.push(job.map_err(|error| error.within(item)));
            }
            if bytes > BATCH_BYTES {
                return Err(Error::invalid(
                    "requests",
                    "come to more than the limit of 32 MiB of manifests; split the batch",
                ));
            }
            if was_cut_short || jobs.iter().filter(|job| job.is_err()).count() >= 10 {
                break;
            }
        }
        all(jobs)
    }

    async fn resolve(
        &self,
        spec: Option<&proto::JobSpec>,
        templates: &mut HashMap<(String, i32), Arc<Template>>,
    ) -> Result<JobSpec> {
        let (source, spec) = convert::spec(spec)?.with_source(());
        let source = match source {
            Requested::Inline(source) => source,
            Requested::Stored(TemplateRef { name, version }) => {
                Source::Template(match templates.entry((name, version)) {
                    Entry::Occupied(known) => known.get().clone(),
                    Entry::Vacant(new) => {
                        let template = self.template(&new.key().0, version).await?;
                        new.insert(Arc::new(template)).clone()
                    }
                })
            }
        };
        Ok(spec.with_source(source).1)
    }

    fn accept(
        &self,
        caller: &Caller,
        spec: JobSpec,
        given: Option<&proto::JobSpec>,
        mut checked: Checked,
        now: Timestamp,
    ) -> Result<NewJob> {
        let (id, create_time) = new_id();
        let name =
            spec.name.clone().or(checked.name.take()).unwrap_or_else(|| spec.source.default_name());
        let (resource, manifest) = checked.seal(&name, id, self.installation)?;
        let terms = spec.terms(checked.resource_ttl, &checked.target.terms);
        let submission = Submission {
            name,
            target: checked.target.name.clone(),
            creator: caller.name.clone(),
            request_id: None,
            fingerprint: None,
            rerun_of: None,
            labels: spec.labels,
            template: if let Source::Template(template) = &spec.source {
                Some(template.reference())
            } else {
                None
            },
            priority: spec.priority,
            serial_key: spec.serial_key,
            size: checked.size,
            logical_time: spec.logical_time.unwrap_or(now),
            create_time,
            traceparent: gate::traceparent(),
        };
        let spec = given.map(Message::encode_to_vec).unwrap_or_default();
        let documents = Documents { spec, manifest, warnings: checked.warnings };
        Ok(NewJob { change: Change::accept(id, submission, terms, resource), documents })
    }

    async fn make_room(&self, jobs: &[NewJob]) -> Result<()> {
        let mut counts = BTreeMap::<_, i64>::new();
        for job in jobs {
            *counts.entry(&job.change.job.submission.target).or_default() += 1;
        }
        for (name, count) in counts {
            let target = &self.targets[name];
            if !self.queue_lengths.admit(&self.store, target, count).await? {
                let message = format!(
                    "the queue of target {name} is at its limit of {} jobs; try again later",
                    target.limits.queued
                );
                return Err(Error::Exhausted(message, Duration::from_secs(5)));
            }
        }
        Ok(())
    }
}

/// Ids rise with time, and a job's creation time is the one in its id.
fn new_id() -> (Uuid, Timestamp) {
    let id = Uuid::now_v7();
    (id, Timestamp::from_millisecond((id.as_u128() >> 80) as i64).expect("the clock is in range"))
}

fn all<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut errors = Vec::new();
    let values = results
        .into_iter()
        .filter_map(|result| result.map_err(|error| errors.push(error)).ok())
        .collect();
    errors.into_iter().reduce(Error::and).map_or(Ok(values), Err)
}

/// Each queue's length when it was last counted, plus what this replica has added since.
#[derive(Default)]
pub struct QueueLengths(Mutex<HashMap<String, (Instant, i64)>>);

impl QueueLengths {
    async fn admit(
        &self,
        store: &store::Store,
        target: &Target,
        count: i64,
    ) -> store::Result<bool> {
        let fits = |length| length + count <= target.limits.queued;
        let lengths = || self.0.lock().expect("no panic under this lock");
        // A count takes a while, so one call makes it and the others go by the last.
        let is_stale = lengths().get_mut(&target.name).is_none_or(|(counted, length)| {
            let lifetime = Duration::from_millis(if fits(*length) { 5000 } else { 200 });
            let is_stale = counted.elapsed() > lifetime;
            if is_stale {
                *counted = Instant::now();
            }
            is_stale
        });
        if is_stale {
            let length = store.queue_length(&target.name).await?;
            lengths().insert(target.name.clone(), (Instant::now(), length));
        }
        let mut lengths = lengths();
        let length =
            lengths.get_mut(&target.name).map(|(_, length)| length).filter(|length| fits(**length));
        Ok(length.map(|length| *length += count).is_some())
    }
}
