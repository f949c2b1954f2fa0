//! What channels are told of jobs and schedules.

use std::time::Duration;

use jiff::Timestamp;
use uuid::Uuid;

use super::{
    Error, JobView, Result, Service,
    access::{In, require},
    audit,
};
use crate::{
    model::{
        self, AuditEntry, Caller, Channel, Event, Problem, ProblemKind, Role, Settings, Topic,
        schedule::{Announcement, TickOutcome, TickReason},
        text,
    },
    store::{ChannelStatus, NewsItem},
    webhook,
};

/// A channel whose deliveries succeed counts as behind only after this long.
const USUAL_LAG: Duration = Duration::from_mins(1);

pub struct Notification {
    /// The same for each try, and for each channel.
    pub id: String,
    pub time: Timestamp,
    /// Nothing without `public_url`.
    pub url: Option<String>,
    pub subject: Subject,
}

pub enum Subject {
    /// The job is as it is now, and is left out only if its row cannot be read.
    Job(Topic, Box<Event>, Option<Box<JobView>>),
    Schedule(Announcement),
    /// For the channel of this name.
    Sample(String),
}

impl Notification {
    pub fn sample(channel: &Channel) -> Self {
        let id = format!("sample_{}", Uuid::new_v4().simple());
        Self { id, time: model::now(), url: None, subject: Subject::Sample(channel.name.clone()) }
    }
}

impl Service {
    pub async fn test_channel(&self, caller: &Caller, name: &str) -> Result<()> {
        require(caller, Role::Admin, In::AllTargets)?;
        let settings = self.settings.current();
        let channel = find_channel(&settings, name).map_err(Error::NotFound)?;
        let entry = AuditEntry::new(&caller.name, "TestChannel", "channel", name);
        self.store.audit(&entry).await?;
        audit::log(&entry);
        let delivered = self.deliver(channel, Notification::sample(channel)).await;
        delivered.map_err(|problem| Error::Precondition(format!("channel {name}: {problem}")))
    }

    /// Nothing, if `channel` does not hear of `item`.
    pub async fn notification_of(
        &self,
        channel: &Channel,
        item: NewsItem,
    ) -> Result<Option<Notification>> {
        match item {
            NewsItem::OfJob { event, notify } => {
                let notify = notify.unwrap_or_default();
                let is_heard =
                    |topic: &Topic| channel.hears(*topic, &event.target, &event.labels, &notify);
                match Topic::of(&event.what).filter(is_heard) {
                    Some(topic) => self.tell_of_job(topic, event).await.map(Some),
                    None => Ok(None),
                }
            }
            NewsItem::OfSchedule { cursor, body } => {
                let Announcement { schedule, target, audience, tick } = &body;
                let hears =
                    |topic| channel.hears(topic, target, &audience.labels, &audience.notify);
                // A job that is refused, or keeps crashing, has failed too.
                let has_failed = !matches!(tick.outcome, TickOutcome::NoJob(TickReason::Missed, _));
                let is_heard = hears(Topic::ScheduleMissed) || (has_failed && hears(Topic::Failed));
                let (id, time, url) =
                    (format!("schedule_{cursor}"), tick.time, self.link("schedules", schedule));
                Ok(is_heard.then_some(Notification {
                    id,
                    time,
                    url,
                    subject: Subject::Schedule(body),
                }))
            }
        }
    }

    /// Makes one try, and says why it has failed.
    pub async fn deliver(
        &self,
        channel: &Channel,
        notification: Notification,
    ) -> std::result::Result<(), String> {
        let id = notification.id.clone();
        webhook::post(channel, &id, (self.encodings.notification)(notification, channel.format))
            .await
    }

    pub(super) async fn channel_problems(&self) -> Result<Vec<Problem>> {
        let statuses =
            self.store.channel_statuses(&self.settings.current().channel_names()).await?;
        let problem = |ChannelStatus { name, error, behind_since }| {
            let since = behind_since
                .filter(|since| error.is_some() || *since + USUAL_LAG < model::now())?;
            let why =
                error.unwrap_or("it has more to be told than its receiver has taken".to_owned());
            let message = format!("channel {name} is behind, and is tried again by itself: {why}");
            Some(Problem { kind: ProblemKind::ChannelBehind, message, since, job: None })
        };
        Ok(statuses.into_iter().filter_map(problem).collect())
    }

    async fn tell_of_job(&self, topic: Topic, mut event: Box<Event>) -> Result<Notification> {
        let (reader, id) = (Caller::bystander(), event.what.job_id);
        self.masks.hide_in_events(&reader, std::slice::from_mut(&mut event)).await?;
        let mut view = None;
        if let Some(job) = self.store.jobs_by_id(&[id]).await?.pop() {
            view = self.brief_views(&reader, vec![self.once_examined(job).await?]).await?.pop();
        }
        Ok(Notification {
            id: format!("job_{}_{}", id.simple(), event.what.index),
            time: event.what.time,
            url: self.link("jobs", &id.to_string()),
            subject: Subject::Job(topic, event, view.map(Box::new)),
        })
    }

    fn link(&self, kind: &str, name: &str) -> Option<String> {
        Some(format!("{}/{kind}/{name}", self.settings.current().public_url.as_ref()?))
    }
}

pub fn find_channel<'a>(
    settings: &'a Settings,
    name: &str,
) -> std::result::Result<&'a Channel, String> {
    settings.channels.get(name).ok_or_else(|| {
        let advice = match settings.channel_names().as_slice() {
            [] => "an admin must configure one under `notifications`".to_owned(),
            names => format!("use one of {}", names.join(", ")),
        };
        format!("there is no channel {}; {advice}", text::quote(name))
    })
}
