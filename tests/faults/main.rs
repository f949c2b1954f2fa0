//! The four promises under faults. Three replicas serve callers and a scripted operator while
//! they, Postgres and the API server are broken at random. Then a checker compares what the callers
//! were told, what the operator wrote, the tables, and the API server's audit log.
//!
//! The seed fixes the faults, their pauses and the jobs. How they interleave is up to the machine.

#[path = "../support/mod.rs"]
mod support;

mod backlog;
mod callers;
mod checker;
mod disasters;
mod faults;
mod files;
mod hostility;
mod notifications;
mod operator;
mod restore;
mod schedules;
mod upgrade;

use std::{cell::Cell, env, fs, time::Instant};

use fastrand::Rng;
use firesteel::dev::Scratch;
use futures::future::join_all;

use callers::Callers;
use checker::Evidence;
use disasters::Rehearsal;
use faults::{Goal, Storm};
use files::Files;
use operator::Operator;
use schedules::Schedules;
use support::*;

#[tokio::test(flavor = "multi_thread")]
async fn short_run() {
    run(Goal { jobs: 0, faults: 0 }, 20).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes a quarter of an hour or more"]
async fn long_run() {
    let (jobs, faults) = (number_in("FIRESTEEL_JOBS", 10_000), number_in("FIRESTEEL_FAULTS", 200));
    run(Goal { jobs, faults }, 200).await;
}

fn number_in(variable: &str, default: usize) -> usize {
    env::var(variable).map_or(default, |number| number.parse().expect("a number"))
}

/// Goes on until each kind of fault has had a turn, and the goal has been reached. The target is limited
/// to `live_jobs`, and there are twice as many callers, so that the limit is always pressed.
async fn run(goal: Goal, live_jobs: usize) {
    let seed = number_in("FIRESTEEL_SEED", 1) as u64;
    let (mut random, started) = (Rng::with_seed(seed), Instant::now());

    let audit = Scratch::new().unwrap();
    let mut flags = checker::audit_flags(audit.path());
    // Etcd then forgets sooner than an outage ends, so that some gaps cannot be closed.
    flags.push("--etcd-compaction-interval=10s".to_owned());
    let flags = Vec::from_iter(flags.iter().map(String::as_str));
    // A new standby must find the log that was written while it was being copied.
    let mut servers = Servers::start(&["fsync=off", "wal_keep_size=1GB"], &flags).await;

    let mut world = World::on(&servers).await;
    let second_proxy = world.proxy_to(&servers.kubernetes).await;
    let kubeconfig = fs::read_to_string(world.folder().join("kubeconfig")).unwrap();
    let proxy = world.proxy_to(&servers.kubernetes).await;
    let relay = world.relay_to(&servers.postgres).await;
    let receiver = Receiver::start().await;
    // Kubernetes Events and special jobs take most of the API server's time, so a long run saves on both.
    let publishes = !goal.is_long();
    let targets = format!(
        "clusters: {{default: {{publish_events: {publishes}}}}}\n\
         targets: {{a: {{namespace: $NS, resource_ttl: 1s, record_ttl: 5s, timeout: 4m, limits: {{jobs: {live_jobs}}}}}}}"
    );
    let config = format!(
        "{targets}\nstorage: file:///$FOLDER/{}\nnotifications: {{all: {{url: '{}', targets: [a], when: [failed]}}}}",
        files::FOLDER,
        receiver.url
    );
    // Their clocks are further apart than a job's timeout.
    let commands =
        join_all(["-5m", "+0", "+5m"].map(|offset| with_clock(world.command(&config), offset)))
            .await;
    let (mut replicas, upgrades) = match upgrade::start_release(&world, &targets).await {
        Some(replicas) => (replicas, Some(commands)),
        None => {
            (join_all(commands.into_iter().map(|each| Replica::start(each, &world))).await, None)
        }
    };

    let rehearsal = Rehearsal { config: config.clone(), proxy: second_proxy, kubeconfig };
    let (callers, files, operator) =
        (Callers::of(&replicas), Files::on(&replicas), Operator::new(&world).await);
    let storm = Storm::new(goal, &callers);
    let is_calm = Cell::new(false);
    let [a, b, c, d, e] = [(); 5].map(|()| random.fork());
    let course = async {
        let mut of_release = 0;
        if let Some(commands) = upgrades {
            of_release = upgrade::roll(&mut replicas, commands, &callers, goal.jobs / 4).await;
        }
        world.execute(hostility::NOTE_SAVED_LOGS).await;
        callers.special_share.set(if goal.is_long() { 0.08 } else { 0.4 });
        let (schedules, first_cursor) =
            (Schedules::put(&replicas).await, world.number("select last_cursor()").await);
        let recovery = async {
            tokio::join!(
                storm.break_replicas(&mut replicas, &world, rehearsal, a),
                storm.break_postgres(&mut servers.postgres, &relay, &world, b),
                storm.break_cluster(&mut servers.kubernetes, &proxy, &world, c),
            );
            is_calm.set(true);
            schedules.stop(&world).await;
            until(async || callers.jobs_open(), |open| *open == 0).await;
            checker::wait_for_sweep(&world).await;
            let events = world.number("select count(*) from events").await;
            backlog::wait_until_gone(async || events - callers.shortest_feed() as i64).await;
        };
        tokio::select! {
            () = recovery => {}
            () = schedules.keep_editing(&is_calm) => unreachable!(),
            () = files.keep_uploading(&is_calm) => unreachable!(),
        }
        (schedules, first_cursor, of_release)
    };
    let (schedules, first_cursor, of_release) = tokio::select! {
        ran = course => ran,
        () = callers.submit(2 * live_jobs, &is_calm, d) => unreachable!(),
        () = callers.follow_feed(3, e) => unreachable!(),
        () = operator.run() => unreachable!(),
        () = backlog::keep_short(&world, &callers) => unreachable!(),
        () = storm.keep_reporting() => unreachable!(),
    };

    let lives = operator.lives();
    let of_schedules = schedules.check(&world, &lives).await;
    let evidence = Evidence::gather(&world, audit.path(), callers.told(), lives).await;
    let (summaries, violations): (Vec<_>, Vec<_>) = [
        (storm.summary(), storm.violations.take()),
        (evidence.summary(), evidence.violations(live_jobs, of_release)),
        of_schedules,
        files.check(&world).await,
        notifications::check(&world, &receiver, first_cursor).await,
    ]
    .into_iter()
    .unzip();
    println!("seed {seed}, {:.0?}\n{}", started.elapsed(), summaries.join("\n"));
    let violations = violations.concat();
    assert!(
        violations.is_empty(),
        "{} violations, among them {:#?}",
        violations.len(),
        &violations[..violations.len().min(20)]
    );
}
