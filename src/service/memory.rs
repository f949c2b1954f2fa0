//! One budget for all the memory that callers can make this replica hold: their requests,
//! what is read for them, and the answers that they have not taken yet.
//!
//! The gate opens an [`Account`] for each call, and whatever runs within the call draws on that.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    Error, Result, Service,
    quota::{Bounds, Quota, Share},
};
use crate::model::{Caller, Role, limits};

/// What a call is taken to cost before its message has come.
const CALL_BYTES: usize = 8 << 10;
/// More than any ordinary submission comes to.
const LARGE_CALL_BYTES: usize = 2 << 20;
/// A request of this size can have so many fields that merely to weigh it takes a millisecond.
const LARGE_REQUEST_BYTES: usize = 64 << 10;
/// The largest request that only reads is a filter with all its labels.
const VIEWER_REQUEST_BYTES: usize = 256 << 10;

tokio::task_local! {
    static ACCOUNT: Account;
}

pub(super) fn budget() -> Quota {
    let bounds = Bounds {
        total: limits::CALLS_MEMORY_BYTES,
        per_caller: limits::CALLER_MEMORY_BYTES,
        small: 8 << 20,
        kept_for_small: 32 << 20,
    };
    Quota::new("memory", bounds)
}

/// What one call holds. All is given back once the last clone has been dropped.
#[derive(Clone)]
pub struct Account(Arc<Mutex<Share>>);

impl Service {
    pub fn open_account(&self, caller: &Caller) -> Result<Account> {
        Ok(Account(Arc::new(Mutex::new(self.memory.take(&caller.name, CALL_BYTES)?))))
    }

    /// Refuses a request that has come to `bytes`, if no call that `caller` may make is as large.
    pub fn check_request_size(caller: &Caller, bytes: usize) -> Result<()> {
        if bytes <= VIEWER_REQUEST_BYTES || caller.is_somewhere(Role::Submitter) {
            return Ok(());
        }
        let name = &caller.name;
        Err(Error::Forbidden(format!(
            "a request of this size takes the role submitter, which {name} does not have"
        )))
    }
}

impl Account {
    pub async fn scope<T>(self, work: impl Future<Output = T>) -> T {
        ACCOUNT.scope(self, work).await
    }

    pub fn is_large(&self) -> bool {
        self.0.lock().amount() >= LARGE_CALL_BYTES
    }

    /// What a request of `bytes` is charged before it is decoded. A large one makes its call large at once.
    pub fn cost_of_request(bytes: usize) -> usize {
        if bytes < LARGE_REQUEST_BYTES { bytes } else { bytes.max(LARGE_CALL_BYTES) }
    }

    /// Holds `bytes` more until the call has been answered.
    pub fn charge(&self, bytes: usize) -> Result<()> {
        self.0.lock().grow(bytes)
    }

    /// Holds `bytes` until the share is dropped.
    pub fn reserve(&self, bytes: usize) -> Result<Share> {
        self.0.lock().another(bytes)
    }

    /// The request is done with, although its stream may go on for days.
    pub fn answered(&self) {
        self.0.lock().shrink_to(CALL_BYTES);
    }
}

/// The present call's account. Work that no caller has asked for has none, and is not counted.
pub(super) fn account() -> Option<Account> {
    ACCOUNT.try_with(Account::clone).ok()
}

pub fn charge(bytes: usize) -> Result<()> {
    account().map_or(Ok(()), |account| account.charge(bytes))
}

/// Gives back all that was charged so far, in a call that is done with one part before it takes the next.
pub(super) fn release_request() {
    account().inspect(Account::answered);
}

pub(super) fn reserve(bytes: usize) -> Result<Option<Share>> {
    account().map(|account| account.reserve(bytes)).transpose()
}

/// Charges for what has been read as `bytes` of JSON, which is decoded and then encoded anew.
pub(super) fn charge_for_reading(bytes: usize) -> Result<()> {
    charge(3 * bytes)
}
