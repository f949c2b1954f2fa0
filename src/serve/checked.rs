//! Reads the configuration with every file that it names, so that it is taken whole or not at all.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Result, anyhow, bail};
use futures::future::BoxFuture;
use serde_json::Value;

use crate::{
    api::Tls,
    cluster::Credentials,
    config::{Config, Flags},
    model::Settings,
    oidc, webhook,
};

/// Changes a configuration each time that it has been read.
pub type Adaptation = Arc<dyn Fn(Config) -> BoxFuture<'static, Result<Config>> + Send + Sync>;

/// Where the configuration comes from, and what the command line demands of it.
#[derive(Clone)]
pub struct Source {
    pub flags: Flags,
    pub adaptation: Option<Adaptation>,
    pub allow_anonymous: bool,
    pub allow_plaintext: bool,
}

/// A configuration that can be put in force.
pub struct Checked {
    pub settings: Settings,
    pub credentials: BTreeMap<String, Credentials>,
    pub tls: Option<Tls>,
    pub document: Value,
    /// The files besides the configuration's own whose change calls for a reload.
    pub files: Vec<PathBuf>,
}

impl Source {
    /// It calls no cluster and no receiver.
    pub(super) async fn read(&self, listen: SocketAddr) -> Result<Checked> {
        let mut config = Config::load(&self.flags).await?;
        if let Some(adapt) = &self.adaptation {
            config = adapt(config).await?;
        }
        let Config { settings, credentials, tls, warnings, document } = config;
        self.check_exposure(listen, &settings, tls.is_some())?;

        let mut files =
            Vec::from_iter(credentials.values().filter_map(|each| each.kubeconfig.clone()));
        files.extend(
            tls.iter()
                .flat_map(|tls| [&tls.cert, &tls.key].into_iter().chain(&tls.client_ca))
                .cloned(),
        );
        let tls = tls.map(|files| Tls::load(files, settings.auth.is_none())).transpose()?;
        for (name, credentials) in &credentials {
            credentials
                .default_namespace()
                .await
                .map_err(|error| anyhow!("cluster {name}: {error}"))?;
        }
        for (name, channel) in &settings.channels {
            webhook::credentials(channel)
                .await
                .map_err(|problem| anyhow!("channel {name}: {problem}"))?;
        }
        for issuer in settings.auth.iter().flat_map(|auth| &auth.issuers) {
            oidc::client_secret(issuer)
                .await
                .map_err(|problem| anyhow!("issuer {}: {problem}", issuer.name))?;
        }
        warnings.iter().for_each(|warning| tracing::warn!("configuration: {warning}"));
        Ok(Checked { settings, credentials, tls, document, files })
    }

    fn check_exposure(&self, listen: SocketAddr, settings: &Settings, has_tls: bool) -> Result<()> {
        if settings.auth.is_none() && !listen.ip().is_loopback() && !self.allow_anonymous {
            bail!(
                "without `auth` in --config, anyone who reaches {listen} could run code in the cluster; \
                 configure it, listen on 127.0.0.1, or pass --allow-anonymous"
            );
        }
        if settings.auth.is_some()
            && !has_tls
            && !listen.ip().is_loopback()
            && !self.allow_plaintext
        {
            bail!(
                "without `tls` in --config, callers' tokens would reach {listen} in the clear; configure \
                 it, listen on 127.0.0.1, or pass --allow-plaintext if a mesh or a proxy encrypts"
            );
        }
        Ok(())
    }
}
