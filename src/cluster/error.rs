//! Why a call failed, and above all whether it can have had an effect.

use std::{error::Error as StdError, sync::Arc, time::Duration};

use kube::client::AuthError;

use crate::model::{Explanation, Reason, Refusal, text};

pub type Result<T> = std::result::Result<T, Error>;

type Source = Arc<dyn StdError + Send + Sync>;

/// The messages end up in jobs' records, so each has its root cause in it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The request never left.
    #[error("the cluster cannot be reached: {}", text::root_cause(.0))]
    NotSent(#[source] Source),
    /// The request may have been carried out.
    #[error("the cluster did not answer: {}", text::root_cause(.0))]
    NoAnswer(#[source] Source),
    #[error("{message}")]
    Status { code: u16, reason: String, message: String, retry_after: Option<Duration> },
}

impl Error {
    pub(super) fn not_sent(source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self::NotSent(source.into().into())
    }

    pub fn no_answer(source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self::NoAnswer(source.into().into())
    }

    /// The kubelet's word that a container's log is gone for good.
    pub(super) fn lost_log(message: &str) -> Self {
        Self::status(kube::core::Status::failure(message, "Gone").with_code(410), None)
    }

    pub(super) fn status(status: kube::core::Status, retry_after: Option<Duration>) -> Self {
        let in_body = status.details.map(|details| details.retry_after_seconds.into());
        Self::Status {
            code: status.code,
            reason: status.reason,
            message: text::storable(&status.message),
            retry_after: retry_after
                .or(in_body.map(Duration::from_secs))
                .map(|wait| wait.min(LONGEST_RETRY)),
        }
    }

    pub fn code(&self) -> Option<u16> {
        if let Self::Status { code, .. } = self { Some(*code) } else { None }
    }

    /// Whether a `resourceVersion` is one that the server no longer has, or has never had.
    pub fn is_lost_position(&self) -> bool {
        self.code() == Some(410) || self.to_string().contains("Too large resource version")
    }

    /// Whether the object is not there. A kind that is not served is "not found" too, but says
    /// nothing of its objects.
    pub fn is_absent(&self) -> bool {
        self.code() == Some(404) && self.to_string().ends_with("\" not found")
    }

    pub fn is_unserved(&self) -> bool {
        self.code() == Some(404) && !self.is_absent()
    }

    /// Whether the same call may well succeed a little later.
    pub fn is_transient(&self) -> bool {
        self.code().is_none_or(|code| code >= 500 || matches!(code, 401 | 409 | 429))
    }

    /// Whether nothing can be created in the namespace, since it is gone or going.
    pub fn is_closed_namespace(&self) -> bool {
        let message = self.to_string();
        (self.code() == Some(404) && message.starts_with("namespaces "))
            || (self.code() == Some(403) && message.contains("because it is being terminated"))
    }

    /// The error as a reason for a job to wait.
    pub fn refusal(&self) -> Refusal {
        let message = self.to_string();
        let reason = match self.code() {
            Some(401) => Reason::Unauthorized,
            Some(403) if is_about_quota(&message) => Reason::QuotaExceeded,
            Some(403) => Reason::Forbidden,
            Some(404) if message.starts_with("namespaces ") => Reason::NamespaceMissing,
            Some(404) => Reason::KindNotServed,
            Some(409) => Reason::Conflict,
            Some(429) => Reason::Throttled,
            _ => Reason::ClusterUnreachable,
        };
        let retry_after =
            if let Self::Status { retry_after, .. } = self { *retry_after } else { None };
        Refusal { wait: Explanation::new(reason, message), retry_after }
    }
}

/// By the words of the API server and of Kubeflow's webhook. "Quota" alone may be in a job's name.
fn is_about_quota(message: &str) -> bool {
    ["exceeded quota", "failed quota", "insufficient quota", "for quota:", "resource quota"]
        .iter()
        .any(|words| message.contains(words))
}

const LONGEST_RETRY: Duration = Duration::from_hours(1);

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self::status(*status, None);
        }
        let chain =
            || std::iter::successors(Some(&error as &dyn StdError), |&error| error.source());
        if let Some(failure) = chain().find_map(|cause| cause.downcast_ref::<AuthError>()) {
            return Self::not_sent(without_credentials(failure));
        }
        let never_left = chain().any(|cause| {
            let transport = cause.downcast_ref::<hyper_util::client::legacy::Error>();
            transport.is_some_and(|error| error.is_connect())
        });
        if never_left { Self::not_sent(error) } else { Self::no_answer(error) }
    }
}

/// kube's own messages quote what a credential plugin has printed, which may be a token.
fn without_credentials(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { out, .. } => {
            format!("its credential plugin failed with {}; run it by hand to see why", out.status)
        }
        AuthError::AuthExecStart(_) | AuthError::ReadTokenFile(..) => error.to_string(),
        _ => "its token, or the answer of its credential plugin, cannot be used".to_owned(),
    }
}

impl From<kube::runtime::watcher::Error> for Error {
    fn from(error: kube::runtime::watcher::Error) -> Self {
        use kube::runtime::watcher::Error::*;
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
            WatchError(status) => Self::status(*status, None),
            NoResourceVersion => Self::no_answer(error),
        }
    }
}
