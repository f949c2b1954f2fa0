//! `WatchEvents`: the table up to the present, then the feed, and the table again after a lag.

use std::{sync::Arc, time::Duration};

use futures::stream::BoxStream;
use prost::Message;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::{
    Api, Error, Result,
    convert::{self, Fields},
    feed::{self, Feed},
};
use crate::{
    model::{self, Caller, Event, Labels, Role, Scope, text},
    proto::{WatchEventsRequest, WatchEventsResponse},
    store::Store,
};

pub const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// A stream that is never read holds about one message, so messages are kept small.
const MESSAGE_BYTES: usize = 32 << 10;

struct Watch {
    store: Store,
    job: Option<Uuid>,
    scope: Scope,
    target: Option<String>,
    labels: Labels,
    position: i64,
    /// Events up to here that were removed before the stream began are not missed by it.
    known_horizon: i64,
    has_ended: bool,
}

impl Api {
    pub(super) async fn watch(
        &self,
        caller: &Caller,
        request: WatchEventsRequest,
    ) -> Result<BoxStream<'static, Result<WatchEventsResponse>>> {
        let mut fields = Fields::default();
        let cursor = (!request.cursor.is_empty()).then(|| parse_cursor(&request.cursor));
        let cursor = cursor.and_then(|cursor| fields.faults.note("cursor", cursor));
        let mut watch = Watch {
            store: self.store.clone(),
            job: None,
            scope: caller.scope(),
            target: fields.identifier("target", &request.target),
            labels: fields.labels("labels", &request.labels),
            position: cursor.unwrap_or(0),
            known_horizon: 0,
            has_ended: false,
        };
        fields.faults.or(())?;
        if !request.job_id.is_empty() {
            // A stream that has begun may go on over the stub of a job that has expired since.
            let job = match cursor {
                Some(_) => self.job_or_stub_for(caller, Role::Viewer, &request.job_id).await?,
                None => self.job_for(caller, Role::Viewer, &request.job_id).await?,
            };
            watch.job = Some(job.id);
            watch.has_ended =
                job.state.is_final() && cursor >= self.store.ending_cursor(job.id).await?;
        } else if cursor.is_some() {
            watch.read(1).await?;
        } else if request.from_start {
            watch.known_horizon = self.store.feed_after(0, 0).await?.horizon;
        } else {
            watch.position = self.store.feed_head().await?;
        }
        Ok(watch.run(self.feed.clone()))
    }
}

fn parse_cursor(cursor: &str) -> std::result::Result<i64, String> {
    // A cursor is at least the time of its event, and no clock is a day ahead.
    let latest = (model::now() + Duration::from_hours(24)).as_microsecond();
    let position = cursor.parse().ok().filter(|position| (0..latest).contains(position));
    position.ok_or_else(|| {
        format!("{} is not a cursor; pass one from an event or a stream", text::quote(cursor))
    })
}

impl Watch {
    fn run(mut self, feed: Arc<Feed>) -> BoxStream<'static, Result<WatchEventsResponse>> {
        Box::pin(async_stream::try_stream! {
            yield self.message(&[]);
            let mut next_keep_alive = Instant::now() + KEEP_ALIVE;
            // The table is read after subscribing, so that no event falls between the two.
            let (mut news, mut is_current, mut page) = (feed.subscribe(self.job), false, 16);
            while !self.has_ended {
                let events = if is_current {
                    match timeout_at(next_keep_alive, news.next()).await {
                        Ok(Some(events)) => events,
                        Ok(None) => {
                            (news, is_current) = (feed.subscribe(self.job), false);
                            continue;
                        }
                        Err(_) => Arc::default(),
                    }
                } else {
                    let events = self.read(page).await?;
                    is_current = events.len() < page;
                    page = (2 * page).min(feed::PAGE);
                    events.into()
                };
                while events.last().is_some_and(|last| last.cursor > self.position) && !self.has_ended {
                    let message = self.message(&events);
                    if !message.events.is_empty() {
                        yield message;
                    }
                }
                if Instant::now() >= next_keep_alive && !self.has_ended {
                    next_keep_alive = Instant::now() + KEEP_ALIVE;
                    yield self.message(&[]);
                }
            }
        })
    }

    async fn read(&self, limit: usize) -> Result<Vec<Event>> {
        let _turn = self.store.stream_turn().await;
        if let Some(job) = self.job {
            return Ok(self.store.job_events_after(job, self.position, limit).await?);
        }
        let page = self.store.feed_after(self.position, limit).await?;
        if page.horizon > self.position.max(self.known_horizon) {
            let message = "events after this cursor have been removed; list the jobs, and watch again without one";
            return Err(Error::OutOfRange(message.to_owned()));
        }
        Ok(page.events)
    }

    /// Moves past as many of `events` as make one message.
    fn message(&mut self, events: &[Event]) -> WatchEventsResponse {
        let (mut selected, mut bytes) = (Vec::new(), 0);
        for event in &events[events.partition_point(|event| event.cursor <= self.position)..] {
            self.position = event.cursor;
            self.has_ended = self.job.is_some() && event.what.state.is_final();
            if self.selects(event) {
                bytes += selected.push_mut(convert::event(event)).encoded_len();
            }
            if self.has_ended || bytes > MESSAGE_BYTES {
                break;
            }
        }
        WatchEventsResponse { events: selected, cursor: self.position.to_string() }
    }

    fn selects(&self, event: &Event) -> bool {
        self.scope.contains(&event.target)
            && self.target.as_ref().is_none_or(|target| *target == event.target)
            && self.labels.iter().all(|(key, value)| event.labels.get(key) == Some(value))
    }
}
