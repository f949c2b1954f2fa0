//! The faults that concern one job, and so must hold up no other.

use std::time::Instant;

use tokio::time::sleep;

use crate::{callers::Callers, support::*};

/// So many jobs must end while a row is locked.
const JOBS_PAST_A_LOCK: usize = 30;

/// Holds a live job's row until enough others have ended. Gives a violation if they do not.
pub async fn hold_a_row(world: &World, callers: &Callers) -> Option<String> {
    let one_live_job = "select id::text from jobs where cluster is not null and end_time is null
        order by id desc limit 1 for update skip locked";
    let (_lock, job) = eventually(async || {
        let mut lock = world.database.begin().await?;
        let job: String = sqlx::query_scalar(one_live_job).fetch_one(&mut *lock).await?;
        Ok::<_, sqlx::Error>((lock, job))
    })
    .await;
    // Those that were about to end anyway do not count.
    sleep(std::time::Duration::from_secs(3)).await;
    let (goal, started) = (callers.jobs_ended() + JOBS_PAST_A_LOCK, Instant::now());
    while callers.jobs_ended() < goal {
        if started.elapsed() > PATIENCE {
            return Some(format!("healthy jobs were held up while job {job} was locked"));
        }
        sleep(std::time::Duration::from_millis(100)).await;
    }
    None
}

/// Gives a status times that no clock could show, and texts that Postgres cannot store.
pub fn spoil(mut status: Value) -> Value {
    let times = ["0000-12-31T23:00:00Z", "9999-12-31T23:59:59Z"].into_iter().cycle();
    let history = status["stateTransitionHistory"].as_object_mut().unwrap();
    for (entry, time) in history.values_mut().zip(times) {
        entry["lastTransitionTime"] = time.into();
        entry["message"] = "\0é".repeat(6000).into();
    }
    status
}

/// Ends the driver of the resource `object` with an error, and a log that tells of it.
pub async fn fail_driver(world: &World, kubelet: &Kubelet, object: &Value) {
    let name = format!("{}-driver", object["metadata"]["name"].as_str().unwrap());
    let path = format!("{}/{name}", world.path("pods"));
    let labels = object["metadata"]["labels"].clone().with(json!({"spark-role": "driver"}));
    let pod = json!({
        "metadata": {"name": name, "namespace": world.namespace, "labels": labels},
        "spec": {"restartPolicy": "Never", "containers": [{"name": "spark", "image": "x"}]},
    });
    let end = json!({"name": "spark", "image": "x", "state": {"terminated": {"exitCode": 1}}});
    let status = json!({"status": {"phase": "Failed", "containerStatuses": [end]}});
    eventually(async || {
        // An earlier try may have made the pod, and lost the answer.
        kubelet.remove(&world.namespace, &name).await;
        let log = kubelet.admit(pod.clone(), "spark").await?;
        log.write("ValueError: no such day");
        log.end();
        world.admin.merge(&format!("{path}/status"), &status).await
    })
    .await;
}

/// Logs go with their records, so this keeps for the checker which jobs have had one.
pub const NOTE_SAVED_LOGS: &str = "
    create table had_logs (job_id uuid);
    create function note_log() returns trigger language plpgsql
        as 'begin insert into public.had_logs values (new.job_id); return null; end';
    create trigger note_log after insert on logs for each row execute function note_log();
    create trigger note_log after update on log_objects for each row when (new.job_id is not null)
        execute function note_log()";
