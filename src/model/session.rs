//! What a browser has in place of a token, once its user has signed in.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Caller, Grant, TokenDigest};

/// A working day. Who has left a group keeps its rights for no longer than this.
pub const SESSION_LIFETIME: Duration = Duration::from_hours(12);
/// A ServiceAccount's token is not kept, so nobody can ask whether it has been revoked.
const ACCOUNT_SESSION_LIFETIME: Duration = Duration::from_hours(1);

/// It holds who has signed in, and no rights: those are looked up anew for each request.
#[derive(Debug, Serialize, Deserialize)]
pub struct Session {
    pub caller: String,
    pub groups: Vec<String>,
    /// The digest of the configured token that it was opened with, so that it ends with that.
    pub token: Option<String>,
    /// Set if it is good for this job's Spark UI, and for nothing else.
    pub job_id: Option<Uuid>,
    pub expire_time: Timestamp,
}

impl Session {
    pub fn of(caller: &Caller, job_id: Option<Uuid>, now: Timestamp) -> Self {
        let is_account = caller.name.starts_with("sa:");
        let latest = now + if is_account { ACCOUNT_SESSION_LIFETIME } else { SESSION_LIFETIME };
        Self {
            caller: caller.name.clone(),
            groups: caller.groups.clone(),
            token: caller.token.as_ref().map(ToString::to_string),
            job_id,
            expire_time: caller.expire_time.map_or(latest, |time| time.min(latest)),
        }
    }

    pub fn into_caller(self, grants: &[Grant]) -> Caller {
        let mut caller = Caller::in_groups(self.caller, self.groups, grants);
        caller.token = self.token.as_deref().and_then(TokenDigest::parse);
        caller.expire_time = Some(self.expire_time);
        caller
    }
}

/// 256 random bits, in characters that a URL and a cookie take as they are.
pub fn new_secret() -> String {
    let random = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new());
    BASE64.encode(random.expect("the system gives random bytes").expose())
}
