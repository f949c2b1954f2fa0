//! Signing in and out. Sessions are in the database, so every replica knows each one.

use url::Url;
use uuid::Uuid;

use super::{Credential, Error, Result, Service, SignIn, authenticate::require_grant};
use crate::model::{self, AuthSettings, Caller, Issuer, Session, Settings, TokenDigest, text};

impl Service {
    /// Gives the secret of a new session.
    pub async fn sign_in_with_token(&self, token: &str) -> Result<String> {
        self.open_session(&self.authenticate(Credential::Token(token)).await?, None).await
    }

    /// Gives what the browser must keep, and where it must go.
    pub async fn begin_sign_in(&self, issuer: &str, redirect_uri: String) -> Result<(SignIn, Url)> {
        let settings = self.settings.current();
        let (_, issuer, client_id) = find_issuer(&settings, issuer)?;
        let sign_in = SignIn::new(issuer, redirect_uri);
        let url = self.providers.sign_in_url(issuer, client_id, &sign_in).await?;
        Ok((sign_in, url))
    }

    /// Gives the secret of a new session.
    pub async fn finish_sign_in(&self, sign_in: &SignIn, code: &str) -> Result<String> {
        let settings = self.settings.current();
        let (auth, issuer, client_id) = find_issuer(&settings, &sign_in.issuer)?;
        let holder = self.providers.redeem(issuer, client_id, sign_in, code).await?;
        let caller = require_grant(Caller::in_groups(holder.name, holder.groups, &auth.grants))?;
        self.open_session(&caller, None).await
    }

    pub async fn sign_out(&self, secret: &str) -> Result<()> {
        Ok(self.store.delete_session(&TokenDigest::of(secret)).await?)
    }

    /// With a job, the session is good for its Spark UI alone.
    pub(super) async fn open_session(&self, caller: &Caller, job: Option<Uuid>) -> Result<String> {
        let (secret, session) = (model::new_secret(), Session::of(caller, job, model::now()));
        self.store.insert_session(&TokenDigest::of(&secret), &session).await?;
        Ok(secret)
    }

    /// `job` is the one whose Spark UI is asked for, or nothing for the console.
    pub async fn caller_in_session(&self, secret: &str, job: Option<Uuid>) -> Result<Caller> {
        let session = self.store.session(&TokenDigest::of(secret)).await?;
        let session =
            session.filter(|session| session.job_id == job).ok_or_else(session_has_ended)?;
        let settings = self.settings.current();
        let Some(auth) = &settings.auth else { return Ok(Caller::anonymous()) };
        let caller = session.into_caller(&auth.grants);
        if caller.is_revoked_by(&settings) { Err(session_has_ended()) } else { Ok(caller) }
    }
}

pub(super) fn session_has_ended() -> Error {
    Error::Unauthenticated("the session has ended; sign in again".to_owned())
}

/// Gives it with the id that the console has there.
fn find_issuer<'a>(
    settings: &'a Settings,
    name: &str,
) -> Result<(&'a AuthSettings, &'a Issuer, &'a str)> {
    let found = settings.auth.as_ref().and_then(|auth| {
        let issuer = auth.issuers.iter().find(|issuer| issuer.name == name)?;
        Some((auth, issuer, issuer.client_id.as_deref()?))
    });
    found.ok_or_else(|| {
        Error::NotFound(format!("there is no issuer {} to sign in with", text::quote(name)))
    })
}
