//! A target's defaults, pausing, and what a change of configuration does to jobs.

use crate::support::*;

const DEFAULTS: &str = "
targets:
  etl:
    namespace: $NS
    images: {'3.5': 'spark:3.5.6', '4.0': 'spark:4.0.1'}
    spark_conf: {spark.eventLog.enabled: true, spark.sql.shuffle.partitions: 64}
    service_account: {driver: drv, executor: exe}
    node_selector: {driver: {pool: steady}, executor: {pool: spot}}
    resource_ttl: 10m
    record_ttl: 2d
    history_url: https://history.example.com/history/{{ application_id }}/jobs";

#[tokio::test]
async fn defaults_fill_what_a_job_leaves_out_for_either_operator() {
    let (world, service) = World::configured(DEFAULTS).await;
    let own = json!({"spark.sql.shuffle.partitions": "8"});
    let job = service
        .submit(
            kubeflow_job()
                .with_spec(json!({"image": null, "sparkVersion": "3.5.1", "sparkConf": own})),
        )
        .await;
    let spec = manifest_of(&job)["spec"].take();
    assert_eq!(
        [&spec["image"], &spec["driver"]["serviceAccount"], &spec["executor"]["serviceAccount"]],
        ["spark:3.5.6", "drv", "exe"]
    );
    let conf = json!({
        "spark.sql.shuffle.partitions": "8", "spark.eventLog.enabled": "true",
        "spark.kubernetes.driver.node.selector.pool": "steady", "spark.kubernetes.executor.node.selector.pool": "spot",
    });
    assert_eq!(spec["sparkConf"], conf);

    let bare = json!({"runtimeVersions": null, "sparkConf": null});
    let spec = service.render(apache_job().with_spec(bare.clone())).await.unwrap().0["spec"].take();
    assert_eq!(spec["runtimeVersions"]["sparkVersion"], "4.0");
    for (key, value) in [
        ("container.image", "spark:4.0.1"),
        ("authenticate.driver.serviceAccountName", "drv"),
        ("executor.node.selector.pool", "spot"),
    ] {
        assert_eq!(spec["sparkConf"][format!("spark.kubernetes.{key}")], value);
    }
    let spec = service.render(apache_cluster().with_spec(bare)).await.unwrap().0["spec"].take();
    assert_eq!(
        spec["workerSpec"]["statefulSetSpec"]["template"]["spec"],
        json!({"serviceAccountName": "exe", "nodeSelector": {"pool": "spot"}})
    );
    let chosen = kubeflow_job()
        .with_spec(json!({"driver": {"serviceAccount": "mine", "nodeSelector": {"pool": "gpu"}}}));
    let spec = service.render(chosen).await.unwrap().0["spec"].take();
    assert_eq!(spec["driver"]["serviceAccount"], "mine");
    assert!(spec["sparkConf"]["spark.kubernetes.driver.node.selector.pool"].is_null());

    let info = json!({"sparkApplicationId": "spark-1/x", "driverInfo": {"podName": "p", "webUIAddress": "10.0.0.5:4040"}});
    world.write_statuses(&job, &[kubeflow_status("COMPLETED").with(info)]).await;
    let job = service.reaches(&job, JobState::Succeeded).await;
    let after_end = |time| instant(time).duration_since(instant(job.end_time)).as_secs();
    assert_eq!(
        (after_end(job.resource.as_ref().unwrap().expire_time), after_end(job.expire_time)),
        (600, 172_800)
    );
    let spark = job.spark.unwrap();
    assert_eq!(
        [spark.driver_pod, spark.ui_url, spark.history_url],
        ["p", "http://10.0.0.5:4040", "https://history.example.com/history/spark-1%2Fx/jobs"]
    );
}

#[tokio::test]
async fn a_virtual_cluster_places_jobs_and_its_missing_identities_are_reported() {
    let config = format!(
        "targets:\n  gke:\n    virtual_cluster_config: {}",
        crate::config::virtual_cluster("$NS")
    );
    let (world, service) = World::configured(&config).await;
    let spec = service.render(json!({"application": {"mainFile": "gs://b/a.py"}})).await.unwrap().0
        ["spec"]
        .take();
    assert_eq!(
        [&spec["sparkVersion"], &spec["image"], &spec["driver"]["serviceAccount"]],
        ["3.5", "own:3.5", "spark-driver"]
    );
    assert_eq!(
        spec["sparkConf"]["spark.kubernetes.executor.node.selector.cloud.google.com/gke-nodepool"],
        "spot"
    );

    world
        .admin
        .post(&world.path("serviceaccounts"), &json!({"metadata": {"name": "spark-driver"}}))
        .await
        .unwrap();
    let problems = service.ask("GetStatus", json!({})).await["targets"][0]["problems"].take();
    assert_contains(
        problems[0].to_string(),
        "spark-driver lacks the annotation iam.gke.io/gcp-service-account: d@p.iam.gserviceaccount.com",
    );
    assert_contains(problems[1].to_string(), "spark-executor does not exist");
}

#[tokio::test]
async fn a_pause_holds_on_every_replica() {
    let (world, first) = World::served().await;
    let second = world.serve("").await;
    for (scope, reason) in [
        (json!({"target": world.namespace}), "TargetPaused"),
        (json!({"cluster": "default"}), "ClusterPaused"),
    ] {
        first.ask("Pause", scope.clone().with(json!({"message": "upgrade"}))).await;
        let job = second.waits_for(&second.submit(kubeflow_job()).await, reason).await;
        assert_contains(&job.message, "was paused by anonymous: upgrade");
        assert!(!world.exists(&job).await);
        second.ask("Resume", scope).await;
        first.reaches(&job, JobState::Submitted).await;
    }
}

#[tokio::test]
async fn jobs_of_a_removed_target_or_cluster_say_so_and_can_be_ended() {
    let (world, mut service) =
        World::configured("clusters: {old: {}}\ntargets: {gone: {namespace: $NS}}").await;
    let running = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    service.ask("Pause", json!({"target": "gone"})).await;
    let queued = service.submit(kubeflow_job()).await;
    service.terminate().await;
    let service = world.serve("clusters: {new: {}}\ntargets: {kept: {namespace: $NS}}").await;

    assert_eq!(service.get(&queued).await.reason, "TargetRemoved");
    assert_eq!(service.get(&running).await.reason, "ClusterRemoved");
    let status = service.ask("GetStatus", json!({})).await;
    assert_eq!(
        (column(&status["clusters"], "/name"), column(&status["targets"], "/name")),
        (vec!["new", "old"], vec!["gone", "kept"])
    );
    assert_eq!(service.cancel(&queued).await.state(), JobState::Cancelled);

    assert_eq!(
        service.ask("AbandonCluster", json!({"cluster": "old", "dryRun": true})).await["jobs"],
        1
    );
    assert_eq!(service.get(&running).await.state(), JobState::Submitted);
    service.ask("AbandonCluster", json!({"cluster": "old"})).await;
    let abandoned = service.reaches(&running, JobState::Failed).await;
    assert_eq!(abandoned.reason, "ClusterAbandoned");
    assert!(abandoned.resource.unwrap().delete_time.is_some());
    assert_eq!(column(&service.ask("GetStatus", json!({})).await["clusters"], "/name"), ["new"]);
}
