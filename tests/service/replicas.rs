//! Replicas that stop, die or freeze, and an API server that restarts.

use nix::sys::signal::Signal;

use crate::support::*;

async fn leader_and_standby() -> (World, Replica, Replica, Job) {
    let (world, leader) = World::served().await;
    leader.mirrors(&world).await;
    let standby = world.serve("").await;
    let job = standby.reaches(&standby.submit(kubeflow_job()).await, JobState::Submitted).await;
    (world, leader, standby, job)
}

#[tokio::test]
async fn a_killed_leaders_lease_runs_out_within_ten_seconds_and_is_taken() {
    let (world, mut leader, standby, job) = leader_and_standby().await;
    leader.kill().await;
    assert!(
        world.number("select ceil(extract(epoch from expire_time - now())) from leases").await
            <= 10
    );
    world.play(&job, &["RUNNING", "COMPLETED"]).await;
    standby.reaches(&job, JobState::Succeeded).await;
    assert_eq!(standby.reasons(&job).await, ["Queued", "Created", "RUNNING", "COMPLETED"]);
}

#[tokio::test]
async fn a_stopping_leader_hands_over_its_lease_and_its_streams() {
    let (world, mut leader, standby, job) = leader_and_standby().await;
    let mut stream = leader
        .client
        .jobs()
        .watch_events(message::<firesteel::proto::WatchEventsRequest>(json!({})))
        .await
        .unwrap()
        .into_inner();
    stream.message().await.unwrap();
    leader.terminate().await;
    assert_eq!(stream.message().await.unwrap_err().code(), Code::Unavailable);
    assert_eq!(
        world.number("select count(*) from leases where epoch = 1 and expire_time > now()").await,
        0
    );
    world.play(&job, &["RUNNING"]).await;
    standby.reaches(&job, JobState::Running).await;
}

#[tokio::test]
async fn a_replica_tells_the_others_what_it_has_written() {
    let (world, service) = World::served().await;
    let mut listener = sqlx::postgres::PgListener::connect_with(&world.database).await.unwrap();
    listener.listen("firesteel").await.unwrap();
    let mut told = async || {
        let notification = tokio::time::timeout(PATIENCE, listener.recv()).await.unwrap().unwrap();
        notification.payload().parse::<Value>().unwrap()["signals"].take()
    };
    service.ask("Pause", json!({"target": world.namespace})).await;
    assert_eq!(told().await, json!(["Room"]));
    // An arrival is its own replica's business, so the next news is of the cancellation.
    let job = service.submit(kubeflow_job()).await;
    service.ask("CancelJob", json!({"jobId": job.id})).await;
    assert_eq!(told().await, json!(["Events", "Room"]));
}

#[tokio::test]
async fn behind_a_pooler_a_replica_learns_of_anothers_writes_without_listening() {
    let world = World::new().await;
    let start = async || {
        let mut command = world.command("");
        command.arg("--pooled");
        Replica::start(command, &world).await
    };
    let (leader, other) = (start().await, start().await);
    let job = leader.submit(kubeflow_job()).await;
    let (ended, ()) = tokio::join!(other.client.wait(&job.id), world.play(&job, &["COMPLETED"]));
    assert_eq!(ended.unwrap().state(), JobState::Succeeded);
    let listening = "select count(*) from pg_stat_activity where query like 'LISTEN%' and datname = current_database()";
    assert_eq!(world.number(listening).await, 0);
}

#[tokio::test]
async fn a_frozen_leader_holds_no_lock_and_is_fenced_when_it_wakes() {
    let (world, mut leader, standby, job) = leader_and_standby().await;
    // Holding the feed's lock keeps the leader inside a write for as long as it takes to freeze it.
    let blocker = world.lock_feed().await;
    world.play(&job, &["SUBMITTED"]).await;
    world.writer_waits_for_feed().await;
    leader.process.signal(Signal::SIGSTOP);
    blocker.rollback().await.unwrap();

    standby.reaches(&standby.submit(kubeflow_job()).await, JobState::Submitted).await;
    world.play(&job, &["RUNNING"]).await;
    standby.reaches(&job, JobState::Running).await;
    leader.process.signal(Signal::SIGCONT);
    world.play(&job, &["COMPLETED"]).await;
    until(async || leader.log(), |log| log.contains("gives up the cluster")).await;
    leader.reaches(&job, JobState::Succeeded).await;
    assert_eq!(
        leader.reasons(&job).await,
        ["Queued", "Created", "SUBMITTED", "RUNNING", "COMPLETED"]
    );
}

#[tokio::test]
async fn statuses_from_before_a_restart_of_the_api_server_are_all_recovered() {
    let mut servers = Servers::start(&["fsync=off"], &[]).await;
    let world = World::on(&servers).await;
    let mut service = world.serve("").await;
    service.mirrors(&world).await;
    let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    service.terminate().await;
    world.play(&job, &["SUBMITTED", "RUNNING", "SUCCEEDING", "COMPLETED"]).await;
    servers.kubernetes.crash();
    servers.kubernetes.resume().await.unwrap();
    let proxy = world.proxy_to(&servers.kubernetes).await;

    let service = world.serve("").await;
    service.reaches(&job, JobState::Succeeded).await;
    assert_eq!(
        service.reasons(&job).await,
        ["Queued", "Created", "SUBMITTED", "RUNNING", "SUCCEEDING", "COMPLETED"]
    );
    assert!(!proxy.requests("resourceVersionMatch=Exact").is_empty());
}
