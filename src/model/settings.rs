//! The configuration that is in force.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use tokio::sync::watch;

use super::{Channel, FileSettings, Grant, OwnRule, Target};

#[derive(Debug)]
pub struct Settings {
    /// Where people reach the service, without a slash at the end.
    pub public_url: Option<String>,
    /// Where they reach the Spark UIs.
    pub ui_url: Option<String>,
    /// The URL of the object store for files and saved logs. Nothing: Postgres.
    pub storage: Option<String>,
    pub files: FileSettings,
    pub event_retention: Duration,
    pub audit_retention: Duration,
    /// The keys of the labels that usage is summed by.
    pub usage_labels: Vec<String>,
    pub clusters: BTreeMap<String, ClusterSettings>,
    pub targets: BTreeMap<String, Arc<Target>>,
    pub diagnosis_rules: Vec<OwnRule>,
    pub channels: BTreeMap<String, Channel>,
    /// Without it, everyone is an admin.
    pub auth: Option<AuthSettings>,
}

impl Settings {
    pub fn targets_on<'a>(&'a self, cluster: &'a str) -> impl Iterator<Item = &'a Arc<Target>> {
        self.targets.values().filter(move |target| target.clusters.contains_key(cluster))
    }

    /// Where a target's files and saved logs go. Nothing: Postgres.
    pub fn storage_of(&self, target: &str) -> Option<&str> {
        let own = self.targets.get(target).and_then(|target| target.storage.as_deref());
        own.or(self.storage.as_deref())
    }

    pub fn channel_names(&self) -> Vec<&str> {
        self.channels.keys().map(String::as_str).collect()
    }

    pub fn publishes_events(&self, cluster: &str) -> bool {
        self.clusters.get(cluster).is_some_and(|cluster| cluster.publish_events)
    }
}

/// Where the settings are read. A call, or a worker's pass, takes [`current`](Self::current) once
/// and keeps nothing of it, so each sees one whole configuration and none sees an outdated one.
#[derive(Clone)]
pub struct SettingsWatch(pub watch::Receiver<Arc<Settings>>);

impl SettingsWatch {
    pub fn current(&self) -> Arc<Settings> {
        self.0.borrow().clone()
    }

    /// Returns once the settings in force meet `condition`, which may be at once.
    pub async fn until(&self, condition: impl Fn(&Settings) -> bool) {
        if self.0.clone().wait_for(|settings| condition(settings)).await.is_err() {
            // Nothing can change them any more.
            std::future::pending().await
        }
    }

    /// Returns once other settings than `known` are in force.
    pub async fn replaced(&self, known: &Settings) {
        self.until(|settings| !std::ptr::eq(settings, known)).await;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ClusterSettings {
    /// The most resources in one namespace that the operator has not picked up; zero for no cap.
    pub max_backlog: usize,
    pub publish_events: bool,
}

#[derive(Debug, Default)]
pub struct AuthSettings {
    /// Each with its caller's name.
    pub tokens: HashMap<TokenDigest, String>,
    /// Each cluster whose accounts may call, with the audience of their tokens.
    pub service_accounts: Vec<(String, String)>,
    pub issuers: Vec<Issuer>,
    pub grants: Vec<Grant>,
}

impl AuthSettings {
    /// Whether `caller` is known by a token, an issuer or a cluster that is no longer configured. A grant
    /// with a pattern outlives those.
    pub fn has_dropped(&self, caller: &str) -> bool {
        match caller.split_once(':') {
            Some(("token", holder)) => !self.tokens.values().any(|known| known == holder),
            Some(("oidc", rest)) => {
                !self.issuers.iter().any(|issuer| rest.split(':').next() == Some(&issuer.name))
            }
            Some(("sa", rest)) => {
                let mut clusters =
                    self.service_accounts.iter().map(|(cluster, _)| cluster.as_str());
                !clusters.any(|cluster| rest.split(':').next() == Some(cluster))
            }
            _ => false,
        }
    }
}

/// An OpenID provider whose users may call.
#[derive(Debug)]
pub struct Issuer {
    pub name: String,
    /// Exactly as its tokens have it.
    pub url: String,
    /// Whom a token must be meant for, to be taken by the API.
    pub audience: String,
    /// Without one, the console does not offer to sign in there.
    pub client_id: Option<String>,
    pub client_secret_file: Option<PathBuf>,
    /// Asked for besides `openid`.
    pub scopes: Vec<String>,
    pub groups_claim: String,
}

/// Tokens are random and long, so a plain hash protects them, and comparing hashes leaks nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TokenDigest(Vec<u8>);

impl TokenDigest {
    pub fn of(token: &str) -> Self {
        Self(ring::digest::digest(&ring::digest::SHA256, token.as_bytes()).as_ref().to_vec())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn parse(text: &str) -> Option<Self> {
        let bytes = hex::decode(text.strip_prefix("sha256:")?).ok()?;
        (bytes.len() == ring::digest::SHA256_OUTPUT_LEN).then_some(Self(bytes))
    }
}

impl fmt::Display for TokenDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", hex::encode(&self.0))
    }
}
