//! Why a statement failed, sorted by what the caller should do about it.

use std::sync::Arc;

use uuid::Uuid;

pub type Result<T> = std::result::Result<T, Error>;

/// Shared, since one failed commit is the answer to every call in it.
type Source = Arc<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A write may or may not have been committed.
    #[error("the database is unavailable")]
    Unavailable(#[source] Source),
    /// Its URL, the login or the database itself is wrong, which waiting will not mend.
    #[error("the database cannot be used")]
    Unusable(#[source] Source),
    #[error("the database is read-only")]
    ReadOnly,
    /// Postgres has given the statement up, so nothing was written.
    #[error("the database is held up")]
    TimedOut(#[source] Source),
    /// Nothing was written, since these jobs cannot be. They have been set aside.
    #[error("the job cannot be written just now; `firesteel status` says why")]
    SetAside(Vec<Uuid>),
    /// What was to be stored is at fault, and not the statement.
    #[error("the database refused a value")]
    Rejected(#[source] Source),
    #[error(
        "the database has been migrated to a later release, which this replica may not write to"
    )]
    Outdated,
    #[error("more jobs wait to be stored than the database can take")]
    Overloaded,
    /// Another write came first. Read again, and retry.
    #[error("another write came first")]
    Conflict,
    #[error("another replica has taken the lease")]
    Fenced,
    #[error("the storage for files and logs has failed")]
    Storage(#[source] Source),
    /// A fault of this program, or of what is stored. Trying again is unlikely to help.
    #[error("the database refused a statement")]
    Internal(#[source] Source),
}

impl Error {
    pub(super) fn unavailable(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Unavailable(source.into().into())
    }

    pub(super) fn late() -> Self {
        Self::unavailable("it did not answer in time")
    }

    pub(super) fn unusable(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Unusable(source.into().into())
    }

    pub(super) fn storage(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Storage(source.into().into())
    }

    pub(super) fn internal(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Internal(source.into().into())
    }
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        Self::storage(error)
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let refusal = match error {
            sqlx::Error::Database(refusal) => refusal,
            // This is how TLS reports a certificate that it does not trust.
            sqlx::Error::Io(cause) if cause.kind() == std::io::ErrorKind::InvalidData => {
                return Self::unusable(cause);
            }
            sqlx::Error::Io(cause) => return Self::unavailable(cause),
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Encode(_) => {
                return Self::internal(error);
            }
            sqlx::Error::Configuration(_) | sqlx::Error::Tls(_) => return Self::unusable(error),
            _ => return Self::unavailable(error),
        };
        let code = refusal.code().unwrap_or_default().into_owned();
        match (code.as_str(), code.get(..2)) {
            ("23505", _) | (_, Some("40")) => Self::Conflict,
            ("25006", _) => Self::ReadOnly,
            ("55P03" | "57014", _) => Self::TimedOut(refusal.into_error().into()),
            // A login, or a database that is not there.
            (_, Some("28" | "3D")) => Self::unusable(refusal.into_error()),
            // Connections, resources and shutdowns.
            (_, Some("08" | "53" | "55" | "57" | "58")) => Self::unavailable(refusal.into_error()),
            // A value, a constraint, a limit, or a trigger's own refusal.
            (_, Some("22" | "23" | "54" | "P0")) => Self::Rejected(refusal.into_error().into()),
            _ => Self::internal(refusal.into_error()),
        }
    }
}
