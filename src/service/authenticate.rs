//! Establishes who is calling: by a static token, an OpenID provider's, a ServiceAccount's, a certificate
//! or a session.

use std::{sync::Arc, time::Duration};

use moka::future::Cache;
use tokio::sync::Semaphore;

use super::{Error, Result, Service};
use crate::{
    model::{AuthSettings, Caller, Role, TokenDigest},
    oidc,
};

/// How long a revoked ServiceAccount token may still be taken.
const REVIEW_LIFETIME: Duration = Duration::from_secs(30);
const CACHED_REVIEWS: u64 = 10_000;
/// Anyone can present a token, so anyone could otherwise flood the cluster with reviews.
const CONCURRENT_REVIEWS: usize = 16;

/// What a caller has presented.
pub enum Credential<'a> {
    Token(&'a str),
    /// The common name of a certificate that the handshake has verified.
    Certificate(String),
    /// The secret that the console has given to a browser.
    Session(&'a str),
    /// An `authorization` header of another form.
    Unreadable,
    None,
}

/// What clusters have said of ServiceAccounts' tokens.
pub(super) struct TokenReviews {
    /// The caller's name, or nothing for a token that was refused.
    holders: Cache<TokenDigest, Option<String>>,
    turns: Semaphore,
}

impl Default for TokenReviews {
    fn default() -> Self {
        let cache = Cache::builder().max_capacity(CACHED_REVIEWS).time_to_live(REVIEW_LIFETIME);
        Self { holders: cache.build(), turns: Semaphore::new(CONCURRENT_REVIEWS) }
    }
}

impl Service {
    pub async fn authenticate(&self, credential: Credential<'_>) -> Result<Caller> {
        let settings = self.settings.current();
        let Some(auth) = &settings.auth else { return Ok(Caller::anonymous()) };
        let refuse = |advice: &str| Err(Error::Unauthenticated(advice.to_owned()));
        let caller = match credential {
            Credential::Token(token) => self.holder_of(token, auth).await?,
            Credential::Certificate(name) => Caller::new(format!("cert:{name}"), &auth.grants),
            Credential::Session(secret) => Box::pin(self.caller_in_session(secret, None)).await?,
            Credential::Unreadable => {
                return refuse("the authorization header must be `Bearer TOKEN`");
            }
            Credential::None => {
                return refuse(
                    "send `authorization: Bearer TOKEN`, or a client certificate with a common name",
                );
            }
        };
        require_grant(caller)
    }

    /// The rights that someone has now who is not calling, such as the creator of a schedule.
    pub(super) fn absent_caller(&self, name: &str, groups: &[String]) -> Result<Caller> {
        let settings = self.settings.current();
        let Some(auth) = &settings.auth else { return Ok(Caller::anonymous()) };
        if auth.has_dropped(name) {
            return Err(Error::Forbidden(format!(
                "{name} has no token any more; put the schedule as someone else"
            )));
        }
        Ok(Caller::in_groups(name.to_owned(), groups.to_vec(), &auth.grants))
    }

    async fn holder_of(&self, token: &str, auth: &AuthSettings) -> Result<Caller> {
        let digest = TokenDigest::of(token);
        if let Some(holder) = auth.tokens.get(&digest) {
            let mut caller = Caller::new(format!("token:{holder}"), &auth.grants);
            caller.token = Some(digest);
            return Ok(caller);
        }
        let claims = oidc::unverified_claims(token);
        let mut caller = match auth.issuers.iter().find(|issuer| claims["iss"] == issuer.url) {
            Some(issuer) => {
                let holder = Box::pin(self.providers.holder_of(issuer, token)).await?;
                Caller::in_groups(holder.name, holder.groups, &auth.grants)
            }
            None => {
                let advice = "the token is unknown, has expired, or is for another audience";
                let name = self.account_of(token, auth).await?;
                Caller::new(name.ok_or(Error::Unauthenticated(advice.to_owned()))?, &auth.grants)
            }
        };
        // Either way, the claims have been verified by now.
        caller.expire_time = oidc::expire_time(&claims);
        Ok(caller)
    }

    async fn account_of(&self, token: &str, auth: &AuthSettings) -> Result<Option<String>> {
        // Only a JWT is shown to a cluster: a mistyped static token is nobody else's business.
        if token.split('.').count() != 3 {
            return Ok(None);
        }
        // Boxed, so that the calls which need no review stay small.
        let review = Box::pin(
            self.token_reviews
                .holders
                .try_get_with(TokenDigest::of(token), self.review(token, auth)),
        );
        review.await.map_err(Arc::unwrap_or_clone)
    }

    async fn review(&self, token: &str, auth: &AuthSettings) -> Result<Option<String>> {
        let turn = tokio::time::timeout(Duration::from_secs(1), self.token_reviews.turns.acquire());
        let _turn = turn.await.map_err(|_| Error::busy("too many tokens wait to be reviewed"))?;
        let mut outcome = Ok(None);
        for (name, audience) in &auth.service_accounts {
            // Another cluster's accounts are not those that the grants name.
            let cluster = self.clusters.get(name).filter(|cluster| !cluster.is_replaced());
            let Some(cluster) = cluster else { continue };
            match cluster.review_token(token, audience).await {
                Ok(Some((namespace, account))) => {
                    return Ok(Some(format!("sa:{name}:{namespace}:{account}")));
                }
                Ok(None) => {}
                Err(error) => {
                    tracing::warn!(cluster = name, %error, "a token could not be reviewed");
                    let message = format!("cluster {name} cannot review the token now");
                    outcome = Err(Error::unavailable(message, error));
                }
            }
        }
        outcome
    }
}

pub(super) fn require_grant(caller: Caller) -> Result<Caller> {
    if caller.is_somewhere(Role::Viewer) {
        return Ok(caller);
    }
    Err(Error::Forbidden(format!("{} has no grant; ask an admin for one", caller.name)))
}
