//! Limits, order and fairness of a target's queue.

use std::collections::HashSet;

use futures::TryStreamExt;

use crate::support::*;

/// Completes each job as it is created, until `count` have been. Gives them in that order.
async fn run_to_completion(world: &World, service: &Service, count: usize) -> Vec<String> {
    let mut events = Box::pin(service.client.events(message(json!({"fromStart": true}))));
    let mut order = Vec::new();
    while order.len() < count {
        let event =
            tokio::time::timeout(PATIENCE, events.try_next()).await.unwrap().unwrap().unwrap();
        if event.reason == "Created" {
            world.play(&service.client.get(&event.job_id).await.unwrap(), &["COMPLETED"]).await;
            order.push(event.job_id);
        }
    }
    order
}

/// The most jobs that were live at once, by the order of their events.
pub async fn most_live(world: &World) -> i64 {
    world
        .number(
            "select max(live) from (
                select sum(case reason when 'Created' then 1 else -1 end) over (order by cursor) as live
                from events where reason in ('Created', 'COMPLETED')) steps",
        )
        .await
}

#[tokio::test]
async fn a_limit_holds_across_replicas_and_a_freed_slot_is_filled_at_once() {
    let config = "targets: {a: {namespace: $NS, limits: {jobs: 3}}}";
    let (world, first) = World::configured(config).await;
    let second = world.serve(config).await;
    tokio::join!(first.submit_many(100, kubeflow_job()), second.submit_many(99, kubeflow_job()));
    let last = second.submit(kubeflow_job()).await;
    let expected = "target a is at its limit of 3 jobs; 196 jobs are ahead of it";
    until(async || first.waits_for(&last, "AtCapacity").await.message, |told| told == expected)
        .await;

    assert_eq!(
        HashSet::<String>::from_iter(run_to_completion(&world, &second, 200).await).len(),
        200
    );
    until(
        async || world.number("select count(*) from jobs where state = 'SUCCEEDED'").await,
        |done| *done == 200,
    )
    .await;
    assert_eq!(most_live(&world).await, 3);
}

#[tokio::test]
async fn a_newcomer_does_not_wait_behind_a_flood_and_priority_overtakes_both() {
    let config = format!(
        "targets: {{a: {{namespace: $NS, limits: {{jobs: 1}}}}}}
auth:
  tokens: {{flood: [{}], newcomer: [{}]}}
  grants: [{{who: ['token:*'], role: admin}}]",
        digest("f"),
        digest("n")
    );
    let (world, replica) = World::configured(&config).await;
    let (flood, newcomer) = (replica.as_holder_of("f"), replica.as_holder_of("n"));
    let many = flood.submit_many(1000, kubeflow_job()).await;
    flood.reaches(&many[0], JobState::Submitted).await;
    let one = newcomer.submit(kubeflow_job()).await;
    let urgent = flood.submit(kubeflow_job().with(json!({"priority": 1}))).await;

    let expected = [&many[0], &urgent, &one, &many[1], &many[2]].map(|job| job.id.clone());
    assert_eq!(run_to_completion(&world, &flood, 5).await, expected);
}

#[tokio::test]
async fn jobs_with_one_serial_key_run_one_by_one_and_hold_up_no_other() {
    let (world, service) = World::served().await;
    let mut days = Vec::new();
    for day in 0..30 {
        days.push(
            service
                .submit(kubeflow_job().with(json!({"serialKey": "daily", "priority": day})))
                .await,
        );
    }
    service.waits_for(&days[29], "SerialKey").await;
    let other = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    service.reaches(&days[0], JobState::Submitted).await;

    let mut order = run_to_completion(&world, &service, 31).await;
    order.retain(|id| *id != other.id);
    assert_eq!(order, Vec::from_iter(days.iter().map(|job| job.id.clone())));
    world.execute(&format!("delete from jobs where id = '{}'", other.id)).await;
    assert_eq!(most_live(&world).await, 1);
}

#[tokio::test]
async fn a_serial_key_is_held_while_a_pod_of_the_last_job_runs() {
    let (world, service) = World::served().await;
    let (jobs, kubelet) = (
        service.submit_many(2, kubeflow_job().with(json!({"serialKey": "k"}))).await,
        world.kubelet().await,
    );
    let executor = world.pod(&kubelet, &jobs[0], "executor").await;
    world.play(&jobs[0], &["FAILED"]).await;
    until(
        async || world.number("select count(*) from jobs where end_time < retry_time").await,
        |held| *held == 1,
    )
    .await;
    assert_eq!(service.get(&jobs[1]).await.reason, "SerialKey");

    executor.exit(1, "Error").await;
    service.reaches(&jobs[1], JobState::Submitted).await;
}

#[tokio::test]
async fn sizes_come_from_the_manifest_and_a_large_job_is_not_starved() {
    let (world, service) =
        World::configured("targets: {a: {namespace: $NS, limits: {cores: 10, memory: 64Gi}}}")
            .await;
    let sized = |most: u32| {
        let allocation = json!({"enabled": true, "maxExecutors": most});
        kubeflow_job().with_spec(json!({"executor": {"cores": 2, "memory": "4g", "memoryOverhead": "1g"}, "dynamicAllocation": allocation}))
    };
    let small = service.reaches(&service.submit(sized(1)).await, JobState::Submitted).await;
    let target = service.ask("ListTargets", json!({})).await["targets"][0].take();
    // A Python driver: 1 GiB and 409 MiB of overhead. One executor: 5 GiB.
    assert_eq!(target["used"], json!({"jobs": 1, "cores": 3.0, "memoryGib": 6.3994140625}));
    assert_eq!(target["limit"], json!({"cores": 10.0, "memoryGib": 64.0}));

    let (large, later) = (service.submit(sized(4)).await, service.submit(sized(1)).await);
    assert_eq!(
        service.waits_for(&later, "AtCapacity").await.message,
        "target a is at its limit of 10 cores; 1 job is ahead of it"
    );
    assert_eq!(run_to_completion(&world, &service, 3).await, [small.id, large.id, later.id]);
    assert_refused(service.render(sized(5)).await, Code::InvalidArgument, "needs up to 11 cores");
    let unbounded = sized(1).with_spec(json!({"dynamicAllocation": {"maxExecutors": null}}));
    assert_refused(service.render(unbounded).await, Code::InvalidArgument, "needs maxExecutors");
}

#[tokio::test]
async fn a_full_queue_refuses_new_jobs_but_not_repeats() {
    let (_world, service) =
        World::configured("targets: {a: {namespace: $NS, limits: {queued: 2}}}").await;
    service.ask("Pause", json!({"target": "a"})).await;
    let submit = async |id| {
        service.call("SubmitJob", json!({"spec": kubeflow_job(), "requestId": id})).await
    };
    let first: Job = message(submit("1").await.unwrap()["job"].take());
    submit("2").await.unwrap();
    assert_refused(submit("3").await, Code::ResourceExhausted, "is at its limit of 2 jobs");
    submit("1").await.unwrap();
    service.cancel(&first).await;
    eventually(async || submit("3").await).await;
}

#[tokio::test]
async fn without_an_operator_only_the_backlog_is_created() {
    let (world, service) = World::served().await;
    let jobs = service.submit_many(5000, json!({"text": HEAD})).await;
    let read =
        async || service.ask("ListTargets", json!({})).await["targets"][0]["queuedByReason"].take();
    until(read, |reasons| *reasons == json!({"OperatorBacklog": "4900"})).await;
    assert_eq!(world.resources().await.len(), 100);

    world.play(&jobs[0], &["SUBMITTED"]).await;
    service.reaches(&jobs[100], JobState::Submitted).await;
    assert_eq!(world.resources().await.len(), 101);
}
