//! Nothing that is wrong with one job, or in one namespace, stops the others.

use std::sync::Arc;

use fastrand::Rng;
use tokio::sync::Notify;

use crate::support::*;

async fn a_healthy_job_succeeds(world: &World, service: &Service, spec: Value) {
    let job = service.submit(spec).await;
    if job.resource.as_ref().unwrap().api_version.starts_with("spark.apache.org") {
        let states = ["Submitted", "RunningHealthy", "Succeeded", "ResourceReleased"];
        world.write_statuses(&job, &[apache_status(&states)]).await;
    } else {
        world.play(&job, &["RUNNING", "COMPLETED"]).await;
    }
    service.reaches(&job, JobState::Succeeded).await;
}

async fn no_problem_is_left(service: &Service) {
    until(async || service.ask("GetStatus", json!({})).await["problems"].take(), Value::is_null)
        .await;
}

#[tokio::test]
async fn a_time_that_no_clock_could_show_is_left_out() {
    let (world, service) = World::served().await;
    let job = service.submit(apache_job()).await;
    let entry = json!({"lastTransitionTime": "0000-12-31T23:00:00Z"});
    let status = apache_status(&["Submitted", "RunningHealthy"]);
    world
        .write_statuses(&job, &[status.with(json!({"stateTransitionHistory": {"1": entry}}))])
        .await;
    let job = service.reaches(&job, JobState::Running).await;
    assert!(instant(service.events(&job).await.pop().unwrap().time) >= instant(job.create_time));
    a_healthy_job_succeeds(&world, &service, apache_job()).await;
}

fn odd_text(random: &mut Rng) -> String {
    let texts = ["", "\0", "\u{202e}é\u{10ffff}", "'; drop table jobs; --", "../..", "%00", "a b"];
    random.choice(texts).unwrap().repeat(*random.choice(&[1, 1, 3000]).unwrap())
}

fn odd_time(random: &mut Rng) -> &'static str {
    let times = [
        "0000-12-31T23:00:00Z",
        "0001-01-01T00:00:01Z",
        "1969-12-31T23:59:59Z",
        "2199-12-31T23:59:59Z",
        "9999-12-31T23:59:59Z",
    ];
    random.choice(times).unwrap()
}

fn odd_number(random: &mut Rng) -> i32 {
    random.choice([i32::MIN, -1, 0, i32::MAX]).unwrap()
}

fn odd_kubeflow_status(random: &mut Rng) -> Value {
    let known =
        ["RUNNING", "SUCCEEDING", "FAILING", "PENDING_RERUN", "SUSPENDED", "FAILED", "COMPLETED"];
    let state = if random.bool() { odd_text(random) } else { random.choice(known).unwrap().into() };
    json!({
        "applicationState": {"state": state, "errorMessage": odd_text(random)},
        "driverInfo": {"podName": odd_text(random), "webUIAddress": odd_text(random)},
        "sparkApplicationId": odd_text(random),
        "submissionID": odd_text(random),
        "executionAttempts": odd_number(random),
        "submissionAttempts": odd_number(random),
        "terminationTime": odd_time(random),
        "lastSubmissionAttemptTime": odd_time(random),
    })
}

fn odd_apache_status(random: &mut Rng) -> Value {
    let known = ["RunningHealthy", "Succeeded", "Failed", "ScheduledToRestart", "ResourceReleased"];
    let entry = |_| {
        let key = random.choice([0, 1, 2, random.clone().u64(..), u64::MAX]).unwrap();
        let (state, time) = (random.choice(known).unwrap(), odd_time(random));
        let entry = json!({"currentStateSummary": state, "lastTransitionTime": time, "message": odd_text(random)});
        (key.to_string(), entry)
    };
    let history = Value::from_iter((0..4).map(entry));
    json!({"stateTransitionHistory": history, "currentAttemptSummary": {"attemptInfo": {"id": odd_number(random)}}})
}

#[tokio::test]
async fn whatever_a_cluster_says_of_one_job_its_neighbours_finish() {
    let (world, service) = World::served().await;
    let (kubelet, random) = (world.kubelet().await, &mut Rng::with_seed(17));
    for round in 0..12 {
        let is_apache = round % 2 == 0;
        let job = service.submit(if is_apache { apache_job() } else { kubeflow_job() }).await;
        let driver = world.pod(&kubelet, &job, "driver").await;
        driver.log.write(&format!("ValueError: {}", odd_text(random)));
        driver.log.end();
        let end = json!({
            "exitCode": odd_number(random), "reason": odd_text(random), "message": odd_text(random),
            "startedAt": odd_time(random), "finishedAt": odd_time(random),
        });
        driver.set_container("Failed", json!({"terminated": end})).await;
        let warning = world.warn_about(&driver, "FailedMount", &odd_text(random)).await;
        world.admin.merge(&warning, &json!({"lastTimestamp": odd_time(random)})).await.unwrap();
        let status = if is_apache { odd_apache_status } else { odd_kubeflow_status };
        world.write_statuses(&job, &[status(random), status(random), status(random)]).await;
        world.examined(&job).await;
    }
    for spec in [kubeflow_job(), apache_job()] {
        a_healthy_job_succeeds(&world, &service, spec).await;
    }
    // Not even one of them had to be set aside.
    assert_eq!(service.ask("GetStatus", json!({})).await["problems"], Value::Null);
    assert_eq!(items(&service.ask("ListJobs", json!({})).await["jobs"]).len(), 14);
}

/// A world whose replica also has the target `other`, in the second world's namespace.
async fn two_namespaces(clusters: &str) -> (World, World, Proxy, Replica) {
    let (world, other) = (World::new().await, World::new().await);
    let subject =
        json!({"kind": "ServiceAccount", "name": "firesteel", "namespace": world.namespace});
    let bindings =
        format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}/rolebindings", other.namespace);
    other
        .admin
        .merge(&format!("{bindings}/firesteel"), &json!({"subjects": [subject]}))
        .await
        .unwrap();
    let proxy = world.proxy().await;
    let targets = format!(
        "own: {{namespace: $NS, default: true}}, other: {{namespace: {}}}",
        other.namespace
    );
    let service = world.serve(&format!("{clusters}\ntargets: {{{targets}}}")).await;
    (world, other, proxy, service)
}

#[tokio::test]
async fn a_namespace_that_no_operator_watches_holds_up_only_itself() {
    let (world, _other, _proxy, service) =
        two_namespaces("clusters: {default: {max_backlog: 3}}").await;
    let unwatched = service.submit_many(5, kubeflow_job().with(json!({"target": "other"}))).await;
    service.waits_for(&unwatched[4], "OperatorBacklog").await;
    a_healthy_job_succeeds(&world, &service, kubeflow_job()).await;
}

#[tokio::test]
async fn a_cancel_does_not_wait_behind_a_backlog_of_clean_up() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let service = world.serve("").await;
    let live = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    let release = Arc::new(Notify::new());
    proxy.on("DELETE", Action::Hold(release.clone()));
    for job in service.submit_many(300, kubeflow_job().with(json!({"resourceTtl": "0s"}))).await {
        world.play(&service.reaches(&job, JobState::Submitted).await, &["COMPLETED"]).await;
    }
    until(async || world.number("select count(end_time) from jobs").await, |ended| *ended == 300)
        .await;

    service.cancel(&live).await;
    proxy.rule(|_| Action::Pass);
    release.notify_waiters();
    until(async || world.resources().await, Vec::is_empty).await;
    let deletions = proxy.requests("DELETE");
    let own = deletions.iter().position(|request| request.contains(name_of(&live))).unwrap();
    assert!(deletions.len() - own > 50, "it was deletion {own} of {}", deletions.len());
}

#[tokio::test]
async fn a_namespace_whose_writes_hang_holds_up_only_itself() {
    let (world, other, proxy, service) = two_namespaces("").await;
    let elsewhere = kubeflow_job().with(json!({"target": "other"}));
    let to_cancel = service.submit_many(40, elsewhere.clone()).await;
    service.reaches(&to_cancel[39], JobState::Submitted).await;
    let (namespace, never) = (other.namespace.clone(), Arc::new(Notify::new()));
    proxy.rule(move |request| {
        let is_write = request.starts_with("POST") || request.starts_with("DELETE");
        if is_write && request.contains(&namespace) {
            Action::Hold(never.clone())
        } else {
            Action::Pass
        }
    });
    for job in &to_cancel {
        service.cancel(job).await;
    }
    let hanging = service.submit_many(40, elsewhere).await;
    until(async || proxy.requests("POST").len(), |creates| *creates >= 80).await;

    let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    service.cancel(&job).await;
    service.reaches(&job, JobState::Cancelled).await;
    // All that was done before the first of the others had timed out.
    assert_eq!(service.reasons(&hanging[0]).await, ["Queued"]);
    world.gone(&path_of(&job)).await;
}

#[tokio::test]
async fn a_manifest_is_measured_as_the_api_server_would_store_it() {
    let (_world, service) = World::served().await;
    let spec = json!({"text": format!("{HEAD}  arguments: [\"{{{{ '<' * 300000 }}}}\"]")});
    let answer = service.call("SubmitJob", json!({"spec": spec})).await;
    assert_refused(answer, Code::InvalidArgument, "limit of 1 MiB");
}

#[tokio::test]
async fn a_create_that_can_never_be_stored_or_answered_ends_its_job() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let service = world.serve("").await;
    proxy.on("POST", Action::Refuse(500, "etcdserver: request is too large"));
    let job = service.submit(kubeflow_job()).await;
    assert_eq!(service.reaches(&job, JobState::Failed).await.reason, "Rejected");

    proxy.on("POST", Action::Refuse(500, "something is wrong"));
    let job = service.submit(kubeflow_job().with(json!({"timeout": "1s"}))).await;
    assert_eq!(service.reaches(&job, JobState::Failed).await.reason, "Timeout");
}

#[tokio::test]
async fn a_job_whose_row_is_locked_is_set_aside_and_later_misses_nothing() {
    let (world, service) = World::served().await;
    let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    let mut lock = world.database.begin().await.unwrap();
    sqlx::query("select from jobs for update").execute(&mut *lock).await.unwrap();
    world.play(&job, &["RUNNING", "SUCCEEDING", "COMPLETED"]).await;

    a_healthy_job_succeeds(&world, &service, kubeflow_job()).await;
    assert_contains(service.problem("JobSetAside").await, "holds a lock on its row");
    let problem = service.ask("GetStatus", json!({})).await["problems"][0].take();
    assert_eq!([&problem["jobId"], &problem["target"]], [&job.id, &job.target]);
    let cancel = service.call("CancelJob", json!({"jobId": job.id})).await;
    assert_refused(cancel, Code::Unavailable, "cannot be written just now");

    lock.rollback().await.unwrap();
    service.reaches(&job, JobState::Succeeded).await;
    assert_eq!(
        service.reasons(&job).await,
        ["Queued", "Created", "RUNNING", "SUCCEEDING", "COMPLETED"]
    );
    no_problem_is_left(&service).await;
}

#[tokio::test]
async fn a_job_that_cannot_be_written_or_read_is_set_aside_until_it_can() {
    let (world, service) = World::served().await;
    let table = [
        (
            "alter table events add constraint odd check (job_id <> '$ID') not valid",
            "alter table events drop constraint odd",
            "violates check constraint",
        ),
        (
            "update attempts set pods = '7' where job_id = '$ID'",
            "update attempts set pods = '{}' where job_id = '$ID'",
            "cannot be read",
        ),
    ];
    for (damage, repair, told) in table {
        let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
        world.execute(&damage.replace("$ID", &job.id)).await;
        world.play(&job, &["RUNNING", "COMPLETED"]).await;
        a_healthy_job_succeeds(&world, &service, kubeflow_job()).await;
        assert_contains(service.problem("JobSetAside").await, told);
        service.ask("ListJobs", json!({})).await;

        world.execute(&repair.replace("$ID", &job.id)).await;
        service.reaches(&job, JobState::Succeeded).await;
        assert_eq!(service.operator_states(&job).await, ["RUNNING", "COMPLETED"]);
        no_problem_is_left(&service).await;
    }
}

#[tokio::test]
async fn a_queued_job_whose_row_is_locked_lets_the_queue_pass() {
    let (world, service) = World::served().await;
    let target = json!({"target": world.namespace});
    service.ask("Pause", target.clone()).await;
    let first = service.submit(kubeflow_job()).await;
    let mut lock = world.database.begin().await.unwrap();
    sqlx::query("select from jobs for update").execute(&mut *lock).await.unwrap();
    service.ask("Resume", target).await;
    a_healthy_job_succeeds(&world, &service, kubeflow_job()).await;
    lock.rollback().await.unwrap();
    service.reaches(&first, JobState::Submitted).await;
}

#[tokio::test]
async fn a_stored_timeout_beyond_all_range_stops_nothing() {
    let (world, service) = World::served().await;
    let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    let damage = r#"update jobs set due_time = now(), revision = revision + 1,
        time_limits = time_limits || '{"timeout": {"secs": 1000000000000, "nanos": 0}}'"#;
    world.execute(damage).await;
    let next = service.submit(kubeflow_job().with(json!({"timeout": "1s"}))).await;
    service.reaches(&next, JobState::Failed).await;
    world.play(&job, &["COMPLETED"]).await;
    service.reaches(&job, JobState::Succeeded).await;
}

#[tokio::test]
async fn only_the_first_of_thousands_of_unknown_names_get_a_suggestion() {
    let (_world, service) = World::served().await;
    let name = |stem: &str, number: usize| format!("{}{number}", stem.repeat(95));
    let text =
        String::from_iter((0..2400).map(|number| format!("{{{{ {} }}}}\n", name("a", number))));
    let declared = Vec::from_iter((0..256).map(|number| json!({"name": name("b", number)})));
    let template = json!({"name": "t", "text": text, "parameters": declared});
    let refusal = service.call("PutTemplate", json!({"template": template})).await.unwrap_err();
    let told = refusal.message().matches("is neither declared").count();
    assert_contains(refusal.message(), &format!("and {} more", 10 - told));
}
