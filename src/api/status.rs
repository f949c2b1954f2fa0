//! Turns the service's errors into gRPC statuses, and logs their sources.

use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::{
    model::{Faults, text},
    service::Error,
};

/// A status travels in headers, and clients refuse more than 8 KiB of them.
const MESSAGE_BYTES: usize = 1800;

impl From<Faults> for Status {
    fn from(faults: Faults) -> Self {
        Error::from(faults).into()
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let message = text::cut(&error.to_string(), MESSAGE_BYTES).into_owned();
        let retry = |delay| ErrorDetails::with_retry_info(Some(delay));
        match error {
            Error::Invalid(faults) => with_violations(Code::InvalidArgument, &faults),
            Error::Denied(faults) => with_violations(Code::PermissionDenied, &faults),
            Error::AlreadyExists(faults) => with_violations(Code::AlreadyExists, &faults),
            Error::Forbidden(_) => Self::permission_denied(message),
            Error::Unauthenticated(_) => Self::unauthenticated(message),
            Error::NotFound(_) => Self::not_found(message),
            Error::Precondition(_) => Self::failed_precondition(message),
            Error::Aborted(_) => Self::aborted(message),
            Error::OutOfRange(_) => Self::out_of_range(message),
            Error::Exhausted { retry_after: None, .. } => Self::resource_exhausted(message),
            Error::Exhausted { retry_after: Some(retry_after), .. } => {
                Self::with_error_details(Code::ResourceExhausted, message, retry(retry_after))
            }
            Error::Unavailable { source, .. } => {
                if let Some(source) = source {
                    tracing::debug!(
                        cause = text::with_root_cause(&source),
                        "a call has to be repeated"
                    );
                }
                let details = retry(Duration::from_millis(200));
                Self::with_error_details(Code::Unavailable, message, details)
            }
            Error::Internal(source) => {
                tracing::error!(cause = text::with_root_cause(&source), "a call failed");
                Self::internal(message)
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
