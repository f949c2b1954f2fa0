//! The Spark UI of a running job, for those who may read its log.

use std::sync::Arc;

use uuid::Uuid;

pub use crate::cluster::{WebPage as UiPage, WebRequest as UiRequest};

use super::{
    Error, Result, Service,
    access::{In, require},
    audit, memory,
    sessions::session_has_ended,
};
use crate::{
    cluster::{Cluster, Pod},
    model::{self, AuditEntry, Caller, Job, JobRef, Role, TokenDigest, secrets::Mask},
    operator::SparkPod,
};

impl Service {
    /// Gives a pass, which [`enter_spark_ui`](Self::enter_spark_ui) takes once, within a minute.
    pub async fn open_spark_ui(&self, caller: &Caller, job: &JobRef) -> Result<String> {
        let job = self.job_for(caller, Role::Submitter, job).await?;
        self.running_driver(&job).await?;
        self.open_session(caller, Some(job.id)).await
    }

    /// A pass has travelled in a URL, so it is exchanged for a secret that has not.
    pub async fn enter_spark_ui(&self, pass: &str) -> Result<(Uuid, String)> {
        let secret = model::new_secret();
        let job =
            self.store.renew_ui_secret(&TokenDigest::of(pass), &TokenDigest::of(&secret)).await?;
        Ok((job.ok_or_else(session_has_ended)?, secret))
    }

    pub async fn spark_ui_page(
        &self,
        caller: &Caller,
        job: Uuid,
        request: UiRequest,
    ) -> Result<UiPage> {
        let job = self.job_for(caller, Role::Submitter, &JobRef::Id(job)).await?;
        if !request.stays_inside() {
            return Err(Error::invalid("path", "leads out of the Spark UI"));
        }
        let (cluster, driver) = self.running_driver(&job).await?;
        if request.path.split(['/', ';']).any(|part| part == "kill") {
            // The right to cancel.
            require(caller, Role::Submitter, In::Target(&job.submission.target))?;
            let entry = AuditEntry::of_job(&caller.name, "KillInSparkUi", &job);
            self.store.audit(&entry).await?;
            audit::log(&entry);
        } else if request.form.is_some() {
            return Err(Error::Forbidden(
                "the Spark UI takes a POST only to kill something".to_owned(),
            ));
        }

        let (namespace, driver) = (&job.attempt.resource.namespace, SparkPod(&driver));
        let charge = |bytes| memory::charge_for_reading(bytes).map_err(|error| error.to_string());
        let page = cluster.web_page(namespace, driver.name(), driver.ui_port(), &request, charge);
        let mut page = page.await.map_err(|error| Error::Unavailable {
            message: format!(
                "the driver's Spark UI cannot be read; it may still be starting ({error})"
            ),
            source: None,
        })?;
        // Spark's own scripts and styles know nothing of the job, and masking could break them.
        if !request.path.starts_with("static/")
            && let Some(mask) = self.masks.of_job(caller, &job).await?
        {
            page.body = masked(&page, &mask)?.into_bytes();
        }
        Ok(page)
    }

    /// Only a pod with the job's label is found, whatever name an operator has reported.
    async fn running_driver(&self, job: &Job) -> Result<(Arc<Cluster>, Pod)> {
        let resource = &job.attempt.resource;
        let not_running = || {
            Error::Precondition(format!("job {} has no running driver, and so no Spark UI", job.id))
        };
        let cluster = resource.cluster.as_ref().and_then(|name| self.clusters.get(name));
        let cluster = cluster.filter(|_| !job.has_ended()).ok_or_else(not_running)?;
        let pods = cluster.drivers_of(&resource.namespace, job.id).await;
        let pods = pods.map_err(|error| Error::unavailable(error.to_string(), error))?;
        let is_running = |pod: &Pod| SparkPod(pod).has_log() && !SparkPod(pod).has_ended();
        Ok((cluster, pods.into_iter().find(is_running).ok_or_else(not_running)?))
    }
}

fn masked(page: &UiPage, mask: &Mask) -> Result<String> {
    // A table's script must still be able to parse it.
    if let Ok(mut json) = serde_json::from_slice(&page.body) {
        mask.hide_in_strings(&mut json);
        return Ok(json.to_string());
    }
    let mut text = String::from_utf8(page.body.clone()).map_err(|_| {
        let why = "this file is no text, so its secrets cannot be masked; ask the job's creator";
        Error::Forbidden(why.to_owned())
    })?;
    mask.hide_in(&mut text);
    Ok(text)
}
