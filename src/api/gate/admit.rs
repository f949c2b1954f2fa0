//! Counts each call's request and answer against the budget of memory, and sheds what does not fit.

use std::{convert::Infallible, sync::Arc};

use axum::{
    body::{Body, Bytes},
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use futures::StreamExt;
use http::HeaderMap;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tonic::{Code, Status};

use super::background;
use crate::{
    model::{Caller, limits},
    service::{Error, Service, Share, memory::Account},
};

pub async fn admit(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let caller = request.extensions().get::<Arc<Caller>>().cloned();
    let caller = caller.expect("a call is authenticated before it is admitted");
    let account = match service.open_account(&caller) {
        Ok(account) => account,
        Err(error) => return Status::from(error).into_http(),
    };
    let request = request.map(|body| count_request(body, caller, account.clone()));
    let call = account.clone().scope(next.run(request));
    let response = match background::run_once_large(account.clone(), call).await {
        Ok(response) => response,
        Err(error) => return Status::from(Error::Internal(Arc::new(error))).into_http(),
    };
    match Status::from_header_map(response.headers()) {
        Some(status) if is_too_large(&status) => {
            let problem = "is larger than the limit of 16 MiB for a message; split it";
            Status::from(Error::invalid("request", problem)).into_http()
        }
        Some(_) => response,
        None => response.map(|body| count_answer(body, account)),
    }
}

/// The transport refuses such a message before a handler sees it, in words that name no fix.
fn is_too_large(status: &Status) -> bool {
    status.code() == Code::OutOfRange && status.message().contains("message length too large")
}

/// A message is charged for whole as soon as its length is known. Were it charged as it arrives, many
/// large ones would each be half read before they are refused.
fn count_request(mut body: Body, caller: Arc<Caller>, account: Account) -> Body {
    let frames = async_stream::try_stream! {
        let (mut received, mut expected) = (0, 0);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(broken_request)?;
            let data = frame.data_ref().map_or(&[][..], |data| data);
            let announced = if received == 0 { announced_length(data) } else { 0 };
            received += data.len();
            let charged = Account::cost_of_request(expected);
            expected = received.max(announced).max(expected);
            Service::check_request_size(&caller, expected)?;

            let was_large = account.is_large();
            account.charge(Account::cost_of_request(expected) - charged)?;
            if account.is_large() && !was_large {
                // A call moves to the background when it next waits, which must be before it is decoded.
                tokio::task::yield_now().await;
            }
            yield frame;
        }
    };
    Body::new(StreamBody::new(frames.map(|frame: Result<_, Status>| frame)))
}

fn broken_request(error: axum::Error) -> Status {
    match Status::from_error(error.into()) {
        // Tonic would take this code for the end of the stream, and half an upload for a file.
        status if status.code() == Code::Cancelled => Status::aborted(status.message()),
        status => status,
    }
}

/// The length in a gRPC message's prefix. One over the limit is left for the transport to refuse.
fn announced_length(data: &[u8]) -> usize {
    let [_is_compressed, a, b, c, d, ..] = *data else { return 0 };
    Some(u32::from_be_bytes([a, b, c, d]) as usize)
        .filter(|length| *length <= limits::MESSAGE_BYTES)
        .unwrap_or(0)
}

/// A stream that does not fit is ended, and its caller goes on from its last cursor.
fn count_answer(mut body: Body, account: Account) -> Body {
    account.answered();
    Body::new(StreamBody::new(async_stream::stream! {
        let mut largest = 0;
        while let Some(frame) = account.clone().scope(body.frame()).await {
            let frame = match frame.map(Frame::into_data) {
                Ok(Ok(data)) => count_data(data, &account, &mut largest).map_err(Status::from),
                Ok(Err(trailers)) => Ok(trailers),
                Err(error) => Err(Status::from_error(error.into())),
            };
            let is_last = frame.is_err();
            yield Ok::<_, Infallible>(frame.unwrap_or_else(|status| trailers_of(&status)));
            if is_last {
                break;
            }
        }
    }))
}

fn count_data(data: Bytes, account: &Account, largest: &mut usize) -> Result<Frame<Bytes>, Error> {
    // The encoder keeps its buffer for as long as the stream lasts.
    account.charge(data.len().saturating_sub(*largest))?;
    *largest = data.len().max(*largest);
    let _share = account.reserve(data.len())?;
    Ok(Frame::data(Bytes::from_owner(Unsent { data, _share })))
}

/// Data that counts until the connection has written it.
struct Unsent {
    data: Bytes,
    _share: Share,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

fn trailers_of(status: &Status) -> Frame<Bytes> {
    let mut trailers = HeaderMap::new();
    // This fails only for metadata, of which there is none.
    _ = status.add_header(&mut trailers);
    Frame::trailers(trailers)
}
