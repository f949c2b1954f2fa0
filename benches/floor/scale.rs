//! Fifty clusters on one installation.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::body::Body;
use firesteel::dev::Scratch;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, future::join_all, stream};
use tokio::{
    sync::{Barrier, mpsc},
    time::{interval, sleep},
};

use crate::{
    measure::{millis, quantile, report, time},
    support::*,
};

const CLUSTERS: usize = 50;
/// A little more than the aim is offered, so that a rate above it can show.
const JOBS_EACH: usize = 26;
/// Each job changes once a second, for as many seconds.
const CHANGES: usize = 8;

async fn config(world: &World) -> String {
    let mut config = world.many_clusters(CLUSTERS).await;
    // The one API server could not take as many Kubernetes Events.
    for cluster in config["clusters"].as_object_mut().unwrap().values_mut() {
        cluster["publish_events"] = false.into();
    }
    serde_saphyr::to_string(&config).unwrap()
}

/// Times how long the leases take to spread after each change of the replicas.
pub async fn balance(servers: &Servers) {
    let world = World::on(servers).await;
    let config = config(&world).await;
    let spread = async |what: &str, expected: &[i64], gone: u32| {
        let query =
            "select count(*) from leases where expire_time > now() and holder not like '%/' || $1
                     group by holder order by 1";
        let read = || sqlx::query_scalar(query).bind(gone.to_string()).fetch_all(&world.database);
        let even = until(async || read().await.unwrap(), |spread: &Vec<i64>| spread == expected);
        report(what, "s", [time(even).await.as_secs_f64(), 30.0]);
    };
    let _first = world.serve(&config).await;
    spread("Until one replica leads 50 clusters", &[50], 0).await;
    let _second = world.serve(&config).await;
    spread("Until they are even, after a second has joined", &[25, 25], 0).await;
    let (mut third, mut fourth) = tokio::join!(world.serve(&config), world.serve(&config));
    spread("After two more have joined", &[12, 12, 13, 13], 0).await;
    fourth.terminate().await;
    spread("After one has been stopped", &[16, 17, 17], 0).await;
    let killed = third.process.id();
    third.kill().await;
    spread("After one has been killed", &[25, 25], killed).await;
}

/// With a synchronous standby that answers 5 ms late, against the same with one lane for all writes.
pub async fn feed(servers: &Servers) {
    let folder = Scratch::new().unwrap();
    let standby = servers.postgres.standby(folder.path()).await.unwrap();
    let late = ["recovery_min_apply_delay = '5ms'", "synchronous_standby_names = ''"];
    set(&standby.url("postgres"), &late).await;
    let (ours, floor) = (feed_round(servers, 32).await, feed_round(servers, 1).await);
    let rows = [
        ("Events recorded from 50 watches", "/s"),
        ("A watch's line to a client's event, median", "ms"),
        ("The same, p99", "ms"),
        ("SubmitJob meanwhile, median", "ms"),
        ("A bare commit", "ms"),
    ];
    for (row, (what, unit)) in rows.into_iter().enumerate() {
        report(what, unit, [ours[row], floor[row]]);
    }
}

async fn set(url: &str, settings: &[&str]) {
    let database = sqlx::PgPool::connect(url).await.unwrap();
    let statements = settings.iter().map(|setting| format!("alter system set {setting}"));
    for statement in statements.chain(["select pg_reload_conf()".to_owned()]) {
        sqlx::raw_sql(sqlx::AssertSqlSafe(statement)).execute(&database).await.unwrap();
    }
}

/// One API server on two cores cannot take statuses at this rate. So they are written while the service
/// is away, and a proxy then lets each watch have its own at the rate's pace.
async fn feed_round(servers: &Servers, lanes: usize) -> [f64; 5] {
    let world = World::on(servers).await;
    let proxy = world.proxy_to(&servers.kubernetes).await;
    let mut replica = world.serve(&config(&world).await).await;
    let jobs = start_jobs(&world, &replica).await;
    let cursor = replica.ask("WatchEvents", json!({})).await["cursor"].take();
    replica.ask("Pause", json!({"target": "c0"})).await;
    replica.terminate().await;
    for state in ["RUNNING", "UNKNOWN"].into_iter().cycle().take(CHANGES) {
        let write = async |job| {
            drop(world.admin.set_status(&path_of(job), &kubeflow_status(state)).await.unwrap())
        };
        stream::iter(&jobs).for_each_concurrent(16, write).await;
    }

    let pacer =
        Arc::new(Pacer { start: Barrier::new(CLUSTERS + 1), let_through: Mutex::default() });
    proxy.rule(pacer.clone().rule());
    replica.restart().await;
    world.execute(&format!("create or replace function feed_lanes() returns integer language sql immutable as 'select {lanes}'")).await;
    set(
        &world.database_url,
        &["synchronous_commit = remote_apply", "synchronous_standby_names = '*'"],
    )
    .await;
    let events = replica.client.events(message(json!({"cursor": cursor})));
    // No event of a job is missing or doubled, whatever its reason.
    let mut indexes = HashMap::new();
    let events = events.inspect_ok(|event| {
        let last = indexes.insert(event.job_id.clone(), event.index);
        assert!(last.is_none_or(|last| event.index == last + 1), "{event:?} follows {last:?}");
    });
    let events = events
        .try_filter(|event| std::future::ready(matches!(&*event.reason, "RUNNING" | "UNKNOWN")));
    let arrivals = events.map_ok(|event| (event.job_id, Instant::now()));
    let arrivals = arrivals.take(jobs.len() * CHANGES).try_collect::<Vec<_>>();
    pacer.start.wait().await;
    let (started, mut submits) = (Instant::now(), Vec::new());
    let keep_submitting = async {
        loop {
            submits.push(millis(
                time(replica.submit(kubeflow_job().with(json!({"target": "c0"})))).await,
            ));
            sleep(Duration::from_millis(100)).await;
        }
    };
    let arrivals = tokio::select! {
        arrivals = arrivals => arrivals.unwrap(),
        () = keep_submitting => unreachable!(),
    };
    let rate = arrivals.len() as f64 / started.elapsed().as_secs_f64();
    replica.terminate().await;
    let mut commits = Vec::new();
    for _ in 0..50 {
        commits.push(millis(
            time(world.execute("update installation set last_sweep_time = now()")).await,
        ));
    }
    set(&world.database_url, &["synchronous_standby_names = ''"]).await;

    let mut let_through = pacer.let_through.lock().unwrap();
    let mut delays = Vec::new();
    for (job, arrived) in arrivals {
        let line = let_through.get_mut(&job).and_then(VecDeque::pop_front);
        delays
            .push(millis(arrived - line.expect("an event has come by another way than the pacer")));
    }
    [
        rate,
        quantile(delays.clone(), 0.5),
        quantile(delays, 0.99),
        quantile(submits, 0.5),
        quantile(commits, 0.5),
    ]
}

async fn start_jobs(world: &World, service: &Service) -> Vec<Job> {
    let spec = |cluster| kubeflow_job().with(json!({"target": format!("c{cluster}")}));
    let mut jobs = Vec::new();
    for cluster in 0..CLUSTERS {
        jobs.extend(service.submit_many(JOBS_EACH, spec(cluster)).await);
    }
    let seen = async || world.number("select count(resource_version) from attempts").await;
    until(seen, |seen| *seen == jobs.len() as i64).await;
    join_all(jobs.iter().map(|job| service.get(job))).await
}

struct Pacer {
    /// For the watches and the benchmark.
    start: Barrier,
    /// When each job's statuses were let through.
    let_through: Mutex<HashMap<String, VecDeque<Instant>>>,
}

impl Pacer {
    /// Paces the first watch of each namespace's Kubeflow resources.
    fn rule(self: Arc<Self>) -> impl FnMut(&str) -> Action + Send {
        let mut paced = 0;
        move |request| {
            if !(request.contains("sparkoperator") && request.contains("watch=true"))
                || paced == CLUSTERS
            {
                return Action::Pass;
            }
            let (pacer, place) = (self.clone(), paced);
            paced += 1;
            Action::Edit(Arc::new(move |body| pacer.clone().pace(body, place)))
        }
    }

    fn pace(self: Arc<Self>, body: Body, place: usize) -> Body {
        // The API server drops a watch that is read slowly, so all of it is read at once.
        let (sender, mut lines) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let mut body =
                body.into_data_stream().map_err(std::io::Error::other).into_async_read().lines();
            while let Ok(Some(line)) = body.try_next().await {
                let change: Value = line.parse().unwrap();
                let job = change["object"]["metadata"]["labels"]["firesteel.dev/job-id"].as_str();
                let job = job.filter(|_| change["type"] == "MODIFIED").map(str::to_owned);
                _ = sender.send((job, line + "\n"));
            }
        });
        Body::from_stream(async_stream::stream! {
            let period = Duration::from_secs(1) / JOBS_EACH as u32;
            self.start.wait().await;
            sleep(period * place as u32 / CLUSTERS as u32).await;
            let mut ticks = interval(period);
            while let Some((job, line)) = lines.recv().await {
                if let Some(job) = job {
                    ticks.tick().await;
                    self.let_through.lock().unwrap().entry(job).or_default().push_back(Instant::now());
                }
                yield Ok::<_, std::io::Error>(line);
            }
        })
    }
}
