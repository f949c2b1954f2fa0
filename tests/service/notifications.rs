//! What channels are told, and what a receiver that fails does to the rest.

use crate::support::*;

async fn fail(world: &World, service: &Service, spec: Value) -> Job {
    let job = service.submit(spec).await;
    world.play(&job, &["FAILED"]).await;
    service.reaches(&job, JobState::Failed).await
}

#[tokio::test]
async fn a_failure_is_told_with_its_diagnosis_and_a_link_and_without_its_secrets() {
    let (json, slack, world) =
        (Receiver::start().await, Receiver::start().await, World::new().await);
    world.write("slack.url", format!("{}\r\n", slack.url));
    let config = format!(
        "public_url: https://firesteel.example.com
notifications:
  pager: {{url: '{}', labels: {{tier: gold}}}}
  chat: {{url_file: slack.url, format: slack}}",
        json.url
    );
    let (service, kubelet) = (world.serve(&config).await, world.kubelet().await);
    fail(&world, &service, kubeflow_job()).await;

    let name = "<!channel> @here <https://evil.example|x> [y](z)";
    let spec = json!({"name": name, "labels": {"tier": "gold"}, "notify": ["chat"]});
    let job = service
        .submit(
            kubeflow_job()
                .with(spec)
                .with_spec(json!({"sparkConf": {"spark.db.password": "hunter22"}})),
        )
        .await;
    let driver = world.pod(&kubelet, &job, "driver").await;
    driver.raise("ValueError: cannot log in with hunter22");
    driver.exit(1, "Error").await;
    world.examined(&job).await;
    world.play(&job, &["FAILED"]).await;

    let (told, link) =
        (json.takes(1).await[0].take(), format!("https://firesteel.example.com/jobs/{}", job.id));
    let data = &told["data"];
    assert_eq!(
        [&told["type"], &data["job"]["id"], &data["event"]["state"], &data["url"]],
        ["job.failed", &job.id, "JOB_STATE_FAILED", &link]
    );
    assert_eq!(
        (&data["job"]["diagnosis"]["cause"], &data["job"]["manifest"]),
        (&json!("UserCode"), &Value::Null)
    );
    assert_contains(told.to_string(), "cannot log in with *********(redacted)");
    let page = curl(&[&format!("http://{}/jobs/{}", service.address, job.id)]).await;
    assert_contains(page.text(), "<h2>UserCode</h2>");

    let message = slack.takes(1).await[0].take();
    let texts = column(&message["blocks"], "/text/text");
    assert_eq!(
        column(&message["blocks"], "/text/type"),
        ["plain_text", "plain_text", "plain_text", "mrkdwn"]
    );
    let escaped = "&lt;!channel&gt; @\u{200b}here &lt;https://evil.example|x&gt; [y]\u{200b}(z)";
    assert_eq!(texts[0], format!("Job {escaped} in {} has failed", world.namespace));
    assert!(texts[1].starts_with("UserCode: "), "{texts:?}");
    assert_eq!(
        [texts[2], texts[3]],
        [
            data["job"]["diagnosis"]["advice"].as_str().unwrap(),
            &format!("<{link}|Open in Firesteel>")
        ]
    );
    assert!(!format!("{told}{message}").contains("hunter22"));
}

#[tokio::test]
async fn a_dead_receiver_delays_no_other_and_gets_all_in_order_across_a_restart() {
    let (dead, healthy) = (Receiver::start().await, Receiver::start().await);
    dead.answer_with(307);
    let config = format!(
        "event_retention: 0
targets: {{a: {{namespace: $NS}}}}
notifications: {{dead: {{url: '{}', targets: [a]}}, healthy: {{url: '{}', targets: [a]}}}}",
        dead.url, healthy.url
    );
    let (world, mut service) = World::configured(&config).await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        let job = fail(&world, &service, kubeflow_job()).await;
        service.ask("DeleteJob", json!({"jobId": job.id})).await;
        ids.push(job.id);
    }
    assert_eq!(column(&healthy.takes(3).await, "/data/event/jobId"), ids);
    let problem = service.problem("ChannelBehind").await;
    assert_contains(
        &problem,
        "channel dead is behind, and is tried again by itself: the receiver answered 307",
    );
    let is_behind = |line: &str| {
        line.starts_with("firesteel_channel_lag_seconds{channel=\"dead\"}") && !line.ends_with(" 0")
    };
    until(async || service.http("/metrics").await, |metrics| metrics.lines().any(is_behind)).await;
    service.ask("Sweep", json!({})).await;
    assert!(!(problem + &service.log()).contains("s3cret"));

    service.terminate().await;
    dead.answer_with(200);
    service.restart().await;
    assert_eq!(column(&dead.takes(3).await, "/data/event/jobId"), ids);
    let deliveries = dead.deliveries();
    assert!(deliveries.iter().all(|delivery| delivery.path == "/hook/s3cret"));
    let first_taken = deliveries.iter().find(|delivery| delivery.status == 200).unwrap();
    assert_eq!(deliveries[0].headers["webhook-id"], first_taken.headers["webhook-id"]);
    until(async || service.ask("GetStatus", json!({})).await["problems"].take(), Value::is_null)
        .await;
}

#[tokio::test]
async fn a_job_is_overdue_from_when_it_was_free_to_start_and_is_stuck_once() {
    let receiver = Receiver::start().await;
    let config = format!("notifications: {{oncall: {{url: '{}'}}}}", receiver.url);
    let (world, service) = World::configured(&config).await;
    let spec =
        kubeflow_job().with(json!({"serialKey": "k", "warnAfter": "0.1s", "notify": ["oncall"]}));
    let [first, second] = <[Job; 2]>::try_from(service.submit_many(2, spec).await).unwrap();
    receiver.takes(1).await;

    let driver = world.pod(&world.kubelet().await, &first, "driver").await;
    driver
        .set_container(
            "Pending",
            json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}}),
        )
        .await;
    until(
        async || service.reasons(&first).await,
        |reasons| reasons.contains(&"ErrImagePull".to_owned()),
    )
    .await;
    let five_minutes_on = format!(
        "update jobs set warn_time = now(), revision = revision + 1 where id = '{}';
        update attempts set pods = jsonb_set(pods, '{{warnings,0,since}}', to_jsonb(now() - interval '5 minutes'))",
        first.id
    );
    world.execute(&five_minutes_on).await;
    receiver.takes(2).await;
    service.cancel(&first).await;

    let told = receiver.takes(3).await;
    assert_eq!(column(&told, "/type"), ["job.overdue", "job.stuck", "job.overdue"]);
    assert_eq!(column(&told, "/data/job/id"), [&first.id, &first.id, &second.id]);
    assert_eq!(told[1]["data"]["job"]["diagnosis"]["cause"], "ImagePull");
}

#[tokio::test]
async fn a_sample_shows_whether_a_channel_works() {
    let (receiver, world) = (Receiver::start().await, World::new().await);
    let config = format!(
        "notifications: {{oncall: {{url: '{}', secret_file: oncall.secret}}}}",
        receiver.url
    );
    world.write("oncall.secret", "hunter22");
    let refused = world.command(&config).output().unwrap();
    assert_contains(
        String::from_utf8_lossy(&refused.stderr),
        "oncall.secret: a secret is whsec_ and",
    );

    world.write("oncall.secret", "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3\n");
    world.write("mine.yaml", &config);
    let service = world.serve(&config).await;
    let shell = Shell(&world, &service);
    shell.out("notify test oncall").await;
    shell.out("notify test oncall --config mine.yaml").await;
    assert_eq!(column(&receiver.takes(2).await, "/type"), ["channel.test"; 2]);

    receiver.answer_with(403);
    assert_contains(
        shell.run("notify test oncall").await.err,
        "channel oncall: the receiver answered 403 Forbidden",
    );
    assert_contains(
        shell.run("notify test pager").await.err,
        "there is no channel \"pager\"; use one of oncall",
    );
}
