//! Streams and waits: how many a caller may hold, and what ends them early.

use std::pin::pin;

use futures::StreamExt;
use jiff::Timestamp;

use super::{
    Error, Result, Service, Stream,
    quota::{Bounds, Quota},
};
use crate::model::{self, Caller};

pub fn quota() -> Quota {
    let bounds = Bounds { total: 16_384, per_caller: 8192, small: 0, kept_for_small: 0 };
    Quota::new("open streams and waits", bounds)
}

/// Ends `messages` when the token that they were asked for with runs out.
pub fn until_expiry<T: Send + 'static>(messages: Stream<T>, expire_time: Timestamp) -> Stream<T> {
    let left = model::now().duration_until(expire_time).try_into().unwrap_or_default();
    let expiry = async move {
        tokio::time::sleep(left).await;
        let message = "the token has expired; call again with a new one".to_owned();
        Error::Unavailable { message, source: None }
    };
    interrupted_by(messages, expiry)
}

fn interrupted_by<T: Send + 'static>(
    mut messages: Stream<T>,
    interruption: impl Future<Output = Error> + Send + 'static,
) -> Stream<T> {
    Box::pin(async_stream::try_stream! {
        let mut interruption = pin!(interruption);
        loop {
            let next = tokio::select! {
                biased;
                error = &mut interruption => Some(Err(error)),
                next = messages.next() => next,
            };
            let Some(message) = next else { break };
            yield message?;
        }
    })
}

impl Service {
    /// Counts a stream against its caller's quota, and ends it once it must not go on.
    pub(super) fn long_call<T: Send + 'static>(
        &self,
        caller: &Caller,
        messages: Stream<T>,
    ) -> Result<Stream<T>> {
        let (share, interruption) =
            (self.long_calls.take(&caller.name, 1)?, self.interruption(caller));
        Ok(interrupted_by(messages, async move {
            let _held = share;
            interruption.await
        }))
    }

    /// Why a long call must end, once it must. A client then calls again, and is authenticated anew.
    pub(super) fn interruption(&self, caller: &Caller) -> impl Future<Output = Error> + use<> {
        let (shutdown, settings, caller) =
            (self.shutdown.clone(), self.settings.clone(), caller.clone());
        async move {
            let revoked = settings.until(|settings| caller.is_revoked_by(settings));
            if shutdown.run_until_cancelled(revoked).await.is_none() {
                return Error::stopping();
            }
            let message =
                format!("the token or the rights of {} have changed; call again", caller.name);
            Error::Unavailable { message, source: None }
        }
    }
}
