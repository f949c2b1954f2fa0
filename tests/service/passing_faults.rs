//! A fault that passes leaves no wrong result behind.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::support::*;

async fn proxied() -> (World, Proxy, Replica) {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let service = world.serve("").await;
    (world, proxy, service)
}

/// Fails the job with an exception in its driver's log, and gives the driver.
async fn fail_in_driver(world: &World, kubelet: &Kubelet, job: &Job) -> Pod {
    let driver = world.pod(kubelet, job, "driver").await;
    driver.raise("ValueError: no such day");
    driver.exit(1, "Error").await;
    world.play(job, &["FAILED"]).await;
    driver
}

#[tokio::test]
async fn a_log_that_the_kubelet_refuses_for_a_while_is_read_before_its_pod_goes() {
    let (world, proxy, service) = proxied().await;
    proxy.on("/log?", Action::Refuse(500, "the kubelet is restarting"));
    let job = service.submit(kubeflow_job().with(json!({"resourceTtl": "0s"}))).await;
    let kubelet = world.kubelet().await;
    let driver = fail_in_driver(&world, &kubelet, &job).await;
    assert_eq!(service.reaches(&job, JobState::Failed).await.diagnosis.unwrap().cause, "Unknown");
    until(async || proxy.requests("/log?").len(), |reads| *reads >= 3).await;

    proxy.rule(|_| Action::Pass);
    world.gone(&driver.path).await;
    assert_eq!(service.get(&job).await.diagnosis.unwrap().cause, "UserCode");
    assert_eq!(
        service.log_of(json!({"jobId": job.id})).await.unwrap()[2],
        "ValueError: no such day"
    );
}

#[tokio::test]
async fn a_log_outlasts_the_deletion_of_its_resource_and_a_kubelet_that_hangs() {
    let release = Arc::new(Notify::new());
    let hang = Action::Hold(release.clone());
    for (fault, is_deleted) in [(Action::Refuse(500, "restarting"), true), (hang, false)] {
        let (world, proxy, mut service) = proxied().await;
        let job = service.submit(kubeflow_job().with(json!({"resourceTtl": "0s"}))).await;
        service.reaches(&job, JobState::Submitted).await;
        service.terminate().await;

        let kubelet = world.kubelet().await;
        let driver = fail_in_driver(&world, &kubelet, &job).await;
        if is_deleted {
            world.admin.delete(&path_of(&job)).await.unwrap();
        }
        proxy.on("/log?", fault);
        service.restart().await;

        let has_failed = "select count(*) from attempts where pods -> 'driver' ? 'reread_time'";
        until(async || world.number(has_failed).await, |count| *count == 1).await;
        let resource = world.admin.get(&path_of(&job)).await.unwrap();
        assert_eq!(resource["metadata"]["finalizers"], json!(["firesteel.dev/outcome"]));
        assert!(world.has(&driver.path).await);
        proxy.rule(|_| Action::Pass);
        // The second read may have begun already, and after two that hang the log is given up.
        release.notify_waiters();
        world.gone(&driver.path).await;
        world.gone(&path_of(&job)).await;
        assert_eq!(
            service.log_of(json!({"jobId": job.id})).await.unwrap()[2],
            "ValueError: no such day"
        );
    }
}

#[tokio::test]
async fn a_deleted_resource_that_guards_its_name_keeps_its_driver_until_the_log_is_read() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    proxy.leave_creates_in_doubt();
    let mut service = world.serve("").await;
    let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    assert_eq!(service.reasons(&job).await, ["Queued", "CreateInDoubt", "Created"]);
    service.terminate().await;

    let kubelet = world.kubelet().await;
    let driver = fail_in_driver(&world, &kubelet, &job).await;
    world.admin.delete(&path_of(&job)).await.unwrap();
    proxy.on("/log?", Action::Refuse(500, "the kubelet is restarting"));
    service.restart().await;

    let postponed = "select count(*) from strays where due_time > now()";
    until(async || world.number(postponed).await, |count| *count == 1).await;
    assert!(world.has(&driver.path).await, "the driver has gone with its log unread");
    proxy.rule(|_| Action::Pass);
    world.gone(&driver.path).await;
    assert_eq!(
        service.log_of(json!({"jobId": job.id})).await.unwrap()[2],
        "ValueError: no such day"
    );
    assert!(world.has(&path_of(&job)).await, "the name is guarded no longer");
}

#[tokio::test]
async fn the_first_room_under_a_quota_goes_to_the_first_in_line() {
    let (_world, proxy, service) = proxied().await;
    let full = Action::Refuse(403, "forbidden: exceeded quota: jobs");
    proxy.on("POST", full.clone());
    let first = service.submit(kubeflow_job().with(json!({"priority": 10}))).await;
    // By now its own backoff would be longer than that of any newer job.
    until(async || proxy.requests("POST").len(), |creates| *creates >= 4).await;
    let newer = service.submit_many(5, kubeflow_job()).await;

    let mut room = Some(Action::Pass);
    proxy.rule(move |request| match request.starts_with("POST") {
        true => room.take().unwrap_or(full.clone()),
        false => Action::Pass,
    });
    let live = json!({"filter": {"states": ["JOB_STATE_SUBMITTED"]}});
    let live =
        until(async || service.ask("ListJobs", live.clone()).await["jobs"].take(), Value::is_array)
            .await;
    assert_eq!(column(&live, "/id"), [&first.id]);
    service.waits_for(&newer[4], "QuotaExceeded").await;
    let held = service.ask("ListJobs", json!({"filter": {"cause": "Quota"}})).await;
    assert!(column(&held["jobs"], "/id").contains(&newer[4].id.as_str()));
}

#[tokio::test]
async fn a_kind_that_is_not_served_for_a_while_loses_no_job() {
    let servers = Servers::start(&["fsync=off"], &[]).await;
    let world = World::on(&servers).await;
    let service = world.serve("").await;
    let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    world.set_served("sparkapplications.sparkoperator.k8s.io", false).await;
    let kinds =
        async || service.ask("GetStatus", json!({})).await["clusters"][0]["kinds"].to_string();
    until(kinds, |kinds| !kinds.contains("sparkoperator")).await;
    // This makes the sweeper look for the resource.
    world.age(&job, "3 minutes").await;
    let looked = "select count(*) from attempts where observed ? 'missing_time'";
    until(async || world.number(looked).await, |count| *count == 1).await;
    assert_eq!(service.get(&job).await.state(), JobState::Submitted);

    world.set_served("sparkapplications.sparkoperator.k8s.io", true).await;
    world.play(&job, &["COMPLETED"]).await;
    service.reaches(&job, JobState::Succeeded).await;
}

#[tokio::test]
async fn a_duty_that_keeps_failing_shows_as_a_problem_and_is_done_in_the_end() {
    let (world, proxy, service) = proxied().await;
    let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    proxy.on("DELETE", Action::Refuse(403, "deletions are frozen"));
    world.execute(r#"update attempts set observed = observed || '{"failed_duties": 6}'"#).await;
    service.cancel(&job).await;
    assert_contains(service.problem("JobSetAside").await, "deletions are frozen");
    proxy.rule(|_| Action::Pass);
    service.reaches(&job, JobState::Cancelled).await;
}

#[tokio::test]
async fn a_batch_that_could_never_fit_is_not_told_to_try_again() {
    let (_world, service) =
        World::configured("targets: {a: {namespace: $NS, limits: {queued: 5}}}").await;
    let batch = json!({"requests": vec![json!({"spec": kubeflow_job()}); 6]});
    assert_refused(
        service.call("BatchSubmitJobs", batch).await,
        Code::InvalidArgument,
        "holds only 5; split",
    );
}

#[tokio::test]
async fn a_size_counts_however_it_is_spelt_or_is_refused() {
    let config = "targets: {a: {namespace: $NS, limits: {cores: 50, memory: 50Gi}}}";
    let (_world, service) = World::configured(config).await;
    let sidecar = |requests: Value| json!({"driver": {"sidecars": [{"name": "a", "image": "a", "resources": {"requests": requests}}]}});
    let property = |key: &str, value: &str| json!({"sparkConf": {key: value, "spark.memory.offHeap.enabled": "true"}});
    let table = [
        (sidecar(json!({"memory": "64e9"})), "63.8 GiB"),
        (sidecar(json!({"memory": "+64G"})), "63.8 GiB"),
        (sidecar(json!({"cpu": "64e0"})), "67 cores"),
        (property("spark.driver.memoryOverhead", "68719476736b"), "67.8 GiB"),
        (property("spark.memory.offHeap.size", "34359738368"), "68.2 GiB"),
        (property("spark.driver.memoryOverheadFactor", "99d"), "must be a plain amount"),
        (property("spark.executor.instances", "٩٩"), "must be a plain amount"),
    ];
    for (spec, told) in table {
        assert_refused(
            service.render(kubeflow_job().with_spec(spec)).await,
            Code::InvalidArgument,
            told,
        );
    }
    service
        .render(kubeflow_job().with_spec(property("spark.memory.offHeap.size", "1073741824")))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_stored_manifest_that_is_not_json_is_not_rerun_as_an_empty_one() {
    let (world, service) = World::served().await;
    let job = service.submit(kubeflow_job()).await;
    world.play(&job, &["FAILED"]).await;
    service.reaches(&job, JobState::Failed).await;
    world.execute("update documents set manifest = '{'").await;
    assert_refused(
        service.call("RerunJob", json!({"jobId": job.id})).await,
        Code::InvalidArgument,
        "is not JSON",
    );
}
