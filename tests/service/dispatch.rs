//! Each answer to a create does what the design's table says.

use crate::support::*;

async fn proxied() -> (World, Proxy, Replica) {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let service = world.serve("").await;
    (world, proxy, service)
}

#[tokio::test]
async fn jobs_wait_for_a_cluster_that_is_away_and_are_still_checked() {
    let (world, proxy, mut service) = proxied().await;
    service.terminate().await;
    proxy.relay.set(Flow::Cut);
    service.restart().await;

    let job = service.submit(kubeflow_job()).await;
    assert_eq!(service.waits_for(&job, "ClusterUnreachable").await.state(), JobState::Queued);
    assert_refused(
        service.render(kubeflow_job().with_spec(json!({"imag": "x"}))).await,
        Code::InvalidArgument,
        "did you mean image?",
    );
    assert!(service.ask("GetStatus", json!({})).await["clusters"][0]["reachable"].is_null());

    proxy.relay.set(Flow::Open);
    world.play(&job, &["RUNNING", "COMPLETED"]).await;
    service.reaches(&job, JobState::Succeeded).await;
}

#[tokio::test]
async fn with_no_schema_yet_a_job_is_accepted_and_the_create_is_the_backstop() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    proxy.relay.set(Flow::Cut);
    let service = world.serve("").await;
    let job = service.submit(kubeflow_job().with_spec(json!({"imag": "x"}))).await;
    assert_contains(job.warnings.join("\n"), "no cluster has told its schema");

    proxy.relay.set(Flow::Open);
    let job = service.reaches(&job, JobState::Failed).await;
    assert_eq!(job.reason, "Rejected");
    assert_contains(job.message, r#"unknown field "spec.imag""#);
}

#[tokio::test]
async fn a_refusal_that_is_not_the_jobs_fault_keeps_it_queued_with_a_reason() {
    let (world, proxy, service) = proxied().await;
    let refusals = [
        (401, "Unauthorized", "Unauthorized"),
        (403, "forbidden: exceeded quota: compute", "QuotaExceeded"),
        (403, r#"cannot create resource in the namespace "quota-team""#, "Forbidden"),
        (404, r#"namespaces "x" not found"#, "NamespaceMissing"),
        (404, "the server could not find the requested resource", "KindNotServed"),
        (409, "Operation cannot be fulfilled on resourcequotas", "Conflict"),
        (429, "too many requests", "Throttled"),
    ];
    for (code, message, reason) in refusals {
        proxy.on_creates([Action::Refuse(code, message)]);
        let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
        let events = service.events(&job).await;
        let told = Vec::from_iter(
            events.iter().map(|event| (event.reason.as_str(), event.state().name())),
        );
        assert_eq!(told, [("Queued", "QUEUED"), (reason, "QUEUED"), ("Created", "SUBMITTED")]);
        assert_eq!(events[1].message, message);
        if code == 429 {
            let waited = instant(events[2].time).duration_since(instant(events[1].time));
            assert!(waited.as_secs_f64() >= 2.0, "Retry-After was 2 s, not {waited:#}");
        }
    }
    assert_eq!(world.resources().await.len(), refusals.len());
}

#[tokio::test]
async fn a_denial_fails_the_job_whatever_its_code() {
    let (_world, proxy, service) = proxied().await;
    for (code, message) in [
        (500, r#"admission webhook "policy.example.com" denied the request: no"#),
        (403, r#"admission webhook "policy.example.com" denied the request: no"#),
        (403, "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"),
        (400, "strict decoding error"),
        (422, "spec.type: Unsupported value"),
    ] {
        proxy.on_creates([Action::Refuse(code, message)]);
        let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Failed).await;
        assert_eq!((job.reason.as_str(), job.message.as_str()), ("Rejected", message));
    }
    assert_eq!(proxy.requests("POST").len(), 5);
}

#[tokio::test]
async fn a_create_whose_answer_is_lost_is_adopted_and_not_repeated() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    proxy.leave_creates_in_doubt();
    let service = world.serve("").await;
    let job = service
        .reaches(
            &service.submit(kubeflow_job().with(json!({"resourceTtl": "0s"}))).await,
            JobState::Submitted,
        )
        .await;
    assert_eq!(service.reasons(&job).await, ["Queued", "CreateInDoubt", "Created"]);
    assert_eq!(proxy.requests("POST").len(), 1);

    proxy.on_creates([]);
    world.play(&job, &["COMPLETED"]).await;
    let job = service.reaches(&job, JobState::Succeeded).await;
    let kept = instant(job.resource.unwrap().expire_time).duration_since(instant(job.create_time));
    assert!(kept.as_secs() >= 600, "a late create must meet the resource, which is kept {kept:#}");
}

#[tokio::test]
async fn a_create_that_failed_on_the_way_is_looked_for_and_sent_again() {
    let (world, proxy, service) = proxied().await;
    proxy.on_creates([Action::Refuse(500, "etcd timed out"), Action::Refuse(503, "shutting down")]);
    let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    assert_eq!(service.reasons(&job).await, ["Queued", "CreateInDoubt", "Created"]);
    assert_eq!(
        (proxy.requests("POST").len(), proxy.requests(&format!("GET {}", path_of(&job))).len()),
        (3, 2)
    );
    assert_eq!(world.resources().await.len(), 1);
}

#[tokio::test]
async fn a_name_that_exists_is_adopted_only_with_the_jobs_label() {
    let (world, service) = World::served().await;
    service.ask("Pause", json!({"target": world.namespace})).await;
    let (ours, theirs) =
        (service.submit(kubeflow_job()).await, service.submit(kubeflow_job()).await);
    // Without the installation's label the mirror sees neither, so the create meets them.
    let unlabelled = |job| manifest_of(job).with(json!({"metadata": {"labels": null}}));
    let labelled =
        unlabelled(&ours).with(json!({"metadata": {"labels": {"firesteel.dev/job-id": ours.id}}}));
    let uid =
        world.admin.post(&world.collection(), &labelled).await.unwrap()["metadata"]["uid"].take();
    world.admin.post(&world.collection(), &unlabelled(&theirs)).await.unwrap();
    service.ask("Resume", json!({"target": world.namespace})).await;

    assert_eq!(service.reaches(&ours, JobState::Submitted).await.resource.unwrap().uid, uid);
    assert_eq!(service.reaches(&theirs, JobState::Failed).await.reason, "NameTaken");
    service.ask("DeleteJob", json!({"jobId": theirs.id})).await;
    service.ask("Sweep", json!({})).await;
    assert!(world.exists(&theirs).await, "what is not ours is never deleted");
}

#[tokio::test]
async fn a_second_resource_for_an_ended_job_is_deleted_and_recorded() {
    let (world, service) = World::served().await;
    let job = service.submit(kubeflow_job()).await;
    service.reaches(&job, JobState::Submitted).await;
    service.cancel(&job).await;
    service.reaches(&job, JobState::Cancelled).await;
    world.gone(&path_of(&job)).await;

    world.admin.post(&world.collection(), &manifest_of(&job)).await.unwrap();
    world.gone(&path_of(&job)).await;
    until(
        async || service.reasons(&job).await,
        |reasons| reasons.last().unwrap() == "StrayResource",
    )
    .await;
}
