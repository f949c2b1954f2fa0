//! A run that begins on a release, whose replicas are replaced one by one while jobs go on.

use std::{process::Command, time::Duration};

use futures::future::join_all;
use tokio::time::sleep;

use crate::{callers::Callers, support::*};

/// The replicas of the binary that `FIRESTEEL_RELEASE_BIN` names, if it names one.
pub async fn start_release(world: &World, config: &str) -> Option<Vec<Replica>> {
    let commands: Option<Vec<_>> = (0..3).map(|_| world.release_command(config)).collect();
    let replicas = join_all(commands?.into_iter().map(|each| Replica::start(each, world))).await;
    // Release 5c9b868 has no finalizer, so nothing keeps a resource for a watch that opens late.
    replicas[0].mirrors(world).await;
    Some(replicas)
}

/// Lets the release end so many jobs first. Gives how many were begun before the migration.
pub async fn roll(
    replicas: &mut [Replica],
    commands: Vec<Command>,
    callers: &Callers,
    jobs_before: usize,
) -> usize {
    while callers.jobs_ended() < jobs_before {
        let ended = callers.jobs_ended();
        until(async || callers.jobs_ended(), |now| *now > ended).await;
    }
    let mut at_migration = None;
    for (replica, command) in replicas.iter_mut().zip(commands) {
        replica.replace_with(command).await;
        at_migration.get_or_insert(callers.jobs_ended() + callers.jobs_open());
        // The release's other replicas meet the new format for this long.
        sleep(Duration::from_secs(5)).await;
    }
    at_migration.unwrap()
}
