//! This replica's one reader of the event table, which fans out to every stream and wait.
//!
//! A subscriber that falls behind is dropped, and catches up from the table by itself.

use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc, Weak,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use uuid::Uuid;

use crate::{
    model::Event,
    store::{self, Page, Signal, Store},
};

pub const PAGE: usize = 256;
const POLL: Duration = Duration::from_millis(250);
/// For events that wait behind another write, whose end may raise no signal here.
const HELD_BACK_POLL: Duration = Duration::from_millis(10);
/// How many batches a subscriber may be behind.
const SLACK: usize = 8;

const PAGE_BYTES: usize = 2 << 20;
/// How much of the latest events is kept for subscribers that have yet to take them.
const RECENT_BYTES: usize = 8 << 20;

/// It is the feed's to drop, so that a subscriber which never takes its batches holds no memory.
pub type Batch = Weak<Vec<Event>>;

#[derive(Default)]
struct Recent {
    /// Each with its size, oldest first.
    batches: VecDeque<(Arc<Vec<Event>>, usize)>,
    bytes: usize,
}

impl Recent {
    fn keep(&mut self, events: Vec<Event>) -> Batch {
        let (bytes, events) = (events.iter().map(Event::size).sum(), Arc::new(events));
        let batch = Arc::downgrade(&events);
        self.bytes += bytes;
        self.batches.push_back((events, bytes));
        while self.bytes > RECENT_BYTES
            && let Some((_, bytes)) = self.batches.pop_front()
        {
            self.bytes -= bytes;
        }
        batch
    }
}

pub struct Feed {
    /// By job, or under `None` for those who want every event.
    subscribers: Mutex<HashMap<Option<Uuid>, Vec<mpsc::Sender<Batch>>>>,
    recent: Mutex<Recent>,
    joined: Notify,
    /// The last cursor that was read. A reader that is restarted goes on from there.
    position: AtomicI64,
}

/// Gets every event that the reader comes to after it was made, until it has fallen behind.
pub struct Subscription {
    feed: Arc<Feed>,
    job: Option<Uuid>,
    batches: mpsc::Receiver<Batch>,
}

impl Feed {
    pub fn starting_at(cursor: i64) -> Self {
        Self {
            subscribers: Mutex::default(),
            recent: Mutex::default(),
            joined: Notify::new(),
            position: cursor.into(),
        }
    }

    pub fn subscribe(self: &Arc<Self>, job: Option<Uuid>) -> Subscription {
        let (sender, batches) = mpsc::channel(SLACK);
        self.subscribers.lock().entry(job).or_default().push(sender);
        self.joined.notify_one();
        Subscription { feed: self.clone(), job, batches }
    }

    pub async fn read(&self, store: &Store) -> store::Result<()> {
        let mut signal = store.signals().subscribe(Signal::Events);
        loop {
            let (reached, patience) =
                self.pass(store, self.position.load(Ordering::Relaxed)).await?;
            self.position.store(reached, Ordering::Relaxed);
            let next_commit = async {
                // With nobody listening, a commit is not worth waking for.
                while self.subscribers.lock().is_empty() {
                    self.joined.notified().await;
                }
                signal.changed().await
            };
            if !patience.is_zero() {
                _ = tokio::time::timeout(patience, next_commit).await;
            }
        }
    }

    /// Gives the position that it has reached, and how long the next pass may wait for a signal.
    async fn pass(&self, store: &Store, position: i64) -> store::Result<(i64, Duration)> {
        if self.subscribers.lock().is_empty() {
            // Whoever subscribes after this read of the head finds all before it in the table.
            let head = store.feed_head().await?;
            if self.subscribers.lock().is_empty() {
                return Ok((head, POLL));
            }
        }
        let page = store.feed_after(position, PAGE, PAGE_BYTES).await?;
        if page.horizon > position {
            // Events were removed unread. Each subscriber must find out whether it has missed any.
            let head = store.feed_head().await?;
            self.subscribers.lock().clear();
            return Ok((head, POLL));
        }
        let Page { items, is_cut, .. } = page.events;
        let reached = items.last().map_or(position, |last| last.cursor);
        let has_more = is_cut || items.len() == PAGE;
        self.publish(items);
        let patience = if page.has_held_back { HELD_BACK_POLL } else { POLL };
        Ok((reached, if has_more { Duration::ZERO } else { patience }))
    }

    fn publish(&self, events: Vec<Event>) {
        let mut subscribers = self.subscribers.lock();
        let mut batches = HashMap::<_, Vec<_>>::new();
        for event in
            events.iter().filter(|event| subscribers.contains_key(&Some(event.what.job_id)))
        {
            batches.entry(Some(event.what.job_id)).or_default().push(event.clone());
        }
        batches.extend((!events.is_empty()).then_some((None, events)));
        for (key, events) in batches {
            if let Some(senders) = subscribers.get_mut(&key) {
                let batch = self.recent.lock().keep(events);
                senders.retain(|sender| sender.try_send(batch.clone()).is_ok());
            }
        }
    }
}

impl Subscription {
    /// Gives nothing once the subscriber has fallen behind.
    pub async fn next(&mut self) -> Option<Batch> {
        self.batches.recv().await
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.batches.close();
        let mut subscribers = self.feed.subscribers.lock();
        let senders = subscribers.entry(self.job).or_default();
        senders.retain(|sender| !sender.is_closed());
        if senders.is_empty() {
            subscribers.remove(&self.job);
        }
    }
}
