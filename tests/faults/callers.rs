//! Callers that submit, cancel and watch, try another replica on any error, and note what they
//! are told.

use std::{
    cell::{Cell, RefCell},
    future::pending,
    time::Duration,
};

use fastrand::Rng;
use firesteel::proto::{
    CancelJobRequest, Event, SubmitJobRequest, WatchEventsRequest, WatchEventsResponse,
};
use futures::future::join_all;
use tokio::time::{sleep, timeout};
use tonic::{Response, Status};

use crate::{
    operator::{PLAIN_SCRIPTS, SCRIPTS, Script},
    support::*,
};

/// A replica that says nothing for this long may be frozen.
pub const SILENCE: Duration = Duration::from_secs(3);

/// An event, by its job's id and its index.
pub type Place = (String, i32);

/// One job, as its caller knows it.
pub struct Receipt {
    /// How many jobs were begun before it.
    pub number: usize,
    pub request_id: String,
    pub job_id: String,
    pub script: &'static Script,
    pub was_cancelled: bool,
    pub stream: Vec<Place>,
}

#[derive(Default)]
pub struct Told {
    pub receipts: Vec<Receipt>,
    /// What each watcher of all events has seen.
    pub feeds: Vec<Vec<Place>>,
}

pub struct Callers {
    replicas: Vec<Service>,
    /// The share of new jobs that are hostile, are retried or leave a log.
    pub special_share: Cell<f64>,
    /// Each caller then waits up to half a minute before its next job.
    pub is_slowed: Cell<bool>,
    begun: Cell<usize>,
    told: RefCell<Told>,
}

impl Callers {
    pub fn of(replicas: &[Replica]) -> Self {
        let replicas = replicas.iter().map(|replica| Service::clone(replica)).collect();
        Self {
            replicas,
            special_share: Cell::new(0.0),
            is_slowed: Cell::new(false),
            begun: Cell::new(0),
            told: RefCell::default(),
        }
    }

    pub fn jobs_ended(&self) -> usize {
        self.told.borrow().receipts.len()
    }

    pub fn jobs_open(&self) -> usize {
        self.begun.get() - self.jobs_ended()
    }

    pub fn shortest_feed(&self) -> usize {
        self.told.borrow().feeds.iter().map(Vec::len).min().unwrap_or(0)
    }

    pub fn told(&self) -> Told {
        self.told.take()
    }

    /// Runs `count` callers, each with one job at a time, until `is_calm`. It never returns.
    pub async fn submit(&self, count: usize, is_calm: &Cell<bool>, mut random: Rng) {
        let caller = async |mut random: Rng| {
            while !is_calm.get() {
                let receipt = self.see_through(&mut random).await;
                self.told.borrow_mut().receipts.push(receipt);
                for _ in (0..30).take_while(|_| self.is_slowed.get()) {
                    sleep(Duration::from_secs(1)).await;
                }
            }
        };
        join_all((0..count).map(|_| caller(random.fork()))).await;
        pending().await
    }

    /// Runs `count` watchers of all events, for ever.
    pub async fn follow_feed(&self, count: usize, mut random: Rng) {
        self.told.borrow_mut().feeds.resize(count, Vec::new());
        let watcher = async |number: usize, mut random: Rng| {
            let note = |event: Event| {
                self.told.borrow_mut().feeds[number].push((event.job_id, event.index));
                true
            };
            self.watch("", &mut random, note).await;
        };
        join_all((0..count).map(|number| watcher(number, random.fork()))).await;
    }

    async fn see_through(&self, random: &mut Rng) -> Receipt {
        let number = self.begun.replace(self.begun.get() + 1);
        let request_id = format!("request-{number}");
        let (plain, special) = SCRIPTS.split_at(PLAIN_SCRIPTS);
        let scripts = if random.f64() < self.special_share.get() { special } else { plain };
        let script = random.choice(scripts).unwrap();
        let request =
            SubmitJobRequest { spec: Some(message(script.job())), request_id: request_id.clone() };
        let submit =
            async |service: &Service| service.client.jobs().submit_job(request.clone()).await;
        let job_id = match self.insist(random, submit).await {
            Ok(answer) => answer.job.unwrap().id,
            // The job ran and expired before any answer came through. The refusal names it.
            Err(refusal) => {
                assert_contains(refusal.message(), "has run and expired");
                let mut words = refusal.message().split([' ', ',']);
                words.find(|word| word.parse::<uuid::Uuid>().is_ok()).unwrap().to_owned()
            }
        };

        let mut was_cancelled = random.u8(..8) == 0;
        if was_cancelled {
            sleep(Duration::from_millis(random.u64(..1500))).await;
            self.cancel(&job_id, random).await;
        }

        // After a create in doubt the next attempt waits ten minutes, which this caller will not.
        if script.is_retried() && !was_cancelled {
            let note = |event: Event| {
                was_cancelled = event.message.contains("a create went unanswered");
                event.reason != "Retrying" && !event.state().is_final()
            };
            self.watch(&job_id, random, note).await;
            if was_cancelled {
                self.cancel(&job_id, random).await;
            }
        }

        let mut stream = Vec::new();
        let note = |event: Event| {
            let goes_on = !event.state().is_final();
            stream.push((event.job_id, event.index));
            goes_on
        };
        self.watch(&job_id, random, note).await;
        Receipt { number, request_id, job_id, script, was_cancelled, stream }
    }

    async fn cancel(&self, job_id: &str, random: &mut Rng) {
        let request = CancelJobRequest { job_id: job_id.to_owned(), ..Default::default() };
        let cancel =
            async |service: &Service| service.client.jobs().cancel_job(request.clone()).await;
        if let Err(refusal) = self.insist(random, cancel).await {
            assert_contains(refusal.message(), "has expired");
        }
    }

    /// Gives `note` each event until it says stop, resuming wherever a stream breaks.
    async fn watch(&self, job_id: &str, random: &mut Rng, mut note: impl FnMut(Event) -> bool) {
        let (job_id, cursor) = (job_id.to_owned(), "0".to_owned());
        let mut request = WatchEventsRequest { job_id, cursor, ..Default::default() };
        loop {
            let open =
                async |service: &Service| service.client.jobs().watch_events(request.clone()).await;
            let mut stream = self.insist(random, open).await.expect("an acknowledged job is lost");
            while let Ok(Ok(Some(WatchEventsResponse { events, cursor }))) =
                timeout(SILENCE, stream.message()).await
            {
                if !events.into_iter().all(&mut note) {
                    return;
                }
                request.cursor = cursor;
            }
        }
    }

    /// Calls one replica after another, until one gives an answer that is about the request.
    async fn insist<T>(
        &self,
        random: &mut Rng,
        call: impl AsyncFn(&Service) -> Result<Response<T>, Status>,
    ) -> Result<T, Status> {
        use Code::{AlreadyExists, InvalidArgument, NotFound, OutOfRange};
        loop {
            match timeout(SILENCE, call(random.choice(&self.replicas).unwrap())).await {
                Ok(Ok(answer)) => return Ok(answer.into_inner()),
                Ok(Err(status))
                    if matches!(
                        status.code(),
                        AlreadyExists | InvalidArgument | NotFound | OutOfRange
                    ) =>
                {
                    return Err(status);
                }
                _ => sleep(Duration::from_millis(random.u64(50..300))).await,
            }
        }
    }
}
