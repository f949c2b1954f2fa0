//! Clusters spread over the replicas, and no transition is lost when one moves.

use std::{cell::Cell, time::Duration};

use futures::future::join_all;

use crate::support::*;

/// Waits until the replicas hold so many leases each.
async fn spread_is(world: &World, expected: &[i64]) {
    let query = "select count(*) from leases where expire_time > now() and heir is null
                 group by holder order by 1";
    let read = async || sqlx::query_scalar(query).fetch_all(&world.database).await.unwrap();
    until(read, |spread: &Vec<i64>| spread == expected).await;
}

#[tokio::test]
async fn clusters_spread_as_replicas_come_and_go_and_every_transition_is_recorded() {
    let world = World::new().await;
    let config = serde_saphyr::to_string(&world.many_clusters(6).await).unwrap();
    let first = world.serve(&config).await;
    spread_is(&world, &[6]).await;
    let is_over = Cell::new(false);

    let keep_changing = async |cluster| {
        let job = first.submit(kubeflow_job().with(json!({"target": format!("c{cluster}")}))).await;
        let mut written = Vec::new();
        for state in ["RUNNING", "UNKNOWN"].into_iter().cycle().take_while(|_| !is_over.get()) {
            world.play(&job, &[state]).await;
            written.push(state);
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
        world.play(&job, &["COMPLETED"]).await;
        written.push("COMPLETED");
        first.reaches(&job, JobState::Succeeded).await;
        assert_eq!(first.reasons(&job).await[2..], written);
    };
    let come_and_go = async {
        let _second = world.serve(&config).await;
        spread_is(&world, &[3, 3]).await;
        let mut third = world.serve(&config).await;
        spread_is(&world, &[2, 2, 2]).await;
        third.terminate().await;
        spread_is(&world, &[3, 3]).await;
        is_over.set(true);
    };
    tokio::join!(join_all((0..6).map(keep_changing)), come_and_go);
}

#[tokio::test]
async fn a_replica_whose_worker_has_crashed_does_not_ask_for_that_cluster_again() {
    let (world, service) = World::served().await;
    service.mirrors(&world).await;
    let offered =
        async || world.number("select coalesce(sum(cardinality(clusters)), 0) from replicas").await;
    until(offered, |clusters| *clusters == 1).await;
    world.execute("alter table strays rename to hidden").await;
    until(offered, |clusters| *clusters == 0).await;
}
