//! Keeps this replica's view of a cluster fresh: whether it answers, its kinds, and their schemas.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::Value;

use super::{Complaints, Result, rest};
use crate::{
    cluster::{self, Cluster},
    model::{Kind, Schema},
    operator::{self, DIALECTS},
    store::{Signal, Store},
};

const CORE_API: &str = "api/v1";

pub async fn run(store: Store, cluster: Arc<Cluster>) {
    let mut complaints = Complaints::of(format!("survey of {}", cluster.name));
    // What the last survey stored lets checks work while the cluster is away.
    if let Some(schemas) = complaints.note(store.schemas(&cluster.name).await) {
        cluster.view.send_modify(|view| view.schemas = schemas);
    }
    let mut survey = Survey { store, cluster: &cluster, versions: BTreeMap::new() };
    let mut view = cluster.view.subscribe();
    loop {
        let is_settled = complaints.note(survey.pass().await).unwrap_or(false);
        view.mark_unchanged();
        rest(&mut view, Duration::from_secs(if is_settled { 3 } else { 1 })).await;
    }
}

struct Survey<'a> {
    store: Store,
    cluster: &'a Cluster,
    /// The versions of the OpenAPI documents that each kind's schema was made from.
    versions: BTreeMap<Kind, [Value; 2]>,
}

impl Survey<'_> {
    /// Tells whether every kind that is served has its schema.
    async fn pass(&mut self) -> Result<bool> {
        let kinds = self.kinds().await;
        let refreshed = match &kinds {
            Ok(kinds) => self.refresh_schemas(kinds).await,
            Err(error) => Err(error.clone().into()),
        };
        let has_changed = self.cluster.view.send_if_modified(|view| {
            let before = (view.health.take(), view.kinds.clone());
            view.health =
                Some(kinds.map(|kinds| view.kinds = kinds).map_err(|error| error.to_string()));
            before != (view.health.clone(), view.kinds.clone())
        });
        if has_changed {
            self.store.signals().raise(Signal::Room);
        }
        refreshed
    }

    async fn kinds(&self) -> cluster::Result<Vec<Kind>> {
        let known = DIALECTS.map(|dialect| dialect.kind());
        let mut served = Vec::new();
        for group in known.chunk_by(|a, b| a.api_version() == b.api_version()) {
            let names = self.cluster.kinds_at(group[0].api_version()).await?;
            served.extend(
                group.iter().filter(|kind| names.iter().any(|name| name == kind.name())).cloned(),
            );
        }
        Ok(served)
    }

    async fn refresh_schemas(&mut self, kinds: &[Kind]) -> Result<bool> {
        let index = self.cluster.openapi_index().await?;
        let mut pod_template = None::<Schema>;
        for kind in kinds {
            let path = format!("apis/{}", kind.api_version());
            let versions = [index[&path].clone(), index[CORE_API].clone()];
            if versions[0].is_null() || self.versions.get(kind) == Some(&versions) {
                continue;
            }
            let Some(mut schema) = self.cluster.openapi(&path).await?.schema_of(kind) else {
                continue;
            };
            if pod_template.is_none() {
                pod_template = Some(self.cluster.openapi(CORE_API).await?.pod_template());
            }
            for place in operator::of(kind).pod_templates() {
                pod_template.iter().for_each(|pod| schema.graft(&place, pod));
            }
            let schema = Arc::new(schema);
            self.cluster
                .view
                .send_modify(|view| _ = view.schemas.insert(kind.clone(), schema.clone()));
            self.store.save_schema(&self.cluster.name, kind, &schema).await?;
            self.versions.insert(kind.clone(), versions);
        }
        Ok(kinds.iter().all(|kind| self.versions.contains_key(kind)))
    }
}
