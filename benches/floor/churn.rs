//! Ten million jobs a day come and are swept, for some minutes. The tables must level off.
//!
//! The jobs are cancelled in the queue, since one API server could not run so many.

use std::time::Duration;

use crate::{
    rig::{self, Rig},
    support::*,
};

const JOBS_PER_SECOND: usize = 116;
const MINUTES: u32 = 8;

pub async fn run(servers: &Servers) {
    let config = json!({"event_retention": "90s", "targets": {"etl": {"record_ttl": "60s"}}});
    let rig = Rig::start(World::on(servers).await, config).await;
    rig.pause().await;
    println!("\n| Minute | Job rows | Tables and indexes |\n|---|---|---|");
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    for minute in 1..=MINUTES {
        for _ in 0..60 {
            seconds.tick().await;
            rig::submit_batch(&rig, JOBS_PER_SECOND).await;
            rig.ask("BatchCancelJobs", json!({"filter": {"states": ["JOB_STATE_QUEUED"]}})).await;
        }
        let size = "select sum(pg_total_relation_size(relid)) / 1e6 from pg_stat_user_tables
                    where relname <> 'audit_entries'";
        let rows = rig.world.number("select count(*) from jobs").await;
        println!("| {minute} | {rows} | {} MB |", rig.world.number(size).await);
    }
}
