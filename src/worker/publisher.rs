//! Publishes transitions as Kubernetes Events. It reads the event table behind the mirror, so it
//! can neither slow nor fail it, and a new leader goes on where the last one stopped.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};

use super::{Error, Result, lease::Leadership, marks::Marker};
use crate::{
    cluster::KubernetesEvent,
    store::{Publication, Store},
};

const BATCH: usize = 200;
const CONCURRENT_REQUESTS: usize = 4;

pub async fn run(leadership: Leadership) -> Result<()> {
    let Leadership { context, cluster, .. } = &leadership;
    let mut position = None;
    loop {
        let is_wanted = context.settings.current().publishes_events(&cluster.name);
        if !is_wanted || !pass(&leadership, &mut position).await? {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }
}

/// Tells whether more is waiting.
async fn pass(leadership: &Leadership, position: &mut Option<i64>) -> Result<bool> {
    let store = &leadership.context.store;
    let after = match *position {
        Some(position) => position,
        None => store.published_through(&leadership.cluster.name).await?,
    };
    let head = store.feed_head().await?;
    if head <= after {
        return Ok(false);
    }
    let mut transitions =
        store.publications(&leadership.cluster.name, (after, head), BATCH).await?;
    let through = transitions.get(BATCH - 1).map_or(head, |last| last.cursor);

    keep_permitted(leadership, &mut transitions).await?;
    hide_secrets(store, &mut transitions).await?;
    // Of a state that was entered twice, the later entry says all.
    let latest: BTreeMap<_, _> = transitions.iter().map(|t| ((&t.uid, &t.reason), t)).collect();
    let calls =
        Vec::from_iter(latest.into_values().map(|transition| publish(leadership, transition)));
    stream::iter(calls).buffer_unordered(CONCURRENT_REQUESTS).try_collect::<()>().await?;
    store.mark_published(&leadership.cluster.name, through).await?;
    *position = Some(through);
    Ok(through < head)
}

/// A database that is behind writes nothing to the cluster, and so these are dropped.
async fn keep_permitted(leadership: &Leadership, transitions: &mut Vec<Publication>) -> Result<()> {
    let Leadership { context, cluster, .. } = leadership;
    for namespace in BTreeSet::from_iter(transitions.iter().map(|each| each.namespace.clone())) {
        match Marker::new(context, cluster, &namespace).check().await {
            Ok(()) => continue,
            Err(Error::DatabaseBehind) => {}
            Err(Error::Cluster(error)) if !error.is_transient() => {}
            Err(error) => return Err(error),
        }
        transitions.retain(|each| each.namespace != namespace);
    }
    Ok(())
}

/// More people can read a namespace's Events than its resources.
async fn hide_secrets(store: &Store, transitions: &mut [Publication]) -> Result<()> {
    let with_message = transitions.iter().filter(|each| !each.message.is_empty());
    let jobs = BTreeSet::from_iter(with_message.map(|each| each.job_id));
    let masks = store.masks(&Vec::from_iter(jobs)).await?;
    for Publication { job_id, message, .. } in transitions {
        if let Some(mask) = masks.get(job_id) {
            mask.hide_in(message);
        }
    }
    Ok(())
}

async fn publish(leadership: &Leadership, transition: &Publication) -> Result<()> {
    let event = KubernetesEvent {
        kind: &transition.kind,
        namespace: &transition.namespace,
        resource_name: &transition.resource_name,
        uid: &transition.uid,
        event_type: transition.event_type,
        reason: &transition.reason,
        message: &transition.message,
        count: transition.count,
        first_time: transition.first_time,
        last_time: transition.time,
    };
    match leadership.cluster.publish(&event).await {
        // One Event that the cluster will never take must not hold up the rest.
        Err(error) if !error.is_transient() => {
            tracing::warn!(
                resource = transition.resource_name,
                code = error.code(),
                "a Kubernetes Event was refused"
            );
            Ok(())
        }
        result => Ok(result?),
    }
}
