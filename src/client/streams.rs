//! Streams that resume by themselves, from the cursor of the last message.

use futures::{Stream, StreamExt, TryStreamExt, stream};
use tonic::{Response, Status, Streaming};

use super::{Client, Error};
use crate::proto::{
    Event, StreamLogsRequest, StreamLogsResponse, WatchEventsRequest, WatchEventsResponse,
};

impl Client {
    /// Every event that `request` selects, once and in order. One job's stream ends with the job.
    pub fn events(
        &self,
        request: WatchEventsRequest,
    ) -> impl Stream<Item = Result<Event, Error>> + use<> {
        let (client, start) = (self.clone(), request.cursor.clone());
        let open = move |cursor| {
            let (mut jobs, request) =
                (client.jobs(), WatchEventsRequest { cursor, ..request.clone() });
            async move { jobs.watch_events(request).await }
        };
        let messages =
            self.clone().resume(start, open, |message: &WatchEventsResponse| &message.cursor);
        messages.map_ok(|message| stream::iter(message.events).map(Ok)).try_flatten()
    }

    /// The lines of a pod's log, each once.
    pub fn logs(
        &self,
        request: StreamLogsRequest,
    ) -> impl Stream<Item = Result<String, Error>> + use<> {
        let (client, start) = (self.clone(), request.cursor.clone());
        let open = move |cursor| {
            let (mut jobs, request) =
                (client.jobs(), StreamLogsRequest { cursor, ..request.clone() });
            async move { jobs.stream_logs(request).await }
        };
        let messages =
            self.clone().resume(start, open, |message: &StreamLogsResponse| &message.cursor);
        messages.map_ok(|message| stream::iter(message.lines).map(Ok)).try_flatten()
    }

    fn resume<M, F>(
        self,
        mut cursor: String,
        open: impl Fn(String) -> F,
        cursor_of: fn(&M) -> &String,
    ) -> impl Stream<Item = Result<M, Error>>
    where
        F: Future<Output = Result<Response<Streaming<M>>, Status>>,
    {
        async_stream::try_stream! {
            let mut backoff = self.backoff();
            'calls: loop {
                let failure = match open(cursor.clone()).await.map(Response::into_inner) {
                    Err(status) => status,
                    Ok(mut messages) => loop {
                        match messages.message().await {
                            Ok(Some(message)) => {
                                backoff = self.backoff();
                                cursor.clone_from(cursor_of(&message));
                                yield message;
                            }
                            Ok(None) => break 'calls,
                            Err(status) => break status,
                        }
                    },
                };
                backoff.wait(failure).await?;
            }
        }
    }
}
