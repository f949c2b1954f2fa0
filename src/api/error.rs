//! The one place where errors become gRPC statuses.

use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::{
    model::{Faults, text},
    render::{self, PoolError},
    store,
};

pub type Result<T> = std::result::Result<T, Error>;

/// A status travels in headers, and clients refuse more than 8 KiB of them.
const MESSAGE_BYTES: usize = 1800;

#[derive(Debug)]
pub enum Error {
    Invalid(Faults),
    /// A field asks for what the caller or the target is not allowed.
    Denied(Faults),
    Forbidden(String),
    Unauthenticated(String),
    NotFound(String),
    AlreadyExists(Faults),
    Precondition(String),
    Aborted(String),
    OutOfRange(String),
    /// With how long to wait before trying again.
    Exhausted(String, Duration),
    Unavailable(String),
    Internal(String),
}

impl Error {
    pub fn invalid(field: &str, message: impl Into<String>) -> Self {
        Self::Invalid(Faults::one(field, message))
    }

    pub fn busy(what: impl ToString) -> Self {
        Self::Exhausted(
            format!("{}; try again shortly", what.to_string()),
            Duration::from_millis(500),
        )
    }

    pub fn stopping() -> Self {
        Self::Unavailable("this replica is stopping; call again".to_owned())
    }

    /// Places the error's faults under `parent`, such as an item of a batch.
    #[must_use]
    pub fn within(self, parent: &str) -> Self {
        match self {
            Self::Invalid(faults) => Self::Invalid(faults.within(parent)),
            Self::Denied(faults) => Self::Denied(faults.within(parent)),
            Self::AlreadyExists(faults) => Self::AlreadyExists(faults.within(parent)),
            Self::NotFound(message) if !parent.is_empty() => {
                Self::NotFound(format!("{parent}: {message}"))
            }
            other => other,
        }
    }

    /// Reports the faults of two items together, where they are of a kind.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        if let (Self::Invalid(all) | Self::Denied(all), Self::Invalid(more) | Self::Denied(more)) =
            (&mut self, other)
        {
            all.0.extend(more.0);
        }
        self
    }
}

impl From<Faults> for Error {
    fn from(faults: Faults) -> Self {
        Self::Invalid(faults)
    }
}

impl From<render::Error> for Error {
    fn from(error: render::Error) -> Self {
        match error {
            render::Error::Invalid(faults) => Self::Invalid(faults),
            render::Error::Denied(faults) => Self::Denied(faults),
        }
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Busy => Self::busy(error),
            PoolError::Start(_) => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Unavailable(cause) => {
                tracing::debug!(cause, "a call found the database unavailable");
                Self::Unavailable(
                    "the database is unavailable; call again, with the same request_id".to_owned(),
                )
            }
            store::Error::Overloaded => Self::busy(error),
            store::Error::Conflict | store::Error::Fenced => {
                Self::Aborted(format!("{error}; call again"))
            }
            store::Error::Internal(_) => Self::Internal(error.to_string()),
        }
    }
}

impl From<store::Error> for Status {
    fn from(error: store::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<Faults> for Status {
    fn from(faults: Faults) -> Self {
        Error::from(faults).into()
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let plain = |code, message: String| Self::new(code, text::cut(&message, MESSAGE_BYTES));
        let retry = |code, message: String, delay| {
            Self::with_error_details(
                code,
                text::cut(&message, MESSAGE_BYTES),
                ErrorDetails::with_retry_info(Some(delay)),
            )
        };
        match error {
            Error::Invalid(faults) => with_violations(Code::InvalidArgument, &faults),
            Error::Denied(faults) => with_violations(Code::PermissionDenied, &faults),
            Error::AlreadyExists(faults) => with_violations(Code::AlreadyExists, &faults),
            Error::Forbidden(message) => plain(Code::PermissionDenied, message),
            Error::Unauthenticated(message) => plain(Code::Unauthenticated, message),
            Error::NotFound(message) => plain(Code::NotFound, message),
            Error::Precondition(message) => plain(Code::FailedPrecondition, message),
            Error::Aborted(message) => plain(Code::Aborted, message),
            Error::OutOfRange(message) => plain(Code::OutOfRange, message),
            Error::Exhausted(message, delay) => retry(Code::ResourceExhausted, message, delay),
            Error::Unavailable(message) => {
                retry(Code::Unavailable, message, Duration::from_millis(200))
            }
            Error::Internal(cause) => {
                tracing::error!(cause, "a call failed");
                Self::internal("the service failed; its log has the cause")
            }
        }
    }
}

fn with_violations(code: Code, faults: &Faults) -> Status {
    let (mut details, mut lines, mut room) = (ErrorDetails::new(), Vec::new(), MESSAGE_BYTES);
    for fault in &faults.0 {
        let (field, description) = (text::cut(&fault.field, 120), fault.description());
        let description = text::cut(&description, 600);
        let line = format!("{field}: {description}");
        // The message is percent-encoded on the wire, which triples most bytes but letters.
        let cost = line
            .bytes()
            .map(|byte| if byte.is_ascii_alphanumeric() { 2 } else { 3 })
            .sum::<usize>()
            / 2;
        let Some(left) = room.checked_sub(cost) else { break };
        room = left;
        details.add_bad_request_violation(field, description);
        lines.push(line);
    }
    if lines.len() < faults.0.len() {
        lines.push(format!("and {} more", faults.0.len() - lines.len()));
    }
    Status::with_error_details(code, lines.join("\n"), details)
}
