//! Files that are uploaded, fetched and deleted through the faults, in the folder that has the logs too.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    future::pending,
    time::Duration,
};

use tokio::time::{sleep, timeout};

use crate::{callers::SILENCE, support::*};

pub const FOLDER: &str = "objects";

pub struct Files {
    replicas: Vec<Service>,
    fetched: Cell<usize>,
    violations: RefCell<Vec<String>>,
}

impl Files {
    pub fn on(replicas: &[Replica]) -> Self {
        let replicas = replicas.iter().map(|replica| Service::clone(replica)).collect();
        Self { replicas, fetched: Cell::new(0), violations: RefCell::default() }
    }

    /// It never returns.
    pub async fn keep_uploading(&self, is_calm: &Cell<bool>) {
        for number in (0..).take_while(|_| !is_calm.get()) {
            let (replica, data) =
                (&self.replicas[number % self.replicas.len()], noise(50_000 + number));
            let upload = timeout(SILENCE, replica.upload(json!({"name": "job.jar"}), &data)).await;
            // Another fault may come between the upload and the fetch.
            sleep(Duration::from_secs(1)).await;
            let Ok(Ok(file)) = upload else { continue };
            let is_final = |answer: &Answer| matches!(answer.status, 200 | 404);
            let answer =
                until(async || curl(&["--max-time", "3", &file.uri]).await, is_final).await;
            if answer.body != data {
                self.violations.borrow_mut().push(format!("upload {number} is lost or damaged"));
            }
            self.fetched.update(|fetched| fetched + 1);
            _ = timeout(SILENCE, replica.call("DeleteFile", json!({"uri": file.uri}))).await;
        }
        pending().await
    }

    /// Gives a summary, and the violations. An object that no row names would never be removed.
    pub async fn check(&self, world: &World) -> (String, Vec<String>) {
        let named = "select id::text from contents union all select id::text from log_objects";
        let named: Vec<String> =
            sqlx::query_scalar(named).fetch_all(&world.database).await.unwrap();
        let named = HashSet::<String>::from_iter(named);
        let mut violations = self.violations.take();
        // The rows were read first, since the sweeper removes an object before its row.
        for kind in ["files", "logs"] {
            for entry in world.folder().join(FOLDER).join(kind).read_dir().into_iter().flatten() {
                let name = entry.unwrap().file_name().into_string().unwrap();
                if !named.contains(name.split('.').next().unwrap()) {
                    violations.push(format!("nothing knows of the object {kind}/{name}"));
                }
            }
        }
        if self.fetched.get() < 3 {
            violations.push("hardly a file has been uploaded".to_owned());
        }
        (format!("{} files uploaded and fetched", self.fetched.get()), violations)
    }
}
