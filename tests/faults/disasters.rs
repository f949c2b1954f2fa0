//! The faults that concern the whole installation.

use std::time::Duration;

use firesteel::dev::{Postgres, Scratch};
use futures::future::join_all;
use sqlx::AssertSqlSafe;
use tokio::time::sleep;

use crate::{operator::has_ended, support::*};

/// Etcd forgets, at the latest, after two of the harness's compactions.
const ETCD_MEMORY: Duration = Duration::from_secs(21);

pub async fn long_outage(replicas: &mut [Replica], world: &World) {
    join_all(replicas.iter_mut().map(Replica::kill)).await;
    // The operator takes this long to finish what has been created.
    sleep(Duration::from_secs(2)).await;
    for collection in world.collections() {
        let list = eventually(async || world.admin.get(&collection).await).await;
        for object in items(&list["items"]).iter().filter(|object| has_ended(object)) {
            let name = object["metadata"]["name"].as_str().unwrap();
            _ = world.admin.delete(&format!("{collection}/{name}")).await;
        }
    }
    sleep(ETCD_MEMORY).await;
    // An idle API server's cache would still have the position.
    let forget = "update watches set position = 1";
    eventually(async || sqlx::query(forget).execute(&world.database).await).await;
    join_all(replicas.iter_mut().map(Replica::restart)).await;
}

/// Crashes the primary, and gives its address to a synchronous standby. Gives that one's folder.
pub async fn fail_over(postgres: &mut Postgres, world: &World) -> Scratch {
    let (folder, mut standby) = eventually(async || {
        let folder = Scratch::new().unwrap();
        postgres.standby(folder.path()).await.map(|standby| (folder, standby))
    })
    .await;
    let run =
        async |sql| eventually(async || sqlx::raw_sql(sql).execute(&world.database).await).await;
    let standbys = async |condition| {
        let query = format!("select pid from pg_stat_replication where {condition}");
        let find = async || sqlx::query(AssertSqlSafe(&*query)).fetch_one(&world.database).await;
        eventually(find).await;
    };
    standbys("state = 'streaming'").await;
    run("alter system set synchronous_standby_names = '*'").await;
    run("select pg_reload_conf()").await;
    standbys("sync_state = 'sync'").await;
    // For a while, commits wait for the standby. Those from before are then on it too.
    sleep(Duration::from_secs(2)).await;
    run("update installation set last_sweep_time = now()").await;

    postgres.crash();
    standby.crash();
    standby.port = postgres.port;
    eventually(async || standby.resume().await).await;
    // A try that fails may still have begun the promotion.
    run("select pg_promote() where pg_is_in_recovery()").await;
    *postgres = standby;
    folder
}

/// A service on a copy of the database, with a way of its own into the cluster.
pub struct Rehearsal {
    pub config: String,
    pub proxy: Proxy,
    pub kubeconfig: String,
}

impl Rehearsal {
    pub async fn run(&self, world: &World) {
        let backup = world.back_up().await;
        // The original has to be at work for there to be two. Another fault may have stopped it.
        let marked = async || {
            let query = sqlx::query_scalar("select counter from marks");
            query.fetch_one(&world.database).await.unwrap_or(0_i64)
        };
        let at_backup = until(marked, |counter| *counter > 0).await;
        until(marked, |counter| *counter > at_backup + 1).await;

        let copy = world.restored_from(&backup).await;
        copy.write("kubeconfig", &self.kubeconfig);
        let service = Replica::start_patiently(copy.command(&self.config), &copy).await;
        service.problem("DatabaseBehind").await;
        _ = service.call("Sweep", json!({})).await;
        assert_eq!(self.proxy.writes(), [""; 0], "a service on a copy has written to the cluster");
        drop(service);
        let name = copy.database_url.rsplit('/').next().unwrap();
        let remove = AssertSqlSafe(format!("drop database {name} with (force)"));
        _ = sqlx::raw_sql(remove).execute(&world.database).await;
    }
}
