//! Jobs' events, as a list and as a stream.

use std::sync::Arc;

use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::{
    Error, KEEP_ALIVE, LargeReads, Page, Result, Service, Stream,
    feed::{self, Batch, Feed, Subscription},
    long_calls,
};
use crate::{
    model::{Caller, Event, JobRef, Labels, Role, Scope},
    store::{PAGE_BYTES, Store},
};

/// A stream that is never read holds about one batch, so batches are kept small.
const BATCH_BYTES: usize = 64 << 10;
/// Most streams begin near the present, so their first read is a short one.
const FIRST_PAGE: usize = 16;

/// Every field that is set must match.
pub struct EventQuery {
    pub job: Option<JobRef>,
    pub target: Option<String>,
    pub labels: Labels,
    pub from: EventsFrom,
}

#[derive(Clone, Copy)]
pub enum EventsFrom {
    /// One job's stream begins at its first event all the same.
    Now,
    Start,
    After(i64),
}

/// Without events, it only shows that the stream is alive, and how far it has come.
pub struct EventBatch {
    pub events: Vec<Event>,
    pub cursor: i64,
}

impl Service {
    pub async fn list_events(
        &self,
        caller: &Caller,
        job: &JobRef,
        after: Option<i64>,
        limit: usize,
    ) -> Result<Page<Event>> {
        let job = self.job_for(caller, Role::Viewer, job).await?;
        let read = self.store.job_events_after(job.id, after.unwrap_or(0), limit, PAGE_BYTES);
        let mut page = self.large_reads.list(&caller.name, read).await?;
        self.masks.hide_in_events(caller, &mut page.items).await?;
        Ok(page)
    }

    pub async fn watch_events(
        &self,
        caller: &Caller,
        query: EventQuery,
    ) -> Result<Stream<EventBatch>> {
        let mut watch = Watch {
            store: self.store.clone(),
            large_reads: self.large_reads.clone(),
            caller: caller.name.clone(),
            job: None,
            scope: caller.scope(Role::Viewer),
            target: query.target,
            labels: query.labels,
            position: 0,
            known_horizon: 0,
            has_ended: false,
        };
        match (&query.job, query.from) {
            (Some(job), EventsFrom::After(cursor)) => {
                // A stream that has begun may go on over the stub of a job that has expired since.
                let job = self.job_or_stub_for(caller, Role::Viewer, job).await?;
                (watch.job, watch.position) = (Some(job.id), cursor);
                watch.has_ended =
                    job.has_ended() && Some(cursor) >= self.store.ending_cursor(job.id).await?;
            }
            (Some(job), EventsFrom::Now | EventsFrom::Start) => {
                watch.job = Some(self.job_for(caller, Role::Viewer, job).await?.id);
            }
            (None, EventsFrom::After(cursor)) => {
                watch.position = cursor;
                // A cursor that is too old is refused before the stream opens.
                watch.read_table(1).await?;
            }
            (None, EventsFrom::Start) => {
                watch.known_horizon = self.store.feed_after(0, 0, BATCH_BYTES).await?.horizon;
            }
            (None, EventsFrom::Now) => watch.position = self.store.feed_head().await?,
        }
        let (masks, reader, batches) =
            (self.masks.clone(), caller.clone(), watch.run(self.feed.clone()));
        let masked = async_stream::try_stream! {
            for await batch in batches {
                let mut batch = batch?;
                masks.hide_in_events(&reader, &mut batch.events).await?;
                yield batch;
            }
        };
        let mut masked: Stream<EventBatch> = Box::pin(masked);
        // One job's stream ends with the job. Any other would let a token be of use for ever.
        if let (None, Some(expire_time)) = (&query.job, caller.expire_time) {
            masked = long_calls::until_expiry(masked, expire_time);
        }
        self.long_call(caller, masked)
    }
}

struct Watch {
    store: Store,
    large_reads: LargeReads,
    caller: String,
    job: Option<Uuid>,
    scope: Scope,
    target: Option<String>,
    labels: Labels,
    position: i64,
    /// Events up to here that were removed before the stream began are not missed by it.
    known_horizon: i64,
    has_ended: bool,
}

/// Where a stream gets its events.
enum State {
    /// It is new, or has fallen behind the feed.
    Unsubscribed,
    /// It reads the table, having subscribed first, so that no event falls between the two.
    CatchingUp { subscription: Subscription, page: usize },
    /// It takes the feed's batches, and is still within this one unless that has been dropped.
    Following(Subscription, Option<Batch>),
}

impl Watch {
    fn run(mut self, feed: Arc<Feed>) -> Stream<EventBatch> {
        Box::pin(async_stream::try_stream! {
            yield self.batch_of(&[]);
            let (mut state, mut next_keep_alive) = (State::Unsubscribed, Instant::now() + KEEP_ALIVE);
            while !self.has_ended {
                let batch;
                (state, batch) = self.step(state, &feed, next_keep_alive).await?;
                if !batch.events.is_empty() {
                    yield batch;
                }
                if !self.has_ended && Instant::now() >= next_keep_alive {
                    next_keep_alive = Instant::now() + KEEP_ALIVE;
                    yield self.batch_of(&[]);
                }
            }
        })
    }

    /// Gives the next state with the next batch, which is empty if `deadline` comes first. Nothing
    /// else is held, since the caller may never ask for more.
    async fn step(
        &mut self,
        state: State,
        feed: &Arc<Feed>,
        deadline: Instant,
    ) -> Result<(State, EventBatch)> {
        let next = match state {
            State::Unsubscribed => {
                State::CatchingUp { subscription: feed.subscribe(self.job), page: FIRST_PAGE }
            }
            State::CatchingUp { subscription, page } => {
                let Page { items, is_cut, .. } = self.read_table(page).await?;
                let batch = self.batch_of(&items);
                let next = if is_cut || self.has_more_in(&items) {
                    State::CatchingUp { subscription, page: items.len() }
                } else if items.len() == page {
                    State::CatchingUp { subscription, page: (2 * page).min(feed::PAGE) }
                } else {
                    State::Following(subscription, None)
                };
                return Ok((next, batch));
            }
            State::Following(subscription, Some(shared)) => match shared.upgrade() {
                Some(events) => {
                    let batch = self.batch_of(&events);
                    let rest = self.has_more_in(&events).then_some(shared);
                    return Ok((State::Following(subscription, rest), batch));
                }
                None => State::Unsubscribed,
            },
            State::Following(mut subscription, None) => {
                match timeout_at(deadline, subscription.next()).await {
                    Ok(Some(shared)) => State::Following(subscription, Some(shared)),
                    Ok(None) => State::Unsubscribed,
                    Err(_) => State::Following(subscription, None),
                }
            }
        };
        Ok((next, self.batch_of(&[])))
    }

    fn has_more_in(&self, events: &[Event]) -> bool {
        events.last().is_some_and(|last| last.cursor > self.position)
    }

    async fn read_table(&self, limit: usize) -> Result<Page<Event>> {
        self.large_reads.in_turn(&self.caller, self.read_page(limit)).await
    }

    async fn read_page(&self, limit: usize) -> Result<Page<Event>> {
        let _turn = self.store.stream_turn().await;
        if let Some(job) = self.job {
            return Ok(self.store.job_events_after(job, self.position, limit, BATCH_BYTES).await?);
        }
        let page = self.store.feed_after(self.position, limit, BATCH_BYTES).await?;
        if page.horizon > self.position.max(self.known_horizon) {
            let message = "events after this cursor have been removed; \
                           list the jobs, and watch again without one";
            return Err(Error::OutOfRange(message.to_owned()));
        }
        Ok(page.events)
    }

    /// Moves past as many of `events` as make one batch.
    fn batch_of(&mut self, events: &[Event]) -> EventBatch {
        let (mut selected, mut bytes) = (Vec::new(), 0);
        for event in &events[events.partition_point(|event| event.cursor <= self.position)..] {
            self.position = event.cursor;
            self.has_ended = self.job.is_some() && event.what.state.is_final();
            if self.selects(event) {
                bytes += event.size();
                selected.push(event.clone());
            }
            if self.has_ended || bytes > BATCH_BYTES {
                break;
            }
        }
        EventBatch { events: selected, cursor: self.position }
    }

    fn selects(&self, event: &Event) -> bool {
        self.scope.contains(&event.target)
            && self.target.as_ref().is_none_or(|target| *target == event.target)
            && self.labels.iter().all(|(key, value)| event.labels.get(key) == Some(value))
    }
}
