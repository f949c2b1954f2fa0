//! Every transition is recorded once and in order, or the gap is marked.

use std::sync::Arc;

use firesteel::proto::{EventSource, EventType};
use futures::future::join_all;
use tokio::sync::Notify;

use crate::support::*;

async fn submit_for(service: &Service, history: &Value) -> Job {
    let base = match (history["dialect"].as_str(), history["kind"].as_str()) {
        (Some("kubeflow"), _) => kubeflow_job(),
        (_, Some("SparkCluster")) => apache_cluster(),
        _ => apache_job(),
    };
    let patch = history.get("spec_patch").cloned().unwrap_or(json!({}));
    service.reaches(&service.submit(base.with_spec(patch)).await, JobState::Submitted).await
}

async fn assert_recorded(service: &Service, job: &Job, history: &Value) {
    let (name, expected) = (&history["name"], &history["expect"]);
    let states = column(&expected["operator_states"], "");
    let mut events =
        until(async || service.events(job).await, |events| events.len() >= 2 + states.len()).await;
    assert!(events.iter().zip(1..).all(|(event, index)| event.index == index), "{name}");
    let own = Vec::from_iter(
        events.extract_if(.., |event| event.source() != EventSource::Operator).map(|e| e.reason),
    );
    assert_eq!(own, ["Queued", "Created"], "{name}");
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event.reason)), states, "{name}");
    let warnings = events.iter().filter(|event| event.r#type() == EventType::Warning);
    assert_eq!(
        Vec::from_iter(warnings.map(|event| &event.reason)),
        column(&expected["warnings"], ""),
        "{name}"
    );
    let job = service.get(job).await;
    assert_eq!(job.state().name(), expected["final"], "{name}");
    assert_eq!(job.end_time.is_some(), job.state().is_final(), "{name}");
}

#[tokio::test]
async fn each_history_gives_exactly_its_events_and_outcome() {
    let (world, service) = World::served().await;
    service.mirrors(&world).await;
    let histories = histories();
    join_all(histories.iter().map(async |history| {
        let job = submit_for(&service, history).await;
        world.write_statuses(&job, items(&history["statuses"])).await;
        assert_recorded(&service, &job, history).await;
    }))
    .await;
}

#[tokio::test]
async fn each_history_is_recovered_although_the_position_has_expired() {
    let (world, mut service) = World::served().await;
    let histories = histories();
    let jobs = join_all(histories.iter().map(|history| submit_for(&service, history))).await;
    service.terminate().await;
    for (job, history) in jobs.iter().zip(&histories) {
        world.write_statuses(job, items(&history["statuses"])).await;
    }
    world.expire_positions().await;
    service.restart().await;
    for (job, history) in jobs.iter().zip(&histories) {
        assert_recorded(&service, job, history).await;
    }
}

const WHOLE_LIFE: [&str; 4] = ["SUBMITTED", "RUNNING", "SUCCEEDING", "COMPLETED"];
const WHOLE_STORY: [&str; 7] =
    ["Queued", "Created", "SUBMITTED", "RUNNING", "SUCCEEDING", "COMPLETED", "ResourceDeleted"];

#[tokio::test]
async fn a_life_and_a_deletion_during_a_crash_are_recorded() {
    for is_position_expired in [false, true] {
        let (world, mut service) = World::served().await;
        service.mirrors(&world).await;
        let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
        service.kill().await;
        world.play(&job, &WHOLE_LIFE).await;
        world.admin.delete(&path_of(&job)).await.unwrap();
        if is_position_expired {
            world.expire_positions().await;
        }
        world.expire_leases().await;
        service.restart().await;

        service.reaches(&job, JobState::Succeeded).await;
        assert_eq!(
            until(async || service.reasons(&job).await, |all| all.len() >= 7).await,
            WHOLE_STORY
        );
    }
}

#[tokio::test]
async fn where_the_past_is_compacted_jobs_reach_their_true_states_and_the_gap_is_marked() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let mut service = world.serve("").await;
    service.mirrors(&world).await;
    let jobs = service.submit_many(4, kubeflow_job()).await;
    let [ended, running, lost, untouched] = &jobs[..] else { unreachable!() };
    for job in &jobs {
        world.play(job, &["SUBMITTED"]).await;
        service.job_when(job, |job| job.operator_state == "SUBMITTED").await;
    }
    service.terminate().await;
    world.play(ended, &WHOLE_LIFE[1..]).await;
    world.play(running, &["RUNNING"]).await;
    world.admin.delete(&path_of(lost)).await.unwrap();
    world.expire_positions().await;
    proxy.on("resourceVersionMatch=Exact", Action::Refuse(410, "too old resource version"));
    service.restart().await;

    service.reaches(ended, JobState::Succeeded).await;
    assert_eq!(service.reasons(ended).await[3..], ["WatchGap", "COMPLETED"]);
    service.reaches(running, JobState::Running).await;
    service.reaches(lost, JobState::Failed).await;
    assert_eq!(service.reasons(lost).await[3..], ["WatchGap", "ResourceLost"]);
    assert_eq!(service.reasons(untouched).await, ["Queued", "Created", "SUBMITTED"]);
}

#[tokio::test]
async fn a_position_in_the_future_counts_as_expired() {
    let (world, mut service) = World::served().await;
    service.mirrors(&world).await;
    let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    service.terminate().await;
    world.execute("update watches set position = 999999999999").await;
    world.play(&job, &WHOLE_LIFE).await;
    service.restart().await;
    service.reaches(&job, JobState::Succeeded).await;
}

#[tokio::test]
async fn a_resource_deleted_by_hand_is_lost_but_one_that_loses_its_labels_is_not() {
    let (world, service) = World::served().await;
    let jobs = service.submit_many(2, kubeflow_job()).await;
    for job in &jobs {
        world.play(job, &["RUNNING"]).await;
        service.reaches(job, JobState::Running).await;
    }
    world.admin.delete(&path_of(&jobs[0])).await.unwrap();
    world.admin.merge(&path_of(&jobs[1]), &json!({"metadata": {"labels": null}})).await.unwrap();
    world.play(&jobs[1], &["SUCCEEDING", "COMPLETED"]).await;

    assert_eq!(service.reaches(&jobs[0], JobState::Failed).await.reason, "ResourceLost");
    service.reaches(&jobs[1], JobState::Succeeded).await;
    assert_eq!(service.reasons(&jobs[1]).await[2..], ["RUNNING", "SUCCEEDING", "COMPLETED"]);
}

#[tokio::test]
async fn odd_statuses_are_recorded_and_change_no_ended_job() {
    let (world, service) = World::served().await;
    let job = service.submit(kubeflow_job()).await;
    let noisy = json!({"applicationState": {"errorMessage": "é\0".repeat(20_000)}, "terminationTime": "2999-01-01T00:00:00Z"});
    let statuses = ["RUNNING", "BRAND_NEW", "FAILED", "INVALIDATING"]
        .map(|state| kubeflow_status(state).with(noisy.clone()));
    world.write_statuses(&job, &statuses).await;

    let events = until(async || service.events(&job).await, |events| events.len() == 6).await;
    let seen = Vec::from_iter(
        events[2..].iter().map(|event| (event.reason.as_str(), event.state().name())),
    );
    assert_eq!(
        seen,
        [
            ("RUNNING", "RUNNING"),
            ("BRAND_NEW", "RUNNING"),
            ("FAILED", "FAILED"),
            ("INVALIDATING", "FAILED")
        ]
    );
    assert!((16_000..=16_384).contains(&events[4].message.len()));
    assert!(instant(service.get(&job).await.end_time) <= jiff::Timestamp::now());
}

#[tokio::test]
async fn a_job_that_no_operator_picks_up_says_so() {
    let (world, service) = World::served().await;
    let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    world.age(&job, "121 s").await;

    assert_eq!(service.waits_for(&job, "NotPickedUp").await.diagnosis.unwrap().cause, "NoOperator");
    let status = service.ask("GetStatus", json!({})).await;
    assert_contains(status["clusters"][0]["lastError"].to_string(), "is the operator running?");
    assert_eq!(status["clusters"][0]["backlog"], 1);
    world.play(&job, &["RUNNING"]).await;
    assert_eq!(service.reaches(&job, JobState::Running).await.reason, "");
}

#[tokio::test]
async fn a_status_that_follows_the_deletion_is_recorded_although_the_watch_breaks() {
    for (comes_during_the_removal, has_expired) in [(false, false), (true, false), (false, true)] {
        let world = World::new().await;
        let proxy = world.proxy().await;
        let job = cancel_without_release(&world, &proxy, has_expired).await;

        let removal = Arc::new(Notify::new());
        let held = Action::Hold(removal.clone());
        proxy.rule(move |request| match request {
            _ if request.starts_with("PATCH") => held.clone(),
            _ if request.contains("watch=true") => Action::Refuse(500, "blind"),
            _ => Action::Pass,
        });
        let count = |part: &str| proxy.requests(part).len();
        let path = path_of(&job);
        let (removals, looks) = (count("PATCH"), count(&format!("GET {path}")));
        if !comes_during_the_removal {
            world.play(&job, &["RUNNING"]).await;
        }
        let _second = world.serve("").await;
        if comes_during_the_removal {
            until(async || count("PATCH"), |now| *now > removals).await;
            world.play(&job, &["RUNNING"]).await;
        }
        removal.notify_one();
        let has_decided =
            async || count(&format!("GET {path}")) > looks + 1 || !world.has(&path).await;
        until(has_decided, |decided| *decided).await;

        let mut expiry = Some(Action::ExpirePosition);
        proxy.rule(move |request| {
            let is_mirror =
                request.contains("sparkapplications?") && request.contains("watch=true");
            expiry.take_if(|_| is_mirror).unwrap_or(Action::Pass)
        });
        world.gone(&path).await;
        assert_eq!(world.number("select count(*) from events where reason = 'RUNNING'").await, 1);
    }
}

#[tokio::test]
async fn a_status_that_the_mirror_has_long_passed_over_holds_no_resource() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let job = cancel_without_release(&world, &proxy, false).await;
    world.play(&job, &["RUNNING"]).await;
    world.execute("update watches set sync_time = now() + interval '2 minutes'").await;
    proxy.rule(|request| match request.contains("watch=true") {
        true => Action::Refuse(500, "blind"),
        false => Action::Pass,
    });

    let _second = world.serve("").await;
    world.gone(&path_of(&job)).await;
    assert_eq!(world.number("select count(*) from events where reason = 'RUNNING'").await, 0);
}

#[tokio::test]
async fn a_deleted_resource_keeps_its_last_status_for_a_job_that_is_set_aside() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let job = cancel_without_release(&world, &proxy, false).await;
    world.play(&job, &["RUNNING"]).await;
    let set_aside = "
        update watches set sync_time = now() + interval '2 minutes';
        insert into set_aside (job_id, message, is_behind, due_time)
        select id, 'its row is locked', true, now() + interval '1 hour' from jobs";
    world.execute(set_aside).await;
    proxy.rule(|_| Action::Pass);

    let path = path_of(&job);
    let looks = || proxy.requests(&format!("GET {path}")).len();
    let (earlier_looks, _second) = (looks(), world.serve("").await);
    let has_decided = async || looks() > earlier_looks + 1 || !world.has(&path).await;
    until(has_decided, |decided| *decided).await;
    assert!(world.has(&path).await);

    world.execute("update set_aside set due_time = now()").await;
    world.gone(&path).await;
    assert_eq!(world.number("select count(*) from events where reason = 'RUNNING'").await, 1);
}

/// Leaves a cancelled job whose resource only our finalizer holds, and no replica.
async fn cancel_without_release(world: &World, proxy: &Proxy, has_expired: bool) -> Job {
    let mut service = world.serve("").await;
    let spec = kubeflow_job().with(json!({"recordTtl": if has_expired { "0s" } else { "3600s" }}));
    let job = service.reaches(&service.submit(spec).await, JobState::Submitted).await;
    proxy.on("PATCH", Action::Refuse(500, "not yet"));
    service.cancel(&job).await;
    let ended =
        format!("select count(*) from jobs where state = 'CANCELLED' and expired = {has_expired}");
    until(async || world.number(&ended).await, |count| *count == 1).await;
    service.terminate().await;
    job
}
