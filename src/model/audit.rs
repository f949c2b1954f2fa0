//! Who has changed what. An entry holds names and never a value, so it can hold no secret.

use std::fmt::Display;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Job, new_id, text};

const MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditEntry {
    pub id: Uuid,
    pub time: Timestamp,
    pub actor: String,
    /// The RPC's name, `ReloadConfig` or `KillInSparkUi`.
    pub action: String,
    /// A kind and a name, such as `template:nightly`.
    pub subject: String,
    pub message: String,
    /// Whose admins may read it. Nothing for what all targets share.
    pub target: Option<String>,
}

impl AuditEntry {
    pub fn new(actor: &str, action: &str, kind: &str, name: impl Display) -> Self {
        let (id, time) = new_id();
        let (actor, action, subject) =
            (actor.to_owned(), action.to_owned(), format!("{kind}:{name}"));
        Self { id, time, actor, action, subject, message: String::new(), target: None }
    }

    pub fn of_job(actor: &str, action: &str, job: &Job) -> Self {
        Self::new(actor, action, "job", job.id).in_target(&job.submission.target)
    }

    #[must_use]
    pub fn in_target(self, target: &str) -> Self {
        Self { target: Some(target.to_owned()), ..self }
    }

    #[must_use]
    pub fn saying(self, message: impl AsRef<str>) -> Self {
        Self {
            message: text::cut(&text::storable(message.as_ref()), MESSAGE_BYTES).into_owned(),
            ..self
        }
    }
}

/// Every field that is set must match.
#[derive(Debug, Default)]
pub struct AuditFilter {
    pub actor: Option<String>,
    pub subject: Option<String>,
    pub after: Option<Timestamp>,
}
