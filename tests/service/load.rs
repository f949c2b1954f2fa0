//! Beyond its capacity the service sheds calls, keeps mirroring, and stays small.
#![cfg(target_os = "linux")]

use std::cell::Cell;

use firesteel::proto::{SubmitJobRequest, WatchEventsRequest};
use futures::future::join_all;
use tonic_types::StatusExt;

use crate::{rendering::bombs, support::*};

/// Well above an idle debug build, and far below what the callers below send or leave unread.
const MEMORY_CAP_MB: f64 = 400.0;

async fn two_callers() -> (World, Replica, Service, Service) {
    let tokens = format!("greedy: [{}], modest: [{}]", digest("g"), digest("m"));
    let config =
        format!("auth: {{tokens: {{{tokens}}}, grants: [{{who: ['token:*'], role: admin}}]}}");
    let (world, replica) = World::configured(&config).await;
    let (greedy, modest) = (replica.as_holder_of("g"), replica.as_holder_of("m"));
    (world, replica, greedy, modest)
}

async fn run_a_job(world: &World, service: &Service) {
    let job = service.submit(json!({"text": HEAD, "priority": 1})).await;
    world.play(&job, &["RUNNING", "COMPLETED"]).await;
    assert_eq!(service.client.wait(&job.id).await.unwrap().state(), JobState::Succeeded);
}

#[tokio::test]
async fn a_flood_of_large_calls_is_shed_with_a_retry_hint() {
    let (world, replica, _, modest) = two_callers().await;
    let request = message::<SubmitJobRequest>(json!({"spec": {"text": "x".repeat(15 << 20)}}));
    // Each has a connection of its own, so that all are on their way at once.
    let flood = join_all((0..40).map(async |_| {
        replica.as_holder_of("g").client.jobs().submit_job(request.clone()).await.unwrap_err()
    }));
    let most_memory = Cell::new(0.0_f64);
    let watch_memory =
        until(async || most_memory.set(most_memory.get().max(replica.memory())), |()| false);
    let (refusals, ()) = tokio::select! {
        done = async { tokio::join!(flood, run_a_job(&world, &modest)) } => done,
        () = watch_memory => unreachable!(),
    };

    let shed =
        Vec::from_iter(refusals.iter().filter(|status| status.code() == Code::ResourceExhausted));
    assert!(
        !shed.is_empty() && shed.iter().all(|status| status.get_details_retry_info().is_some())
    );
    assert!(most_memory.get() < MEMORY_CAP_MB, "{} MB", most_memory.get());
}

#[tokio::test]
async fn one_callers_render_bombs_leave_workers_for_the_others() {
    let (world, _replica, greedy, modest) = two_callers().await;
    let (bomb, finished) = (json!({"text": bombs().swap_remove(11).0}), Cell::new(0));
    // More than the pool can work off before a call that waits behind them is turned away.
    let flood = join_all((0..60).map(async |_| {
        loop {
            greedy.render(bomb.clone()).await.unwrap_err();
            finished.update(|count| count + 1);
        }
    }));
    let serve_modest = async {
        until(async || finished.get(), |count| *count > 0).await;
        modest.render(json!({"text": HEAD})).await.unwrap();
        run_a_job(&world, &modest).await;
    };
    tokio::select! {
        _ = flood => unreachable!(),
        () = serve_modest => {}
    }
}

#[tokio::test]
async fn a_thousand_streams_that_are_never_read_hold_up_nobody() {
    let (world, replica, greedy, modest) = two_callers().await;
    let open =
        async |_| greedy.client.jobs().watch_events(WatchEventsRequest::default()).await.unwrap();
    let mut unread = Vec::new();
    for _ in 0..10 {
        unread.extend(join_all((0..100).map(open)).await);
    }
    // A megabyte of events for each stream, which is a gigabyte if they are buffered.
    let labels = Value::from_iter((0..20).map(|key| (key.to_string(), "x".repeat(500))));
    modest.submit_many(50, kubeflow_job().with(json!({"labels": labels}))).await;
    run_a_job(&world, &modest).await;
    assert!(replica.memory() < MEMORY_CAP_MB, "{} MB", replica.memory());
}
