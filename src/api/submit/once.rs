//! Request ids: however often a request is repeated, it makes one job.

use std::collections::{BTreeMap, HashMap};

use super::Accepted;
use crate::{
    api::{Api, Error, Result, convert::Fields, gate},
    model::{Caller, Faults, Job},
    store::NewJob,
};

/// A request id, with the digest of what was asked under it.
#[derive(Clone)]
pub struct Key {
    pub request_id: String,
    fingerprint: String,
}

impl Key {
    pub fn new(request_id: &str, request: &[u8]) -> Result<Option<Self>> {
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
    /// Stores the jobs that `prepare` makes for the given places, except where a key has its job.
    ///
    /// Earlier jobs are looked for only after a failure, which spares a new request a query. Any
    /// failure will do: a repeat must succeed although its template has since gone.
    pub(super) async fn once<F: Future<Output = Result<Vec<NewJob>>>>(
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
}
