//! `WaitJob`: holds a call until the feed tells of its job's end.

use tokio::time::{Instant, timeout_at};

use super::{Api, Error, Result, feed::Subscription};
use crate::model::{Caller, Job, Role};

impl Api {
    pub(super) async fn wait(
        &self,
        caller: &Caller,
        job_id: &str,
        deadline: Instant,
    ) -> Result<Job> {
        let _share = self.long_calls.take(&caller.name, 1)?;
        let mut job = self.job_for(caller, Role::Viewer, job_id).await?;
        while !job.state.is_final() {
            // The job is read after subscribing, so that its end cannot fall between the two.
            let news = self.feed.subscribe(Some(job.id));
            // A job that expires the moment that it ends is still answered to those who waited.
            job = self.job_or_stub_for(caller, Role::Viewer, job_id).await?;
            if job.state.is_final() || Instant::now() >= deadline {
                break;
            }
            if self.shutdown.run_until_cancelled(timeout_at(deadline, end(news))).await.is_none() {
                return Err(Error::stopping());
            }
        }
        Ok(job)
    }
}

/// Also returns if the subscription has fallen behind.
async fn end(mut news: Subscription) {
    while let Some(events) = news.next().await {
        if events.iter().any(|event| event.what.state.is_final()) {
            return;
        }
    }
}
