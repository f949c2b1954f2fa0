//! Why a use case was refused or failed, sorted by what the caller should do about it.

use std::{sync::Arc, time::Duration};

use crate::{
    model::{Faults, secrets::Mask, text},
    oidc,
    render::{self, PoolError},
    store,
};

pub type Result<T> = std::result::Result<T, Error>;

type Source = Arc<dyn std::error::Error + Send + Sync>;

/// A message is for the caller. A source is for the log alone.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(Faults),
    /// A field asks for what the caller or the target is not allowed.
    #[error("{0}")]
    Denied(Faults),
    #[error("{0}")]
    AlreadyExists(Faults),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Precondition(String),
    #[error("{0}")]
    Aborted(String),
    #[error("{0}")]
    OutOfRange(String),
    #[error("{message}")]
    Exhausted { message: String, retry_after: Option<Duration> },
    #[error("{message}")]
    Unavailable { message: String, source: Option<Source> },
    #[error("the service failed; its log has the cause")]
    Internal(#[source] Source),
}

impl Error {
    pub fn invalid(field: &str, message: impl Into<String>) -> Self {
        Self::Invalid(Faults::one(field, message))
    }

    pub(super) fn busy(what: impl std::fmt::Display) -> Self {
        let message = format!("{what}; try again shortly");
        Self::Exhausted { message, retry_after: Some(Duration::from_millis(500)) }
    }

    pub(super) fn unavailable(
        message: impl Into<String>,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self::Unavailable { message: message.into(), source: Some(Arc::new(source)) }
    }

    pub(super) fn stopping() -> Self {
        let message = "this replica is stopping; call again".to_owned();
        Self::Unavailable { message, source: None }
    }

    /// Places the error's faults under `parent`, such as an item of a batch.
    #[must_use]
    pub(super) fn within(self, parent: &str) -> Self {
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

    /// A refusal may quote the value that it refuses.
    #[must_use]
    pub(super) fn masked_by(mut self, mask: &Mask) -> Self {
        if let Self::Invalid(faults) | Self::Denied(faults) = &mut self {
            faults.0.iter_mut().for_each(|fault| mask.hide_in(&mut fault.message));
        }
        self
    }

    /// Whether the same call would meet it again, until someone changes something.
    pub fn is_lasting(&self) -> bool {
        !matches!(
            self,
            Self::Aborted(_)
                | Self::Exhausted { retry_after: Some(_), .. }
                | Self::Unavailable { .. }
                | Self::Internal(_)
        )
    }

    /// Reports the faults of two items together, where they are of a kind.
    #[must_use]
    fn and(mut self, other: Self) -> Self {
        if let (Self::Invalid(all) | Self::Denied(all), Self::Invalid(more) | Self::Denied(more)) =
            (&mut self, other)
        {
            all.0.extend(more.0);
        }
        self
    }
}

/// Every value, or else one error with the faults of all that failed.
pub(super) fn all<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let results = results.into_iter();
    let (mut values, mut errors) = (Vec::with_capacity(results.size_hint().0), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) => errors.push(error),
        }
    }
    errors.into_iter().reduce(Error::and).map_or(Ok(values), Err)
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

impl From<oidc::Error> for Error {
    fn from(error: oidc::Error) -> Self {
        match error {
            oidc::Error::Refused(message) => Self::Unauthenticated(message),
            oidc::Error::Unavailable(message) => Self::Unavailable { message, source: None },
        }
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Busy => Self::busy(error),
            PoolError::Start(_) => Self::unavailable(error.to_string(), error),
        }
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Unavailable(_)
            | store::Error::Unusable(_)
            | store::Error::ReadOnly
            | store::Error::TimedOut(_)
            | store::Error::SetAside(_)
            | store::Error::Outdated => {
                Self::unavailable(format!("{error}; call again, with the same request_id"), error)
            }
            store::Error::Storage(_) => {
                tracing::error!(cause = text::with_root_cause(&error), "a call failed");
                Self::unavailable(format!("{error}; the service's log has the cause"), error)
            }
            store::Error::Overloaded => Self::busy(error),
            store::Error::Conflict | store::Error::Fenced => {
                Self::Aborted(format!("{error}; call again"))
            }
            store::Error::Rejected(_) | store::Error::Internal(_) => {
                Self::Internal(Arc::new(error))
            }
        }
    }
}
