//! A driver's log, for the viewer on its job's page and as a file.

use std::{convert::Infallible, time::Duration};

use axum::{body::Body, extract::Path, response::IntoResponse};
use futures::{StreamExt, stream};
use http::header;
use serde_json::json;

use super::{
    page::{self, Answer, Visit},
    views::data,
};
use crate::{
    api::convert,
    proto,
    service::{LogChunk, Stream},
};

/// As many as `assets/log.js` keeps.
const VIEWED_LINES: i32 = 200_000;
/// The script then asks again from its cursor, which takes a session that still holds.
const LONGEST_ANSWER: Duration = Duration::from_mins(5);

/// One line of JSON for each chunk, and a last one that says why no more follow.
pub async fn follow(visit: Visit, Path(id): Path<String>) -> Answer {
    let cursor = visit.query.get("cursor").to_owned();
    let request = proto::StreamLogsRequest {
        follow: true,
        tail_lines: VIEWED_LINES,
        cursor,
        ..Default::default()
    };
    let messages = open(&visit, &id, request).await?.map(|chunk| match chunk {
        Ok(chunk) => data(&convert::log_chunk(chunk)),
        Err(error) => json!({"end": error.to_string(), "may_retry": !error.is_lasting()}),
    });
    let lines = messages
        .chain(stream::iter([json!({"end": ""})]))
        .take_until(tokio::time::sleep(LONGEST_ANSWER))
        .map(|message| Ok::<_, Infallible>(format!("{message}\n")));
    // A proxy that buffers would hold the lines back.
    let headers =
        [(header::CONTENT_TYPE.as_str(), "application/jsonl"), ("x-accel-buffering", "no")];
    Ok((headers, Body::from_stream(lines)).into_response())
}

pub async fn download(visit: Visit, Path(id): Path<String>) -> Answer {
    let mut chunks = open(&visit, &id, proto::StreamLogsRequest::default()).await?;
    // A log that does not exist is an error, and not an empty file.
    let first = chunks.next().await.transpose()?;
    let text = stream::iter(first.map(Ok)).chain(chunks).map(|chunk| match chunk {
        Ok(chunk) => String::from_iter(chunk.lines.into_iter().map(|line| line + "\n")),
        Err(error) => format!("[Firesteel: the log breaks off here: {error}]\n"),
    });
    let name = format!("{}.log", convert::job_ref(&id)?);
    page::download(
        &name,
        "text/plain; charset=utf-8",
        Body::from_stream(text.map(Ok::<_, Infallible>)),
    )
}

async fn open(
    visit: &Visit,
    id: &str,
    request: proto::StreamLogsRequest,
) -> Answer<Stream<LogChunk>> {
    let request = proto::StreamLogsRequest { attempt: visit.query.number("attempt")?, ..request };
    Ok(visit
        .service
        .stream_logs(&visit.caller, &convert::job_ref(id)?, convert::log_request(&request)?)
        .await?)
}
