//! The faults. Replicas, Postgres and the cluster each have one at a time, so up to three overlap.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
    fmt::Debug,
    ops::Range,
    time::Duration,
};

use fastrand::Rng;
use firesteel::dev::{Kubernetes, Postgres, Scratch};
use nix::sys::signal::Signal;

use crate::{
    callers::Callers,
    disasters::{self, Rehearsal},
    hostility,
    support::*,
};

#[derive(Clone, Copy, Debug)]
enum Victim {
    Mirroring,
    Any,
}

#[derive(Clone, Copy, Debug)]
enum OfReplica {
    Kill(Victim),
    Terminate(Victim),
    Freeze(Victim),
    /// All are away for longer than etcd remembers, and someone deletes what has ended meanwhile.
    LongOutage,
    /// A second service runs on a copy of the database.
    Rehearsal,
}

#[derive(Clone, Copy, Debug)]
enum OfPostgres {
    PostgresCrash,
    Failover,
    PostgresLink(Flow),
    HeldLock,
    ReadOnly,
}

#[derive(Clone, Copy, Debug)]
enum OfCluster {
    ApiServerRestart,
    ClusterLink(Flow),
    LostCreateAnswers,
    ExpiredPosition,
    Refusals(u16),
    RotatedToken,
    KubeletErrors,
    UnservedKind,
}

/// In a long run faults come in waves of so many, and jobs catch up in between.
const WAVE: usize = 24;

/// What a run must reach.
#[derive(Clone, Copy)]
pub struct Goal {
    pub jobs: usize,
    pub faults: usize,
}

impl Goal {
    pub fn is_long(self) -> bool {
        self.jobs > 0
    }
}

pub struct Storm<'a> {
    goal: Goal,
    callers: &'a Callers,
    /// How many jobs had ended before the first fault.
    head_start: OnceCell<usize>,
    passed: RefCell<BTreeMap<String, usize>>,
    /// Those that show only while a fault lasts.
    pub violations: RefCell<Vec<String>>,
    /// Where Postgres has its data since the last failover.
    primary_folder: RefCell<Option<Scratch>>,
}

impl<'a> Storm<'a> {
    pub fn new(goal: Goal, callers: &'a Callers) -> Self {
        Self {
            goal,
            callers,
            head_start: OnceCell::new(),
            passed: RefCell::default(),
            violations: RefCell::default(),
            primary_folder: RefCell::default(),
        }
    }

    pub fn summary(&self) -> String {
        format!("{} faults: {:?}", self.count(), self.passed.borrow())
    }

    pub async fn break_replicas(
        &self,
        replicas: &mut [Replica],
        world: &World,
        rehearsal: Rehearsal,
        random: Rng,
    ) {
        use OfReplica::{Freeze, Kill, Terminate};
        let deck = [Victim::Mirroring, Victim::Any].map(|v| [Kill(v), Terminate(v), Freeze(v)]);
        let inject = async |fault, random: &mut Rng| {
            let victim = match fault {
                Kill(victim) | Terminate(victim) | Freeze(victim) => victim,
                OfReplica::LongOutage => return disasters::long_outage(replicas, world).await,
                OfReplica::Rehearsal => return rehearsal.run(world).await,
            };
            let any = random.usize(..replicas.len());
            let replica = match victim {
                Victim::Mirroring => &mut replicas[mirroring(replicas, world).await.unwrap_or(any)],
                Victim::Any => &mut replicas[any],
            };
            match fault {
                Terminate(_) => replica.terminate().await,
                Freeze(_) => {
                    replica.process.signal(Signal::SIGSTOP);
                    // A lease lasts 10 s, and a claim 15 s.
                    pause(random, 11_000..17_000).await;
                    return replica.process.signal(Signal::SIGCONT);
                }
                _ => replica.kill().await,
            }
            pause(random, 0..2000).await;
            replica.restart().await;
        };
        let deck = [&deck.concat()[..], &[OfReplica::LongOutage]].concat();
        // A dump of a long run's database takes longer than the other faults leave Postgres alone.
        self.deal(deck, &[OfReplica::Rehearsal], 0..10_000, random, inject).await;
    }

    pub async fn break_postgres(
        &self,
        postgres: &mut Postgres,
        relay: &Relay,
        world: &World,
        random: Rng,
    ) {
        use OfPostgres::*;
        let deck = vec![
            HeldLock,
            ReadOnly,
            PostgresCrash,
            Failover,
            PostgresLink(Flow::AnswersLost),
            PostgresLink(Flow::Cut),
            PostgresLink(Flow::Silent),
        ];
        let inject = async |fault, random: &mut Rng| match fault {
            PostgresLink(flow) => disturb(relay, flow, random).await,
            HeldLock => {
                let violation = hostility::hold_a_row(world, self.callers).await;
                self.violations.borrow_mut().extend(violation);
            }
            ReadOnly => {
                world.set_read_only(true).await;
                pause(random, 2000..4000).await;
                world.set_read_only(false).await;
            }
            Failover => {
                let folder = disasters::fail_over(postgres, world).await;
                self.primary_folder.replace(Some(folder));
            }
            PostgresCrash => {
                postgres.crash();
                eventually(async || postgres.resume().await).await;
            }
        };
        self.deal(deck, &[], 3000..20_000, random, inject).await;
    }

    pub async fn break_cluster(
        &self,
        kubernetes: &mut Kubernetes,
        proxy: &Proxy,
        world: &World,
        random: Rng,
    ) {
        use OfCluster::*;
        let deck = vec![
            ApiServerRestart,
            ClusterLink(Flow::Cut),
            ClusterLink(Flow::Silent),
            LostCreateAnswers,
            ExpiredPosition,
            Refusals(429),
            Refusals(500),
            RotatedToken,
            KubeletErrors,
            UnservedKind,
        ];
        let inject = async |fault, random: &mut Rng| {
            let mut dice = random.fork();
            match fault {
                ApiServerRestart => {
                    kubernetes.crash();
                    // An API server that is starved while it starts gives up; a kubelet would try again.
                    return eventually(async || kubernetes.resume().await).await;
                }
                ClusterLink(flow) => return disturb(&proxy.relay, flow, random).await,
                RotatedToken => return world.rotate_token().await,
                KubeletErrors => proxy.on("/log?", Action::Refuse(500, "injected")),
                UnservedKind => {
                    world.set_served("sparkapplications.spark.apache.org", false).await;
                    pause(random, 3000..12_000).await;
                    return world.set_served("sparkapplications.spark.apache.org", true).await;
                }
                LostCreateAnswers => proxy.on("POST", Action::LoseAnswer),
                ExpiredPosition => {
                    proxy.on("watch=true", Action::ExpirePosition);
                    disturb(&proxy.relay, Flow::Cut, random).await;
                }
                Refusals(code) => proxy.rule(move |_| match dice.bool() {
                    true => Action::Refuse(code, "injected"),
                    false => Action::Pass,
                }),
            }
            pause(random, 2000..4000).await;
            proxy.rule(|_| Action::Pass);
        };
        self.deal(deck, &[], 0..10_000, random, inject).await;
    }

    /// Goes through the whole deck and `only_once`, and then through one shuffle of the deck after another.
    async fn deal<T: Copy + Debug>(
        &self,
        deck: Vec<T>,
        only_once: &[T],
        calm_millis: Range<u64>,
        mut random: Rng,
        mut inject: impl AsyncFnMut(T, &mut Rng),
    ) {
        // A run with waves has its calm between them.
        let calm_millis = if self.goal.is_long() { 0..500 } else { calm_millis };
        let (mut hand, mut is_first_round) = ([&deck, only_once].concat(), true);
        loop {
            random.shuffle(&mut hand);
            for fault in hand {
                while !self.has_wave_come() {
                    pause(&mut random, 0..500).await;
                }
                if !is_first_round && self.is_over() {
                    return;
                }
                pause(&mut random, calm_millis.clone()).await;
                inject(fault, &mut random).await;
                *self.passed.borrow_mut().entry(format!("{fault:?}")).or_default() += 1;
            }
            (hand, is_first_round) = (deck.clone(), false);
        }
    }

    fn is_over(&self) -> bool {
        self.count() >= self.goal.faults && self.callers.jobs_ended() >= self.goal.jobs
    }

    /// The waves are spread evenly over the jobs.
    fn has_wave_come(&self) -> bool {
        let ended = self.callers.jobs_ended();
        let head_start = *self.head_start.get_or_init(|| ended);
        let faults_before = (self.count() / WAVE * WAVE).min(self.goal.faults);
        (ended - head_start) * self.goal.faults
            >= faults_before * self.goal.jobs.saturating_sub(head_start)
    }

    /// Prints how far the run has come, for ever.
    pub async fn keep_reporting(&self) {
        for minute in 1.. {
            tokio::time::sleep(Duration::from_mins(1)).await;
            println!(
                "minute {minute}: {} jobs, {} faults",
                self.callers.jobs_ended(),
                self.count()
            );
        }
    }

    fn count(&self) -> usize {
        self.passed.borrow().values().sum()
    }
}

async fn mirroring(replicas: &[Replica], world: &World) -> Option<usize> {
    let holder = sqlx::query_scalar("select holder from leases").fetch_one(&world.database);
    let holder: String = holder.await.ok()?;
    replicas.iter().position(|replica| holder.ends_with(&format!("/{}", replica.process.id())))
}

async fn disturb(relay: &Relay, flow: Flow, random: &mut Rng) {
    relay.set(flow);
    pause(random, 200..1500).await;
    relay.set(Flow::Open);
}

async fn pause(random: &mut Rng, millis: Range<u64>) {
    tokio::time::sleep(Duration::from_millis(random.u64(millis))).await;
}
