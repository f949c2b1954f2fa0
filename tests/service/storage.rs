//! Uploaded files and saved logs in an object store.

use std::fs;

use nix::sys::signal::Signal;
use object_store::{ObjectStoreExt, local::LocalFileSystem};
use uuid::Uuid;

use crate::{
    support::*,
    uploads::{nothing_is_left, upload_without_end},
};

const SIZE: usize = 9 << 20;

async fn serve_on(minio: &Minio, world: &World, config: &str) -> Replica {
    let mut command = world.command(config);
    command.envs(minio.variables());
    Replica::start(command, world).await
}

#[tokio::test]
async fn files_live_in_a_bucket_and_leave_nothing_there() {
    let world = World::new().await;
    let mut minio = Minio::start(&world).await;
    let earlier = world.serve("").await;
    let in_postgres = earlier.upload(json!({"name": "old.py"}), b"pass").await.unwrap();
    let earlier_address = earlier.address.clone();
    drop(earlier);
    let service = serve_on(&minio, &world, "storage: s3://bucket/some/folder").await;
    let old_uri = in_postgres.uri.replace(&earlier_address, &service.address);
    assert_eq!(fetch(&old_uri).await.unwrap(), b"pass");
    service.ask("DeleteFile", json!({"uri": old_uri})).await;

    let upload = async |name| service.upload(json!({"name": name}), &noise(SIZE)).await;
    let (file, twin) = (upload("a.jar").await.unwrap(), upload("b.jar").await.unwrap());
    assert!(fetch(&file.uri).await == Ok(noise(SIZE)));
    let objects = until(async || minio.objects().await, |objects| objects.len() == 3).await;
    assert!(objects[0].starts_with("some/folder/files/"), "{objects:?}");
    assert_eq!(world.number("select count(*) from chunks").await, 0);

    // As after a restore of the database: it knows of a content that the bucket no longer has whole.
    minio.request(&format!("/{}", objects[1]), &["--request", "DELETE"]).await;
    assert_eq!(fetch(&file.uri).await, Err(0));
    let again = service
        .upload(json!({"name": "a.jar", "sha256": file.sha256}), &noise(SIZE))
        .await
        .unwrap();
    assert!(fetch(&again.uri).await == Ok(noise(SIZE)));
    for each in [&file, &twin, &again] {
        service.ask("DeleteFile", json!({"uri": each.uri})).await;
    }
    until(async || minio.objects().await, Vec::is_empty).await;

    let (relay, relayed) = service.through_relay().await;
    tokio::join!(upload_without_end(&relayed), async {
        until(async || minio.objects().await, |objects| objects.len() == 2).await;
        relay.set(Flow::Cut);
    });
    nothing_is_left(&world).await;
    assert_eq!(minio.objects().await, [""; 0]);

    minio.process.signal(Signal::SIGKILL);
    minio.process.ended().await;
    assert_refused(
        upload("c.jar").await,
        Code::Unavailable,
        "the storage for files and logs has failed",
    );
    assert_contains(service.problem("WorkerFailing").await, "file sweeper");
    assert!(!service.log().contains(&minio.password));
}

/// Google's XML API is S3's in all that is used here, but for the signature.
#[tokio::test]
async fn a_dataproc_targets_staging_bucket_is_its_storage() {
    let world = World::new().await;
    let minio = Minio::start(&world).await;
    let resources = ["arn:aws:s3:::bucket", "arn:aws:s3:::bucket/*"];
    let statement =
        json!({"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": resources});
    let policy = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    minio.request("?policy=", &["--request", "PUT", "--data", &policy]).await;
    let mut command = world.command(
        "targets: {etl: {virtual_cluster_config: {staging_bucket: bucket, kubernetes_cluster_config: {
            kubernetes_namespace: $NS, kubernetes_software_config: {component_version: {SPARK: 3.5-dataproc-17}}}}}}",
    );
    let variables = [
        ("GOOGLE_BASE_URL", minio.url.as_str()),
        ("GOOGLE_SKIP_SIGNATURE", "true"),
        ("GOOGLE_ALLOW_HTTP", "true"),
    ];
    command.envs(variables).env("GOOGLE_BEARER_TOKEN", "unused");
    let service = Replica::start(command, &world).await;
    let file = service.upload(json!({"name": "job.py"}), b"pass").await.unwrap();
    assert_eq!(fetch(&file.uri).await.unwrap(), b"pass");
    assert!(minio.objects().await[0].starts_with("firesteel/files/"));
}

#[tokio::test]
async fn a_service_on_a_copy_of_the_database_removes_nothing_from_the_folder_that_it_shares() {
    let (world, original) = World::configured("storage: file:///$FOLDER/objects").await;
    let file = original.upload(json!({"name": "job.py"}), b"pass").await.unwrap();
    original.reaches(&original.submit(kubeflow_job()).await, JobState::Submitted).await;
    let copy = world.restored_from(&world.back_up().await).await;
    let rehearsal = copy.serve("").await;
    rehearsal.ask("DeleteFile", json!({"uri": file.uri})).await;
    rehearsal.problem("DatabaseBehind").await;
    copy.execute("update contents set due_time = '2000-01-01'").await;
    let passed_over = "select count(*) from contents where due_time > '2000-01-01'";
    until(async || copy.number(passed_over).await, |count| *count == 1).await;
    assert_eq!(fetch(&file.uri).await.unwrap(), b"pass");

    original.ask("DeleteFile", json!({"uri": file.uri})).await;
    nothing_is_left(&world).await;
    assert_eq!(fs::read_dir(world.folder().join("objects/files")).unwrap().count(), 0);
}

#[tokio::test]
async fn what_a_killed_replica_was_writing_to_a_folder_is_removed() {
    let (world, _service) = World::configured("storage: file:///$FOLDER/objects").await;
    let root = world.folder().join("objects");
    let [half_written, only_a_folder, log] = [(); 3].map(|()| Uuid::new_v4());
    fs::create_dir_all(root.join(format!("files/{only_a_folder}"))).unwrap();
    let objects = LocalFileSystem::new_with_prefix(&root).unwrap();
    for name in [format!("files/{half_written}/000000"), format!("logs/{log}.json.gz")] {
        let mut write = objects.put_multipart(&name.into()).await.unwrap();
        write.put_part("private".into()).await.unwrap();
        // A process that is killed tidies nothing up.
        std::mem::forget(write);
    }
    let entries = || ["files", "logs"].map(|kind| fs::read_dir(root.join(kind)).unwrap().count());
    assert_eq!(entries(), [2, 1]);

    let storage = format!("file://{}", root.display());
    let rows = format!(
        "insert into contents (id, target, storage, due_time)
         values ('{half_written}', 'etl', '{storage}', now()), ('{only_a_folder}', 'etl', '{storage}', now());
         insert into log_objects (id, storage, due_time) values ('{log}', '{storage}', now())"
    );
    world.execute(&rows).await;
    let rows_left = "select (select count(*) from contents) + (select count(*) from log_objects)";
    until(async || world.number(rows_left).await, |left| *left == 0).await;
    assert_eq!(entries(), [0, 0]);
}

/// A job whose driver has ended with `line` in its log, and is gone.
async fn job_with_saved_log(world: &World, service: &Service, line: &str) -> Job {
    let (job, kubelet) = (service.submit(kubeflow_job()).await, world.kubelet().await);
    let driver = world.pod(&kubelet, &job, "driver").await;
    driver.log.write(line);
    driver.exit(0, "Completed").await;
    world.examined(&job).await;
    world.play(&job, &["COMPLETED"]).await;
    kubelet.remove(&world.namespace, &driver.name).await;
    service.reaches(&job, JobState::Succeeded).await
}

#[tokio::test]
async fn saved_logs_go_to_the_bucket_and_those_in_postgres_stay_readable() {
    let world = World::new().await;
    let mut minio = Minio::start(&world).await;
    let mut earlier = world.serve("").await;
    let old = job_with_saved_log(&world, &earlier, "old").await;
    earlier.terminate().await;
    let service = serve_on(&minio, &world, "storage: s3://bucket/folder").await;
    let log_of = async |job: &Job| service.log_of(json!({"jobId": job.id})).await.unwrap();
    let in_postgres = async || world.number("select count(*) from logs").await;

    let new = job_with_saved_log(&world, &service, "new").await;
    assert_eq!([log_of(&old).await, log_of(&new).await], [["old"], ["new"]]);
    assert_eq!(in_postgres().await, 1);
    let objects = until(async || minio.objects().await, |objects| objects.len() == 1).await;
    assert!(objects[0].starts_with("folder/logs/"), "{objects:?}");

    minio.process.signal(Signal::SIGSTOP);
    let in_outage = job_with_saved_log(&world, &service, "in an outage").await;
    assert_eq!(log_of(&in_outage).await, ["in an outage"]);
    assert_eq!(in_postgres().await, 2);
    minio.process.signal(Signal::SIGCONT);

    service.ask("DeleteJob", json!({"jobId": new.id})).await;
    // The write that was given up may still have arrived.
    until(async || minio.objects().await, |now| !now.contains(&objects[0])).await;
    world.execute("update log_objects set due_time = now()").await;
    until(async || world.number("select count(*) from log_objects").await, |left| *left == 0).await;
    assert_eq!(minio.objects().await, [""; 0]);
}

#[tokio::test]
async fn a_copy_of_the_database_removes_no_log_that_the_original_has() {
    let (world, original) = World::configured("storage: file:///$FOLDER/objects").await;
    let job = job_with_saved_log(&world, &original, "kept").await;
    let copy = world.restored_from(&world.back_up().await).await;
    let rehearsal = copy.serve("").await;
    rehearsal.problem("DatabaseBehind").await;
    // The second time that the sweeper takes the object, it is done with the first.
    for _ in 0..2 {
        copy.execute("update log_objects set job_id = null, due_time = '2000-01-01'").await;
        let passed_over = "select count(*) from log_objects where due_time > '2000-01-01'";
        until(async || copy.number(passed_over).await, |count| *count > 0).await;
    }
    assert_eq!(original.log_of(json!({"jobId": job.id})).await.unwrap(), ["kept"]);
}
