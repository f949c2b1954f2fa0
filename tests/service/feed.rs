//! A stream that is resumed from its cursor skips nothing and repeats nothing.

use firesteel::proto::{Event, WatchEventsRequest};
use futures::{StreamExt, TryStreamExt, future::join_all};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_watcher_that_keeps_reconnecting_sees_exactly_the_table() {
    let (world, first) = World::served().await;
    let replicas = [first, world.serve("").await];
    replicas[0].ask("Pause", json!({"target": world.namespace})).await;
    let mut cursor =
        replicas[0].ask("WatchEvents", json!({})).await["cursor"].as_str().unwrap().to_owned();

    let submitters = join_all((0..8).map(async |number| {
        let service = &replicas[number % 2];
        for _ in 0..40 {
            let job = service.submit(kubeflow_job().with(json!({"recordTtl": "0s"}))).await;
            service.cancel(&job).await;
        }
    }));
    let watcher = async {
        let (mut seen, mut random) = (Vec::new(), fastrand::Rng::with_seed(8));
        while seen.len() < 8 * 40 * 3 {
            let request = WatchEventsRequest { cursor: cursor.clone(), ..Default::default() };
            let stream =
                replicas[random.usize(..2)].client.jobs().watch_events(request).await.unwrap();
            // Some of a message is dropped, so that an event's own cursor is what is resumed from.
            let events = stream
                .into_inner()
                .flat_map(|message| futures::stream::iter(message.unwrap().events));
            seen.extend(
                events
                    .take(random.usize(1..8).min(8 * 40 * 3 - seen.len()))
                    .collect::<Vec<_>>()
                    .await,
            );
            cursor.clone_from(&seen.last().unwrap().cursor);
        }
        seen
    };
    let (_, seen) = tokio::join!(submitters, watcher);

    assert!(world.number("select count(*) from jobs where expired").await > 0);
    let query = sqlx::query_as("select job_id::text, index from events order by cursor");
    let table: Vec<(String, i32)> = query.fetch_all(&world.database).await.unwrap();
    assert_eq!(Vec::from_iter(seen.into_iter().map(|event| (event.job_id, event.index))), table);
}

#[tokio::test]
async fn a_slow_commit_holds_up_no_write_and_is_not_skipped() {
    let (world, service) = World::served().await;
    service.ask("Pause", json!({"target": world.namespace})).await;
    let slow = service.submit(kubeflow_job()).await;
    // With so many lanes, no other connection shares this one's.
    world
        .execute(
            "create or replace function feed_lanes() returns integer language sql as 'select 1000'",
        )
        .await;
    let mut slow_write = world.database.begin().await.unwrap();
    let append = r#"select append_events(jsonb_agg(to_jsonb(events) || '{"index": 2, "reason": "Slow"}')) from events"#;
    sqlx::query(append).execute(&mut *slow_write).await.unwrap();

    let quick = service.submit(kubeflow_job()).await;
    let request = WatchEventsRequest { from_start: true, ..Default::default() };
    let mut stream = service.client.jobs().watch_events(request).await.unwrap().into_inner();
    let mut next_events = async || loop {
        let events = stream.message().await.unwrap().unwrap().events;
        if !events.is_empty() {
            return Vec::from_iter(events.into_iter().map(|event| (event.job_id, event.index)));
        }
    };
    assert_eq!(next_events().await, [(slow.id.clone(), 1)]);
    slow_write.commit().await.unwrap();
    assert_eq!(next_events().await, [(slow.id, 2), (quick.id, 1)]);
}

#[tokio::test]
async fn streams_are_filtered_and_a_jobs_own_ends_with_it() {
    let (world, service) =
        World::configured("targets: {a: {namespace: $NS, default: true}, b: {namespace: $NS}}")
            .await;
    let plain = service.submit(kubeflow_job()).await;
    let labelled = service.submit(kubeflow_job().with(json!({"labels": {"team": "x"}}))).await;
    let elsewhere = service.submit(kubeflow_job().with(json!({"target": "b"}))).await;
    for (filter, job) in [
        (json!({}), &plain),
        (json!({"labels": {"team": "x"}}), &labelled),
        (json!({"target": "b"}), &elsewhere),
    ] {
        let mut events =
            Box::pin(service.client.events(message(filter.with(json!({"fromStart": true})))));
        assert_eq!(events.try_next().await.unwrap().unwrap().job_id, job.id);
    }

    let own = async |request| {
        service.client.events(message(request)).try_collect::<Vec<Event>>().await.unwrap()
    };
    let (events, ()) = tokio::join!(
        own(json!({"jobId": plain.id})),
        world.play(&plain, &["RUNNING", "COMPLETED"])
    );
    assert_eq!(
        Vec::from_iter(events.iter().map(|event| &event.reason)),
        ["Queued", "Created", "RUNNING", "COMPLETED"]
    );
    assert_eq!(own(json!({"jobId": plain.id, "cursor": events[1].cursor})).await, events[2..]);
    assert_eq!(own(json!({"jobId": plain.id, "cursor": events[3].cursor})).await, []);

    let first = service.ask("ListEvents", json!({"jobId": plain.id, "pageSize": 3})).await;
    let rest = service
        .ask("ListEvents", json!({"jobId": plain.id, "pageToken": first["nextPageToken"]}))
        .await;
    assert_eq!(column(&rest["events"], "/reason"), ["COMPLETED"]);
}

#[tokio::test]
async fn a_cursor_behind_removed_events_is_out_of_range() {
    let (world, service) = World::configured("event_retention: 0s").await;
    service.ask("Pause", json!({"target": world.namespace})).await;
    let cursor = service.ask("WatchEvents", json!({})).await["cursor"].take();
    service.cancel(&service.submit(kubeflow_job().with(json!({"recordTtl": "0s"}))).await).await;
    until(async || world.number("select count(*) from events").await, |events| *events == 0).await;

    assert_refused(
        service.call("WatchEvents", json!({"cursor": cursor})).await,
        Code::OutOfRange,
        "have been removed",
    );
    let now = service.ask("WatchEvents", json!({})).await["cursor"].take();
    service.ask("WatchEvents", json!({"cursor": now})).await;
}
