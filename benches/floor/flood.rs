//! Greedy callers send the worst that they can, while a modest one submits jobs.
//!
//! If `FIRESTEEL_CGROUP` names the folder of a cgroup, the replica runs in it, under its cap.

use std::{cell::Cell, process::Command, time::Duration};

use firesteel::proto::{
    BatchSubmitJobsRequest, ListJobsRequest, SubmitJobRequest, WatchEventsRequest,
};
use futures::future::join_all;
use tokio::time::sleep;

use crate::{measure::*, rig, support::*};

/// Makes the benchmark's own program the greedy callers.
pub const CALLERS_COMMAND: &str = "greedy-callers";

const GREEDY: [&str; 3] = ["first", "second", "third"];
const CONNECTIONS_EACH: usize = 8;
/// A greedy caller ignores what it is told, and waits only this long after each answer.
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug)]
enum Flood {
    EmptyRequests,
    HugeRequests,
    HugeManifests,
    RenderBombs,
    LongLists,
    UnreadStreams,
}

impl Flood {
    const ALL: [Self; 6] = [
        Self::EmptyRequests,
        Self::HugeRequests,
        Self::HugeManifests,
        Self::RenderBombs,
        Self::LongLists,
        Self::UnreadStreams,
    ];

    async fn keep_sending(self, address: &str, token: &str) {
        let caller = Service::at(address, Some(token));
        loop {
            self.send(&caller).await;
            sleep(PAUSE).await;
        }
    }

    async fn send(self, caller: &Service) {
        let mut jobs = caller.client.jobs();
        let request = |text: String| message::<SubmitJobRequest>(json!({"spec": {"text": text}}));
        let batch = |requests| BatchSubmitJobsRequest { requests };
        match self {
            Self::EmptyRequests => {
                _ = jobs.batch_submit_jobs(batch(vec![Default::default(); 200_000])).await;
            }
            Self::HugeRequests => _ = jobs.submit_job(request("x".repeat(15 << 20))).await,
            Self::HugeManifests => {
                let text = format!("{HEAD}  arguments: {{{{ [1] * 90000 }}}}\n  nonsense: 1");
                _ = jobs.batch_submit_jobs(batch(vec![request(text); 64])).await;
            }
            Self::RenderBombs => {
                let text = "{% set n = namespace(x='a') %}\
                            {% for i in range(40) %}{% set n.x = n.x ~ n.x %}{% endfor %}";
                _ = jobs.submit_job(request(text.to_owned())).await;
            }
            Self::LongLists => {
                let labels = [("size".to_owned(), "large".to_owned())].into();
                let filter = Some(firesteel::proto::JobFilter { labels, ..Default::default() });
                let request = ListJobsRequest { filter, page_size: 1000, ..Default::default() };
                _ = jobs.list_jobs(request).await;
            }
            Self::UnreadStreams => {
                let request = WatchEventsRequest { from_start: true, ..Default::default() };
                let _unread = join_all(
                    (0..4).map(async |_| caller.client.jobs().watch_events(request.clone()).await),
                )
                .await;
                sleep(Duration::from_secs(5)).await;
            }
        }
    }
}

pub async fn run(servers: &Servers) {
    let world = World::on(servers).await;
    let tokens = Value::from_iter(GREEDY.iter().chain(&["modest"]).map(|t| (*t, [digest(t)])));
    let who = Vec::from_iter(GREEDY.iter().chain(&["modest"]).map(|name| format!("token:{name}")));
    let config = json!({
        "targets": {"etl": {"namespace": "$NS", "limits": {"queued": 10_000_000}}},
        "auth": {"tokens": tokens, "grants": [{"who": who, "role": "admin"}]},
    });
    let command = world.command(&serde_saphyr::to_string(&config).unwrap());
    let replica = Replica::start(in_cgroup(command), &world).await;
    let modest = replica.as_holder_of("modest");
    modest.ask("Pause", json!({"target": "etl"})).await;
    let labels = Value::from_iter((0..63).map(|key| (format!("{key:0512}"), "x".repeat(512))));
    let large = kubeflow_job().with(json!({"labels": labels.with(json!({"size": "large"}))}));
    for _ in 0..3 {
        modest.submit_many(100, large.clone()).await;
    }

    for name in Flood::ALL.iter().map(|flood| format!("{flood:?}")).chain(["All".to_owned()]) {
        let peak = Cell::new(0.0_f64);
        let round = async || {
            // Reading the memory stalls both this task and the replica, so it is not done during a p99.
            let watch_memory = async |seconds| {
                for _ in 0..10 * seconds {
                    peak.set(peak.get().max(replica.memory()));
                    sleep(Duration::from_millis(100)).await;
                }
            };
            // The last flood needs a moment to end.
            sleep(Duration::from_secs(2)).await;
            let idle = p99(&modest).await;
            let _callers = start(&replica.address, &name);
            watch_memory(2).await;
            let flooded = p99(&modest).await;
            watch_memory(2).await;
            [flooded, idle]
        };
        let figures = medians(round).await;
        report(&format!("{name}, peak {:.0} MB: p99 of SubmitJob", peak.get()), "ms", figures);
    }
}

/// Of 500 submissions in about five seconds, none of which may fail.
async fn p99(caller: &Service) -> f64 {
    let mut times = Vec::new();
    for _ in 0..500 {
        times.push(millis(time(rig::submit(caller)).await));
        sleep(Duration::from_millis(7)).await;
    }
    quantile(times, 0.99)
}

/// Floods until the child is dropped. Real callers are on other machines, so these have a process of their
/// own, which runs on one processor and only while that is idle: their work is not to be counted as the
/// modest caller's wait.
fn start(address: &str, floods: &str) -> tokio::process::Child {
    let mut callers = tokio::process::Command::new("taskset");
    callers
        .args(["--cpu-list", "0", "chrt", "--idle", "0"])
        .arg(std::env::current_exe().unwrap())
        .args([CALLERS_COMMAND, address, floods]);
    callers.kill_on_drop(true).spawn().unwrap()
}

/// `name` is that of one flood, or `All`.
pub async fn be_greedy(address: &str, name: &str) {
    let floods = Vec::from_iter(
        Flood::ALL.into_iter().filter(|flood| name == "All" || format!("{flood:?}") == name),
    );
    let connections = (0..GREEDY.len() * CONNECTIONS_EACH).map(|number| {
        let (token, flood) =
            (GREEDY[number % GREEDY.len()], floods[number / GREEDY.len() % floods.len()]);
        flood.keep_sending(address, token)
    });
    join_all(connections).await;
}

fn in_cgroup(command: Command) -> Command {
    let Some(cgroup) = std::env::var_os("FIRESTEEL_CGROUP") else { return command };
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"echo $$ >"$0/cgroup.procs" && exec "$@""#]).arg(cgroup);
    shell.arg(command.get_program()).args(command.get_args());
    shell.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.current_dir(command.get_current_dir().unwrap());
    shell
}
