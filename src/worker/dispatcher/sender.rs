//! Sends claimed creates, a bounded number at a time to each cluster, and records their answers.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{sync::mpsc, task::JoinHandle};
use uuid::Uuid;

use crate::{
    cluster::Cluster,
    model::{Answer, Change, Job, Wait},
    store::{Signal, Store},
    worker::{Complaints, Workers},
};

/// A slow cluster holds at most this many jobs back from the others.
const CREATES_PER_CLUSTER: usize = 32;
/// No more are claimed until only this many are under way: a claim of one costs as much as of many.
const REFILL_AT: usize = CREATES_PER_CLUSTER / 2;
/// How long an answer waits for those still under way, so that one commit records them all.
const GATHERING_TIME: Duration = Duration::from_millis(50);
const ANSWERS_PER_COMMIT: usize = 256;

pub struct Sender {
    store: Store,
    lanes: BTreeMap<String, Arc<Lane>>,
    answers: mpsc::UnboundedSender<Answered>,
    recorder: JoinHandle<()>,
}

struct Lane {
    cluster: Arc<Cluster>,
    under_way: AtomicUsize,
    /// Targets whose last create was refused. They wait as a whole, so that their order holds.
    cooling: Mutex<HashMap<String, (Instant, Wait)>>,
}

struct Answered {
    job: Uuid,
    try_number: u32,
    lane: Arc<Lane>,
    answer: Answer,
}

impl Sender {
    pub fn start(workers: &Workers) -> Self {
        let lane = |cluster: &Arc<Cluster>| {
            Arc::new(Lane {
                cluster: cluster.clone(),
                under_way: 0.into(),
                cooling: Mutex::default(),
            })
        };
        let (answers, answered) = mpsc::unbounded_channel();
        Self {
            store: workers.store.clone(),
            lanes: workers
                .clusters
                .iter()
                .map(|(name, cluster)| (name.clone(), lane(cluster)))
                .collect(),
            answers,
            recorder: tokio::spawn(record(workers.store.clone(), answered)),
        }
    }

    pub fn room(&self, cluster: &str) -> usize {
        self.lanes[cluster].room()
    }

    /// Why `target` must not send to `cluster` just now.
    pub fn cooling(&self, cluster: &str, target: &str) -> Option<Wait> {
        let cooling = self.lanes[cluster].cooling.lock();
        cooling
            .get(target)
            .filter(|(until, _)| *until > Instant::now())
            .map(|(_, wait)| wait.clone())
    }

    pub fn send(
        &self,
        claims: Vec<Change>,
        mut manifests: HashMap<Uuid, String>,
        claim_end: Instant,
    ) {
        for Change { job, .. } in claims {
            let lane = job.resource.cluster.as_ref().and_then(|cluster| self.lanes.get(cluster));
            let Some((lane, manifest)) = lane.cloned().zip(manifests.remove(&job.id)) else {
                continue;
            };
            lane.under_way.fetch_add(1, Ordering::Relaxed);
            let (store, answers) = (self.store.clone(), self.answers.clone());
            tokio::spawn(async move {
                let answer = lane.create(&job, &manifest, claim_end).await;
                if lane.under_way.fetch_sub(1, Ordering::Relaxed) == REFILL_AT + 1 {
                    store.signals().raise(Signal::Room);
                }
                _ = answers.send(Answered {
                    job: job.id,
                    try_number: job.notes.tries,
                    lane,
                    answer,
                });
            });
        }
    }

    /// Waits until every create that is under way has been answered and recorded.
    pub async fn finish(self) {
        drop(self.answers);
        _ = self.recorder.await;
    }
}

impl Lane {
    fn room(&self) -> usize {
        match self.under_way.load(Ordering::Relaxed) {
            under_way if under_way > REFILL_AT => 0,
            under_way => CREATES_PER_CLUSTER - under_way,
        }
    }

    fn is_busy(&self) -> bool {
        self.under_way.load(Ordering::Relaxed) > 0
    }

    async fn create(&self, job: &Job, manifest: &str, claim_end: Instant) -> Answer {
        let answer = self.cluster.create(job, manifest, claim_end).await;
        if let Answer::Refused(refusal) = &answer {
            let pause = (Instant::now() + refusal.delay(job.notes.tries), refusal.wait.clone());
            self.cooling.lock().insert(job.submission.target.clone(), pause);
            // Wakes the survey, in case the whole cluster has gone.
            self.cluster.view.send_modify(|_| {});
        }
        answer
    }
}

async fn record(store: Store, mut answered: mpsc::UnboundedReceiver<Answered>) {
    let mut complaints = Complaints::of("recorder of creates");
    let mut batch = Vec::new();
    while answered.recv_many(&mut batch, ANSWERS_PER_COMMIT).await > 0 {
        if batch.len() < ANSWERS_PER_COMMIT && batch.iter().any(|answered| answered.lane.is_busy())
        {
            tokio::time::sleep(GATHERING_TIME).await;
            let more = std::iter::from_fn(|| answered.try_recv().ok());
            batch.extend(more.take(ANSWERS_PER_COMMIT - batch.len()));
        }
        let ids = Vec::from_iter(batch.iter().map(|answered| answered.job));
        let apply = |change: &mut Change| {
            let id = change.job.id;
            for answered in batch.iter().filter(|answered| answered.job == id) {
                change.answer(&answered.lane.cluster.name, answered.try_number, &answered.answer);
            }
        };
        // An answer that cannot be stored is not needed: its claim runs out, and the retry looks first.
        complaints.note(store.update(&ids, apply).await);
        batch.clear();
    }
}
