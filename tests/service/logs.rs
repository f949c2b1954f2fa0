//! Logs arrive once, whatever happens to the connection or the pod.

use futures::{StreamExt, TryStreamExt};

use crate::support::*;

#[tokio::test]
async fn a_followed_log_survives_rotation_broken_connections_and_a_retry() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let (mut service, kubelet) = (world.serve("").await, world.kubelet().await);
    let job = service.submit(kubeflow_job()).await;
    assert_refused(
        service.call("StreamLogs", json!({"jobId": job.id})).await,
        Code::FailedPrecondition,
        "set follow to wait",
    );
    let mut lines =
        Box::pin(service.client.logs(message(json!({"jobId": job.id, "follow": true}))));
    let mut expect = async |pod: &Pod, line| {
        pod.log.write(line);
        assert_eq!(
            tokio::time::timeout(PATIENCE, lines.try_next()).await.unwrap().unwrap().unwrap(),
            line
        );
    };

    let first = world.pod(&kubelet, &job, "driver").await;
    tokio::join!(expect(&first, "started"), first.start());
    expect(&first, "started").await;
    first.log.rotate();
    expect(&first, "after a rotation").await;
    proxy.relay.set(Flow::Cut);
    tokio::join!(expect(&first, "after a cut"), async {
        until(async || service.log(), |log| log.contains("held up")).await;
        proxy.relay.set(Flow::Open);
    });
    proxy.relay.set(Flow::Silent);
    tokio::task::yield_now().await;
    proxy.relay.set(Flow::Open);
    expect(&first, "after a silence").await;
    service.terminate().await;
    service.restart().await;
    expect(&first, "after a restart").await;

    first.exit(1, "Error").await;
    kubelet.remove(&world.namespace, &first.name).await;
    let second = world.pod(&kubelet, &job, "driver").await;
    second.start().await;
    expect(&second, "second attempt").await;
    second.exit(0, "Completed").await;
    world.play(&job, &["COMPLETED"]).await;
    assert!(lines.next().await.is_none());
}

#[tokio::test]
async fn a_tail_and_an_executor_can_be_asked_for_but_not_another_jobs_pod() {
    let (world, service) = World::served().await;
    let (jobs, kubelet) = (service.submit_many(2, kubeflow_job()).await, world.kubelet().await);
    let (driver, executor) = (
        world.pod(&kubelet, &jobs[0], "driver").await,
        world.pod(&kubelet, &jobs[0], "executor").await,
    );
    for pod in [&driver, &executor] {
        pod.start().await;
        ["one", "", &pod.name].into_iter().for_each(|line| pod.log.write(line));
    }
    service.reaches(&jobs[0], JobState::Submitted).await;
    assert_eq!(
        service.log_of(json!({"jobId": jobs[0].id})).await.unwrap(),
        ["one", "", &driver.name]
    );
    let tail =
        service.log_of(json!({"jobId": jobs[0].id, "pod": executor.name, "tailLines": 1})).await;
    assert_eq!(tail.unwrap(), [executor.name]);
    assert_refused(
        service.call("StreamLogs", json!({"jobId": jobs[1].id, "pod": driver.name})).await,
        Code::NotFound,
        "no started pod",
    );
    let spark = service
        .job_when(&jobs[0], |job| !job.spark.as_ref().unwrap().driver_pod.is_empty())
        .await
        .spark
        .unwrap();
    assert_eq!((spark.driver_pod, spark.application_id.as_str()), (driver.name, "spark-123"));
}

#[tokio::test]
async fn the_last_mebibyte_outlives_a_driver_that_ended_or_was_cancelled() {
    let (world, service) = World::served().await;
    let (jobs, kubelet) = (service.submit_many(2, apache_job()).await, world.kubelet().await);
    let (ended, cancelled) = (
        world.pod(&kubelet, &jobs[0], "driver").await,
        world.pod(&kubelet, &jobs[1], "driver").await,
    );
    (0..2000).for_each(|number| ended.log.write(&format!("{number:01023}")));
    ended.exit(0, "Completed").await;
    until(async || world.number("select count(*) from logs").await, |saved| *saved == 1).await;
    kubelet.remove(&world.namespace, &ended.name).await;
    let saved = service.log_of(json!({"jobId": jobs[0].id})).await.unwrap();
    assert_eq!((saved.len(), saved[0].parse(), saved[1023].parse()), (1024, Ok(976), Ok(1999)));
    assert!(world.number("select length(gzipped_json) from logs").await < 100_000);

    cancelled.start().await;
    cancelled.log.write("half way");
    service.cancel(&jobs[1]).await;
    service.reaches(&jobs[1], JobState::Cancelled).await;
    world.gone(&cancelled.path).await;
    assert_eq!(service.log_of(json!({"jobId": jobs[1].id})).await.unwrap(), ["half way"]);
    service.ask("DeleteJob", json!({"jobId": jobs[1].id})).await;
    assert_eq!(world.number("select count(*) from logs").await, 1);
}

#[tokio::test]
async fn a_log_that_never_comes_holds_up_neither_a_state_nor_a_deletion() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    proxy.on("/log?", Action::Hold(Default::default()));
    let (service, kubelet) = (world.serve("").await, world.kubelet().await);
    let job = service.submit(kubeflow_job().with(json!({"resourceTtl": "0s"}))).await;
    world.pod(&kubelet, &job, "driver").await.exit(1, "Error").await;
    world.play(&job, &["FAILED"]).await;
    service.reaches(&job, JobState::Failed).await;
    world.gone(&path_of(&job)).await;
}
