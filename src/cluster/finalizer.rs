//! Removes our finalizer, and no other.

use http::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Cluster, Object, Result, resources};
use crate::model::{Collection, FINALIZER};

impl Cluster {
    /// Once this has returned, the resource with this UID has the finalizer no more, or is gone.
    pub async fn remove_finalizer(
        &self,
        collection: &Collection,
        name: &str,
        uid: &str,
    ) -> Result<()> {
        // It is created in the first place, and others append theirs.
        let mut index = 0;
        loop {
            let has_uid = json!({"op": "test", "path": "/metadata/uid", "value": uid});
            let error = match self.remove_finalizer_at(collection, name, index, has_uid).await {
                Err(error) if error.code() == Some(422) => error,
                Err(error) if error.is_absent() => return Ok(()),
                result => return result,
            };
            let found = self.get(collection, name).await?.filter(|found| found.metadata.uid == uid);
            let finalizers = found.map(|found| found.metadata.finalizers).unwrap_or_default();
            match finalizers.iter().position(|finalizer| finalizer == FINALIZER) {
                None => return Ok(()),
                Some(actual) if actual == index => return Err(error),
                Some(actual) => index = actual,
            }
        }
    }

    /// Fails if the resource has been written since it was `seen`.
    pub async fn remove_finalizer_unless_changed(
        &self,
        collection: &Collection,
        seen: &Object,
    ) -> Result<()> {
        let index = seen.metadata.finalizers.iter().position(|finalizer| finalizer == FINALIZER);
        let Some(index) = index else { return Ok(()) };
        let version = seen.metadata.version.to_string();
        let is_unchanged =
            json!({"op": "test", "path": "/metadata/resourceVersion", "value": version});
        self.remove_finalizer_at(collection, &seen.metadata.name, index, is_unchanged).await
    }

    /// A merge would replace the whole list, and so could undo an operator's change of it.
    async fn remove_finalizer_at(
        &self,
        collection: &Collection,
        name: &str,
        index: usize,
        precondition: Value,
    ) -> Result<()> {
        let path = format!("/metadata/finalizers/{index}");
        let patch = json!([
            precondition,
            {"op": "test", "path": path, "value": FINALIZER},
            {"op": "remove", "path": path},
        ]);
        let url = resources::url(&collection.kind, &collection.namespace).join(name);
        let request = url.request(Method::PATCH, "application/json-patch+json", patch.to_string());
        self.connection.call::<IgnoredAny>(request).await.map(drop)
    }
}
