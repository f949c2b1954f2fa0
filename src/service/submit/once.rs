//! Request ids: however often a request is repeated, it makes one job.

use std::collections::{BTreeMap, HashMap};

use super::prepare::SubmitRequest;
use crate::{
    model::{Caller, Documents, Faults, HAS_EXPIRED, Job, RequestKey, Settings, limits, text},
    service::{Error, Result, Service, error::all, memory},
    store::NewJob,
};

pub enum Accepted {
    New(Job, Documents),
    /// An earlier call has made it.
    Earlier(Job),
}

impl Accepted {
    /// Logs a new job.
    pub fn log(&self, caller: &Caller, call: &str) {
        if let Self::New(job, _) = self {
            let (target, trace_id) = (&job.submission.target, job.submission.trace_id());
            tracing::info!(caller = caller.name, call, job = %job.id, target, trace_id, "changed");
        }
    }
}

/// A request's key, with the field of the call that holds the request.
pub struct Keyed<'a> {
    pub key: RequestKey,
    field: &'a str,
}

pub fn keys_of(requests: &[SubmitRequest]) -> Result<Vec<Option<Keyed<'_>>>> {
    all(requests.iter().map(|r| {
        Keyed::new(&r.request_id, r.identity.as_ref().unwrap_or(&r.encoded_spec), &r.field)
    }))
}

impl<'a> Keyed<'a> {
    /// Nothing for a request without an id.
    pub fn new(request_id: &str, request: &[u8], field: &'a str) -> Result<Option<Self>> {
        text::check_storable(request_id, limits::IDENTIFIER_BYTES)
            .map_err(|problem| Error::invalid("request_id", problem).within(field))?;
        let keyed = || Self { key: RequestKey::new(request_id, request), field };
        Ok((!request_id.is_empty()).then(keyed))
    }

    /// Whether `earlier`, which has this request id, answers this request.
    fn check_repeats(&self, earlier: &Job) -> Result<()> {
        let id = earlier.id;
        let problem = if earlier.is_expired() {
            format!("was used for job {id}, which {HAS_EXPIRED}; use a new id to run it again")
        } else if earlier.submission.request.as_ref() != Some(&self.key) {
            format!("was used for job {id}, with another spec; use a new id for a new job")
        } else {
            return Ok(());
        };
        Err(Error::AlreadyExists(Faults::one("request_id", problem)).within(self.field))
    }
}

impl Service {
    /// Stores the jobs that `prepare` makes for the given indexes, except where a key has its job.
    ///
    /// Earlier jobs are looked for only after a failure, which spares a new request a query. Any
    /// failure will do: a repeat must succeed although its template has since gone.
    pub(in crate::service) async fn store_once<F: Future<Output = Result<Vec<NewJob>>>>(
        &self,
        caller: &Caller,
        settings: &Settings,
        keys: &[Option<Keyed<'_>>],
        prepare: impl Fn(Vec<usize>) -> F,
    ) -> Result<Vec<Accepted>> {
        let mut accepted = BTreeMap::new();
        while accepted.len() < keys.len() {
            let wanted =
                Vec::from_iter((0..keys.len()).filter(|index| !accepted.contains_key(index)));
            let stored = async {
                let mut jobs = prepare(wanted.clone()).await?;
                for (job, &index) in jobs.iter_mut().zip(&wanted) {
                    let key = keys[index].as_ref().map(|keyed| keyed.key.clone());
                    job.change.job.submission.request = key;
                    self.require_not_backfilled(&job.change.job).await?;
                }
                self.require_room(settings, &jobs).await?;
                Result::Ok(self.intake.insert(jobs, memory::account()).await?)
            };
            match stored.await {
                Ok(jobs) => {
                    let new = |job: NewJob| Accepted::New(job.change.job, job.documents);
                    accepted.extend(wanted.into_iter().zip(jobs.into_iter().map(new)));
                }
                Err(error) => {
                    let earlier = self.earlier_jobs(caller, keys, &wanted).await?;
                    if earlier.is_empty() {
                        return Err(error);
                    }
                    accepted.extend(earlier);
                }
            }
        }
        Ok(accepted.into_values().collect())
    }

    /// The jobs that the caller has made before under the `wanted` keys, each with its index.
    pub(in crate::service) async fn earlier_jobs(
        &self,
        caller: &Caller,
        keys: &[Option<Keyed<'_>>],
        wanted: &[usize],
    ) -> Result<Vec<(usize, Accepted)>> {
        let by_id: HashMap<&str, (usize, &Keyed)> = wanted
            .iter()
            .filter_map(|&index| keys[index].as_ref().map(|k| (k.key.id.as_str(), (index, k))))
            .collect();
        if by_id.is_empty() {
            return Ok(Vec::new());
        }
        let ids = Vec::from_iter(by_id.keys().copied());
        let mut found = Vec::new();
        for job in self.store.jobs_by_request(&caller.name, &ids).await? {
            let Some(request) = &job.submission.request else { continue };
            let (index, keyed) = by_id[request.id.as_str()];
            keyed.check_repeats(&job)?;
            found.push((index, Accepted::Earlier(job)));
        }
        Ok(found)
    }
}
