//! The pods of jobs, and their logs.

use std::pin::pin;

use futures::{AsyncBufReadExt, AsyncReadExt, Stream, StreamExt};
use jiff::Timestamp;
pub use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    runtime::watcher::{self, Event},
};
use tokio::time::timeout;
use uuid::Uuid;

use super::{
    Cluster, Error, Listing, Result,
    connection::{REQUEST_TIMEOUT, Url},
    lenient::Lenient,
};
use crate::model::{INSTALLATION_LABEL, JOB_LABEL, LogLine};

/// A longer line arrives in pieces.
const LINE_BYTES: u64 = 64 * 1024;

#[derive(Clone, Copy, Debug, Default)]
pub struct LogQuery {
    pub follow: bool,
    pub tail_lines: Option<usize>,
    /// Lines from up to a second earlier come too.
    pub since: Option<Timestamp>,
}

fn url(namespace: &str) -> Url {
    Url::in_namespace("/api/v1", namespace, "pods")
}

/// One version of a pod. That of one which is gone is its last.
pub struct PodVersion {
    pub pod: Pod,
    pub is_gone: bool,
}

/// What a watch of pods brings.
pub enum PodNews {
    Version(Box<PodVersion>),
    /// The UIDs of all pods that there are. Any other has gone, whether or not that has been told.
    Listing(Vec<String>),
}

/// One container's log.
#[derive(Clone, Debug)]
pub struct LogSource {
    pub namespace: String,
    pub pod: String,
    pub container: String,
}

impl LogSource {
    pub fn new(pod: &Pod, container: &str) -> Self {
        Self {
            namespace: pod.metadata.namespace.clone().unwrap_or_default(),
            pod: pod.metadata.name.clone().unwrap_or_default(),
            container: container.to_owned(),
        }
    }
}

impl Cluster {
    pub async fn pod(&self, namespace: &str, name: &str) -> Result<Option<Pod>> {
        Ok(self.connection.find(&url(namespace).join(name)).await?.map(|Lenient(pod)| pod))
    }

    pub async fn pods_of(&self, namespace: &str, job: Uuid) -> Result<Vec<Pod>> {
        self.pods_with(namespace, format!("{JOB_LABEL}={job}")).await
    }

    /// A SparkCluster's master stands in for a driver.
    pub async fn drivers_of(&self, namespace: &str, job: Uuid) -> Result<Vec<Pod>> {
        self.pods_with(namespace, format!("{JOB_LABEL}={job},spark-role in (driver,master)")).await
    }

    async fn pods_with(&self, namespace: &str, labels: String) -> Result<Vec<Pod>> {
        let url = url(namespace).with("labelSelector", labels);
        let listing: Listing<Lenient<Pod>> = self.connection.get(&url).await?;
        Ok(listing.items.into_iter().map(|Lenient(pod)| pod).collect())
    }

    pub async fn delete_pod(&self, namespace: &str, pod: &Pod) -> Result<()> {
        let (Some(name), Some(uid)) = (&pod.metadata.name, &pod.metadata.uid) else {
            return Ok(());
        };
        self.delete_url(&url(namespace).join(name), uid, None).await.map(drop)
    }

    /// Removes the pod's record at once. On a node that is only cut off, its containers run on.
    pub async fn force_delete_pod(&self, namespace: &str, pod: &Pod) -> Result<()> {
        let (Some(name), Some(uid)) = (&pod.metadata.name, &pod.metadata.uid) else {
            return Ok(());
        };
        self.delete_url(&url(namespace).join(name), uid, Some(0)).await.map(drop)
    }

    /// Every pod of an installation, and then every change of one. The stream ends at its first
    /// error, so that the next one starts with fresh credentials.
    pub fn watch_pods(
        &self,
        namespace: &str,
        installation: Uuid,
    ) -> impl Stream<Item = Result<PodNews>> {
        let selector = format!("{INSTALLATION_LABEL}={installation}");
        let config = watcher::Config::default().labels(&selector).timeout(30).page_size(250);
        async_stream::try_stream! {
            let pods = Api::<Lenient<Pod>>::namespaced(self.connection.client().await?, namespace);
            let (mut events, mut listing) = (pin!(watcher::watcher(pods, config)), Some(Vec::new()));
            let version = |pod, is_gone| PodNews::Version(Box::new(PodVersion { pod, is_gone }));
            loop {
                // The watcher gives up on a silent watch by itself, but not on a silent list.
                let next = match listing.is_some() {
                    true => timeout(REQUEST_TIMEOUT, events.next()).await.map_err(Error::no_answer)?,
                    false => events.next().await,
                };
                let Some(event) = next else { break };
                match event.map_err(Error::from) {
                    Ok(Event::Init) => listing = Some(Vec::new()),
                    Ok(Event::InitApply(Lenient(pod))) => {
                        listing.get_or_insert_default().extend(pod.metadata.uid.clone());
                        yield version(pod, false);
                    }
                    Ok(Event::InitDone) => yield PodNews::Listing(listing.take().unwrap_or_default()),
                    Ok(Event::Apply(Lenient(pod))) => yield version(pod, false),
                    Ok(Event::Delete(Lenient(pod))) => yield version(pod, true),
                    // The watcher lists again.
                    Err(error) if error.code() == Some(410) => {}
                    Err(error) => Err(error)?,
                }
            }
        }
    }

    /// A container's log. A line that a broken connection cuts off is not given.
    pub async fn log(
        &self,
        source: &LogSource,
        query: LogQuery,
    ) -> Result<impl Stream<Item = Result<LogLine>> + use<>> {
        let LogSource { namespace, pod, container } = source;
        let mut url = url(namespace).join(pod).join("log").with("container", container);
        url = url.with("timestamps", true).with("follow", query.follow);
        if let Some(lines) = query.tail_lines {
            url = url.with("tailLines", lines);
        }
        if let Some(since) = query.since {
            url = url.with("sinceTime", format!("{since:.0}"));
        }
        let mut body = Box::pin(self.connection.open(&url).await?);
        Ok(async_stream::try_stream! {
            let (mut bytes, mut time, mut begins_line) = (Vec::new(), Timestamp::UNIX_EPOCH, true);
            while (&mut body).take(LINE_BYTES).read_until(b'\n', &mut bytes).await.map_err(Error::no_answer)? > 0 {
                let line = String::from_utf8_lossy(&bytes);
                let mut text = line.trim_end_matches(['\n', '\r']);
                if let Some((Ok(stamp), rest)) = text.split_once(' ').map(|(stamp, rest)| (stamp.parse(), rest)) {
                    (time, text) = (stamp, rest);
                } else if begins_line && !line.ends_with('\n') && line.len() < LINE_BYTES as usize {
                    // Having answered 200, the kubelet can only write its own error in the body.
                    Err(Error::lost_log(text))?;
                }
                begins_line = line.ends_with('\n');
                yield LogLine { time, text: text.to_owned() };
                bytes.clear();
            }
        })
    }
}
