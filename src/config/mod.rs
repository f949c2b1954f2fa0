//! From flags and the configuration file to the model's types.

mod auth;
mod dataproc;
mod diagnosis;
mod entry;
mod files;
mod notifications;
mod summary;
mod target;
mod usage;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow};
use serde_json::{Value, json};

use crate::{
    api::TlsFiles,
    cluster::Credentials,
    model::{ClusterSettings, Fault, Faults, Findings, Schema, Settings, text},
    operator::Tree,
    render::Document,
};
use entry::Entry;

const DEFAULT_CLUSTER: &str = "default";

/// What the command line says of the configuration.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub file: Option<PathBuf>,
    pub kubeconfig: Option<PathBuf>,
    pub namespaces: Vec<String>,
}

#[derive(Debug)]
pub struct Config {
    pub settings: Settings,
    /// For each cluster.
    pub credentials: BTreeMap<String, Credentials>,
    pub tls: Option<TlsFiles>,
    pub warnings: Vec<String>,
    /// As it was read, to tell what a reload has changed.
    pub document: Value,
}

impl Config {
    pub async fn load(flags: &Flags) -> anyhow::Result<Self> {
        let credentials = Credentials { kubeconfig: flags.kubeconfig.clone(), context: None };
        Self::resolve(flags, credentials.default_namespace()).await
    }

    /// Reads a file alone. It may be meant for another machine, so no kubeconfig is looked for.
    pub async fn check(file: PathBuf) -> anyhow::Result<Self> {
        let flags = Flags { file: Some(file), ..Flags::default() };
        Self::resolve(&flags, async { Ok("default".to_owned()) }).await
    }

    async fn resolve(
        flags: &Flags,
        default_namespace: impl Future<Output = Result<String, String>>,
    ) -> anyhow::Result<Self> {
        let name = flags.file.as_deref().map_or("--namespace".into(), Path::to_string_lossy);
        let text = match &flags.file {
            Some(path) => {
                let bytes =
                    tokio::fs::read(path).await.with_context(|| format!("cannot read {name}"))?;
                text::decode(&bytes).map_err(|problem| anyhow!("{name}: {problem}"))?
            }
            None => String::new(),
        };
        let schema = Schema::from_outline(include_str!("outline.yaml"));
        let mut document = Document::read(&text, &schema).map_err(|faults| faults.within(&name))?;

        let mut namespaces = flags.namespaces.clone();
        let has_targets = document.value["targets"].entries().next().is_some();
        if namespaces.is_empty() && !has_targets {
            namespaces.push(default_namespace.await.map_err(anyhow::Error::msg)?);
        }
        for (index, namespace) in namespaces.iter().enumerate() {
            let target = json!({"namespace": namespace, "default": index == 0 && !has_targets});
            document.value.fill(&["targets", namespace], target);
        }
        Ok(Self::read(&document, flags).map_err(|faults| faults.within(&name))?)
    }

    fn read(document: &Document, flags: &Flags) -> Result<Self, Faults> {
        let findings = &mut Findings::default();
        let root = Entry::root(&document.value);
        let folder = flags.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let file = |entry: Entry| entry.text().map(|path| folder.join(path));

        let mut entries = Vec::from_iter(root.get("clusters").entries());
        entries.iter().for_each(|(name, entry)| entry.check_name(name, findings));
        if entries.is_empty() {
            entries.push((DEFAULT_CLUSTER.to_owned(), Entry::root(&Value::Null)));
        }
        let (mut clusters, mut credentials) = (BTreeMap::new(), BTreeMap::new());
        for (name, entry) in entries {
            let kubeconfig = file(entry.get("kubeconfig")).or(flags.kubeconfig.clone());
            let context = entry.get("context").text();
            credentials.insert(name.clone(), Credentials { kubeconfig, context });
            let max_backlog = entry.get("max_backlog").value.as_u64().unwrap_or(100) as usize;
            let publish_events = entry.get("publish_events").value != false;
            clusters.insert(name, ClusterSettings { max_backlog, publish_events });
        }

        let cluster_names = Vec::from_iter(clusters.keys().map(String::as_str));
        let diagnosis_rules = diagnosis::rules(&root.get("diagnosis"), findings);
        let mut targets = target::read_all(&root.get("targets"), &cluster_names, findings);
        for (name, target) in &mut targets {
            target.retry = diagnosis::retry(
                &root.get("targets").get(name).get("retry"),
                &diagnosis_rules,
                findings,
            );
        }
        let target_names = Vec::from_iter(targets.keys().map(String::as_str));
        let tls = root.get("tls");
        let tls = file(tls.get("cert")).zip(file(tls.get("key"))).map(|(cert, key)| TlsFiles {
            cert,
            key,
            client_ca: file(tls.get("client_ca")),
        });
        let auth = auth::read(&root.get("auth"), folder, &cluster_names, &target_names, findings);
        let channels =
            notifications::read(&root.get("notifications"), folder, &target_names, findings);
        let targets = targets.into_iter().map(|(name, mut target)| {
            target::settle_policy(&mut target, auth.is_some());
            (name, Arc::new(target))
        });
        let targets = targets.collect();
        let event_retention =
            root.get("event_retention").duration(findings).unwrap_or(Duration::from_hours(7 * 24));
        let audit_retention = root
            .get("audit_retention")
            .duration(findings)
            .unwrap_or(Duration::from_hours(400 * 24));
        let usage_labels = usage::labels(&root.get("usage_labels"), findings);
        let public_url = files::url(&root.get("public_url"), findings);
        let ui_url = files::ui_url(&root.get("ui_url"), public_url.as_deref(), findings);
        let storage = files::storage(&root.get("storage"), findings);
        let files = files::read(&root.get("files"), public_url.as_ref(), findings);
        let config = Self {
            settings: Settings {
                public_url,
                ui_url,
                storage,
                files,
                event_retention,
                audit_retention,
                usage_labels,
                clusters,
                targets,
                diagnosis_rules,
                channels,
                auth,
            },
            credentials,
            tls,
            document: document.value.clone(),
            warnings: document
                .locate(findings.warnings.clone())
                .0
                .iter()
                .map(Fault::description)
                .collect(),
        };
        document.locate(findings.errors.clone()).or(config)
    }
}
