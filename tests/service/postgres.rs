//! Postgres as it is really run: locked, read-only, away, failed over, and with a clock of its own.

use std::{process::Command, time::Duration};

use firesteel::dev::{Postgres, Process, Scratch, free_port};
use nix::sys::signal::Signal;

use crate::support::*;

/// A world on a Postgres of its own, which a test may break.
async fn own_server() -> (World, Postgres, Scratch) {
    let (mut world, folder) = (World::new().await, Scratch::new().unwrap());
    let postgres = Postgres::start(folder.path(), &["fsync=off"]).await.unwrap();
    world.database_url = postgres.url("postgres");
    world.database = sqlx::PgPool::connect_lazy(&world.database_url).unwrap();
    (world, postgres, folder)
}

async fn readiness_is(replica: &Replica, status: &str) -> String {
    until(async || replica.http("/readyz").await, |answer| answer.contains(status)).await
}

#[tokio::test]
async fn a_statement_whose_caller_has_gone_ends_in_postgres_too() {
    let (world, service) = World::served().await;
    let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    let mut lock = world.database.begin().await.unwrap();
    sqlx::query("lock table jobs").execute(&mut *lock).await.unwrap();
    let backends = "select count(*) from pg_stat_activity
        where datname = current_database() and application_name = 'firesteel'";
    for _ in 0..150 {
        let poll = service.call("GetJob", json!({"jobId": job.id}));
        assert!(!matches!(tokio::time::timeout(Duration::from_millis(100), poll).await, Ok(Ok(_))));
        // The pool's 12, the listener, and a few that have yet to notice their end.
        let count = world.number(backends).await;
        assert!(count <= 17, "{count} backends");
    }
    lock.rollback().await.unwrap();
    world.play(&job, &["COMPLETED"]).await;
    service.reaches(&job, JobState::Succeeded).await;
}

#[tokio::test]
async fn a_database_that_cannot_hold_every_text_is_refused_at_start() {
    let mut world = World::new().await;
    let name = format!("{}latin", world.namespace);
    world.execute(&format!("create database {name} encoding 'LATIN1' template template0")).await;
    world.database_url = Servers::shared().postgres.url(&name);
    let mut command = tokio::process::Command::from(world.command(""));
    command
        .args(["--listen", "127.0.0.1:0"])
        .stderr(std::process::Stdio::piped())
        .kill_on_drop(true);
    let ran = finish(command.spawn().unwrap()).await;
    assert_eq!(ran.code, 2);
    assert_contains(ran.err, "its encoding is LATIN1");
}

#[tokio::test]
async fn a_replica_waits_for_a_database_that_is_away() {
    let mut world = World::new().await;
    let relay = world.relay_to(&Servers::shared().postgres).await;
    relay.set(Flow::Cut);
    let [address, http] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let mut command: Command = world.command("");
    command.args(["--listen", &address, "--http-listen", &http]);
    let log = world.folder().join("log");
    let is_waiting = || async {
        std::fs::read_to_string(&log).is_ok_and(|log| log.contains("waiting for the database"))
    };
    let _replica = Process::serve(&mut command, Signal::SIGKILL, &log, is_waiting).await.unwrap();
    assert_contains(http_get(&http, "/healthz").await, "200");
    assert_contains(http_get(&http, "/readyz").await, "503");

    relay.set(Flow::Open);
    until(async || http_get(&http, "/readyz").await, |answer| answer.contains("200 OK")).await;
    Service::at(&address, None).submit(kubeflow_job()).await;
}

#[tokio::test]
async fn a_read_only_database_is_not_ready_and_can_still_be_read() {
    let (world, _postgres, _folder) = own_server().await;
    let service = world.serve("").await;
    let job = service.submit(kubeflow_job()).await;
    world.set_read_only(true).await;
    assert_contains(readiness_is(&service, "503").await, "read-only");
    let is_down = |line: &str| line.starts_with("firesteel_database_up") && line.ends_with(" 0");
    until(async || service.http("/metrics").await, |metrics| metrics.lines().any(is_down)).await;
    assert_eq!(service.get(&job).await.id, job.id);

    world.set_read_only(false).await;
    readiness_is(&service, "200 OK").await;
    service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
}

/// Starts a synchronous standby, and names it first in the world's URL.
async fn add_standby(world: &mut World, primary: &Postgres) -> (Postgres, Scratch) {
    let folder = Scratch::new().unwrap();
    let standby = primary.standby(folder.path()).await.unwrap();
    // No commit is then lost, so a failover needs nobody.
    world.execute("alter system set synchronous_standby_names = '*'").await;
    world.execute("select pg_reload_conf()").await;
    let synchronous = "select count(*) from pg_stat_replication where sync_state = 'sync'";
    until(async || world.number(synchronous).await, |count| *count == 1).await;
    let hosts = format!("@127.0.0.1:{},127.0.0.1:", standby.port);
    world.database_url =
        primary.url("postgres?target_session_attrs=read-write").replace("@127.0.0.1:", &hosts);
    (standby, folder)
}

#[tokio::test]
async fn a_standby_that_is_behind_never_denies_an_accepted_job() {
    let (mut world, mut primary, _folder) = own_server().await;
    let (standby, _standby_folder) = add_standby(&mut world, &primary).await;
    let service = world.serve("").await;
    world.database = sqlx::PgPool::connect_lazy(&standby.url("postgres")).unwrap();
    let migrated = "select count(*) from pg_tables where tablename = 'schedules'";
    until(async || world.number(migrated).await, |count| *count == 1).await;
    world.execute("select pg_wal_replay_pause()").await;
    let paused = "select count(*) where pg_get_wal_replay_pause_state() = 'paused'";
    until(async || world.number(paused).await, |count| *count == 1).await;
    let job = service.submit(kubeflow_job()).await;

    primary.crash();
    readiness_is(&service, "read-only").await;
    let refusal = service.call("GetJob", json!({"jobId": job.id})).await.unwrap_err();
    assert_eq!(refusal.code(), Code::Unavailable, "{}", refusal.message());

    world.execute("select pg_promote()").await;
    readiness_is(&service, "200 OK").await;
    assert_eq!(service.get(&job).await.id, job.id);
}

#[tokio::test]
async fn of_several_hosts_the_primary_is_used_and_then_its_promoted_standby() {
    let (mut world, mut primary, _folder) = own_server().await;
    let (standby, _standby_folder) = add_standby(&mut world, &primary).await;
    let service = world.serve("").await;
    let job = service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;

    primary.crash();
    world.play(&job, &["RUNNING", "COMPLETED"]).await;
    assert_contains(readiness_is(&service, "read-only").await, "503");
    world.database = sqlx::PgPool::connect_lazy(&standby.url("postgres")).unwrap();
    world.execute("select pg_promote()").await;

    service.reaches(&job, JobState::Succeeded).await;
    assert_eq!(service.operator_states(&job).await, ["RUNNING", "COMPLETED"]);
    service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_replica_whose_clock_is_slow_goes_by_the_databases() {
    let (world, mirroring) = World::served().await;
    mirroring.mirrors(&world).await;
    let slow = Replica::start(with_clock(world.command(""), "-5m").await, &world).await;
    let before = jiff::Timestamp::now() - Duration::from_secs(10);
    let job =
        slow.submit(kubeflow_job().with(json!({"timeout": "120s", "queueTimeout": "120s"}))).await;
    assert!(instant(job.create_time) > before, "{:?}", job.create_time);

    world.play(&job, &["RUNNING"]).await;
    mirroring.reaches(&job, JobState::Running).await;
    mirroring.ask("Sweep", json!({})).await;
    assert_eq!(mirroring.get(&job).await.state(), JobState::Running);
    // The lines of its log have its own time, which shows that its clock was wrong indeed.
    let line: Value = slow.log().lines().next().unwrap().parse().unwrap();
    assert!(
        line["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
            < before - Duration::from_mins(3)
    );
}
