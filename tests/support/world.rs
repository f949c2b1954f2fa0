//! One installation: a database and a namespace of its own, on servers that the tests share.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use firesteel::dev::{self, Admin, Kubernetes, Postgres, Scratch};
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, PgTransaction};

use super::*;

pub struct Servers {
    pub postgres: Postgres,
    pub kubernetes: Kubernetes,
    pub folder: Scratch,
}

/// The operators' own files, where `FIRESTEEL_UPSTREAM` names a folder of them.
pub fn upstream(part: &str) -> Option<Vec<PathBuf>> {
    let root = PathBuf::from(env::var_os("FIRESTEEL_UPSTREAM")?);
    let folders = ["kubeflow", "apache"]
        .map(|operator| fs::read_dir(root.join(operator).join(part)).unwrap());
    Some(folders.into_iter().flatten().map(|entry| entry.unwrap().path()).collect())
}

impl Servers {
    pub async fn start(settings: &[&str], flags: &[&str]) -> Self {
        let servers = Self::without_operators(settings, flags).await;
        servers.install("").await;
        servers
    }

    pub async fn without_operators(settings: &[&str], flags: &[&str]) -> Self {
        let folder = Scratch::new().unwrap();
        let (postgres, kubernetes) = tokio::try_join!(
            Postgres::start(folder.path(), settings),
            Kubernetes::start(folder.path(), flags)
        )
        .unwrap();
        Self { postgres, kubernetes, folder }
    }

    /// Installs the CRDs whose names end in `group`: the operators' own if they are at hand.
    pub async fn install(&self, group: &str) {
        let read = |path: PathBuf| {
            serde_saphyr::from_str::<Value>(&fs::read_to_string(path).unwrap()).unwrap()
        };
        let mut all = upstream("crds")
            .map_or_else(dev::definitions, |paths| paths.into_iter().map(read).collect());
        all.retain(|definition| definition["spec"]["group"].as_str().unwrap().ends_with(group));
        // With no webhook to run, a default answers the service's probe, as on the local stack.
        let mode = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/mode";
        for mode in all.iter_mut().filter_map(|definition| definition.pointer_mut(mode)) {
            mode["default"] = json!("cluster");
        }
        self.kubernetes.admin().await.unwrap().install(&all).await.unwrap();
    }

    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Servers> = LazyLock::new(|| {
            let start = Servers::start(&["fsync=off", "max_connections=300"], &[]);
            std::thread::scope(|scope| {
                scope
                    .spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(start))
                    .join()
                    .unwrap()
            })
        });
        &SHARED
    }
}

pub struct World {
    pub namespace: String,
    pub admin: Admin,
    pub database: PgPool,
    /// What the service is told, which may be a relay's address.
    pub database_url: String,
    pub(super) direct_url: String,
    /// The service's own token, which has the rights in `deploy/rbac.yaml` and no others.
    pub token: String,
    pub(super) folder: PathBuf,
}

impl World {
    pub async fn new() -> Self {
        Self::on(Servers::shared()).await
    }

    /// A world with one replica, and no configuration file.
    pub async fn served() -> (Self, Replica) {
        Self::configured("").await
    }

    /// `$NS` in `config` stands for the namespace, and `/$FOLDER` for the world's folder.
    pub async fn configured(config: &str) -> (Self, Replica) {
        let world = Self::new().await;
        let replica = world.serve(config).await;
        (world, replica)
    }

    pub async fn on(servers: &Servers) -> Self {
        let namespace = format!("t{}", &uuid::Uuid::new_v4().simple().to_string()[..12]);
        let mut connection =
            PgConnection::connect(&servers.postgres.url("postgres")).await.unwrap();
        sqlx::query(AssertSqlSafe(format!("create database {namespace}")))
            .execute(&mut connection)
            .await
            .unwrap();
        let (admin, database_url) =
            (servers.kubernetes.admin().await.unwrap(), servers.postgres.url(&namespace));
        let folder = servers.folder.path().join(&namespace);
        fs::create_dir(&folder).unwrap();
        let database = PgPool::connect_lazy(&database_url).unwrap();
        let mut world = Self {
            namespace,
            admin,
            database,
            direct_url: database_url.clone(),
            database_url,
            token: String::new(),
            folder,
        };
        world.token = world.move_into(&servers.kubernetes, "kubeconfig").await;
        world
    }

    /// Makes the namespace and the service's account in a cluster, and writes `kubeconfig` for it.
    pub async fn move_into(&self, kubernetes: &Kubernetes, kubeconfig: &str) -> String {
        let (admin, namespace) = (kubernetes.admin().await.unwrap(), &self.namespace);
        self.open_namespace(&admin, namespace).await;
        let token = mint(&admin, namespace, "firesteel", &[]).await;
        self.write(
            kubeconfig,
            kubernetes.kubeconfig_for(kubernetes.port, &json!({"token": token})),
        );
        token
    }

    /// Gives a configuration with clusters `c0`, `c1` and so on, each with a target of the same name.
    /// They are all the one real cluster, and each has a namespace of its own.
    pub async fn many_clusters(&self, count: usize) -> Value {
        let mut config = json!({});
        for name in (0..count).map(|number| format!("c{number}")) {
            let namespace = format!("{}-{name}", self.namespace);
            self.open_namespace(&self.admin, &namespace).await;
            config["clusters"][&name] = json!({"max_backlog": 0});
            config["targets"][&name] = json!({"namespace": namespace, "clusters": {&name: 1}});
        }
        config
    }

    /// Makes a namespace in which the service's account has the rights of `deploy/rbac.yaml`.
    async fn open_namespace(&self, admin: &Admin, namespace: &str) {
        admin.post("/api/v1/namespaces", &json!({"metadata": {"name": namespace}})).await.unwrap();
        let rbac = include_str!("../../deploy/rbac.yaml");
        for mut object in serde_saphyr::from_multiple::<Value>(rbac).unwrap() {
            if let Some(account) = object.pointer_mut("/subjects/0") {
                account["namespace"] = self.namespace.as_str().into();
            }
            let api = if object["apiVersion"] == "v1" {
                "api/v1"
            } else {
                "apis/rbac.authorization.k8s.io/v1"
            };
            let plural = object["kind"].as_str().unwrap().to_lowercase() + "s";
            admin.post(&format!("/{api}/namespaces/{namespace}/{plural}"), &object).await.unwrap();
        }
    }

    pub async fn mint_token(&self, account: &str, audiences: &[&str]) -> String {
        mint(&self.admin, &self.namespace, account, audiences).await
    }

    /// Makes the service's token invalid, and puts a new one in the file `token`.
    pub async fn rotate_token(&self) {
        let accounts = self.path("serviceaccounts");
        eventually(async || {
            // An earlier try may have got this far.
            _ = self.admin.delete(&format!("{accounts}/firesteel")).await;
            self.admin.post(&accounts, &json!({"metadata": {"name": "firesteel"}})).await
        })
        .await;
        self.write("token", self.mint_token("firesteel", &[]).await);
    }

    /// Sends the replicas that start from now on to `postgres` through a relay.
    pub async fn relay_to(&mut self, postgres: &Postgres) -> Relay {
        let relay = Relay::to(postgres.port).await;
        let [direct, relayed] = [postgres.port, relay.port].map(|port| format!(":{port}/"));
        self.database_url = self.database_url.replace(&direct, &relayed);
        relay
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Replaces the file in one step, as a kubelet does a mounted one.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::write(self.folder.join("new"), content).unwrap();
        fs::rename(self.folder.join("new"), self.folder.join(name)).unwrap();
        self.folder.join(name).display().to_string()
    }

    pub fn path(&self, plural: &str) -> String {
        format!("/api/v1/namespaces/{}/{plural}", self.namespace)
    }

    pub fn collection(&self) -> String {
        format!(
            "/apis/sparkoperator.k8s.io/v1beta2/namespaces/{}/sparkapplications",
            self.namespace
        )
    }

    /// Where each operator's SparkApplications are.
    pub fn collections(&self) -> [String; 2] {
        let apache =
            format!("/apis/spark.apache.org/v1/namespaces/{}/sparkapplications", self.namespace);
        [self.collection(), apache]
    }

    /// The names of the Kubeflow resources that exist.
    pub async fn resources(&self) -> Vec<String> {
        self.names_in(&self.collection()).await
    }

    pub async fn names_in(&self, collection: &str) -> Vec<String> {
        let list = self.admin.get(collection).await.unwrap();
        column(&list["items"], "/metadata/name").into_iter().map(str::to_owned).collect()
    }

    pub async fn exists(&self, job: &Job) -> bool {
        self.has(&path_of(job)).await
    }

    /// Whether the cluster has an object. Only "not found" means no: any other error fails the test.
    pub async fn has(&self, path: &str) -> bool {
        let Err(error) = self.admin.get(path).await else { return true };
        match error.downcast_ref() {
            Some(kube::Error::Api(status)) if status.code == 404 => false,
            _ => panic!("{path} could not be looked up: {error:#}"),
        }
    }

    /// Waits for the job's resource, and gives it.
    pub async fn created(&self, job: &Job) -> Value {
        eventually(async || self.admin.get(&path_of(job)).await).await
    }

    pub async fn gone(&self, path: &str) {
        until(async || self.has(path).await, |exists| !exists).await;
    }

    /// Waits for the deletion of an object that a finalizer holds.
    pub async fn deletion_begins(&self, path: &str) {
        let metadata = async || self.admin.get(path).await.unwrap()["metadata"].take();
        until(metadata, |metadata| metadata["deletionTimestamp"].is_string()).await;
    }

    /// Writes each status, as fast as the API server takes it.
    pub async fn write_statuses(&self, job: &Job, statuses: &[Value]) {
        self.created(job).await;
        for status in statuses {
            self.admin.set_status(&path_of(job), status).await.unwrap();
        }
    }

    /// Takes a Kubeflow job through `states`.
    pub async fn play(&self, job: &Job, states: &[&str]) {
        self.write_statuses(
            job,
            &Vec::from_iter(states.iter().map(|state| kubeflow_status(state))),
        )
        .await;
    }

    pub async fn execute(&self, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).execute(&self.database).await.unwrap();
    }

    /// Runs a query whose result is one number.
    pub async fn number(&self, sql: &str) -> i64 {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("select ({sql})::bigint")));
        query.fetch_one(&self.database).await.unwrap()
    }

    /// Keeps every write of events waiting, until the transaction that this gives is ended.
    pub async fn lock_feed(&self) -> PgTransaction<'static> {
        let mut holder = self.database.begin().await.unwrap();
        let lock = "select pg_advisory_xact_lock('events'::regclass::oid::integer, lane)
                    from generate_series(0, feed_lanes() - 1) lane";
        sqlx::query(lock).execute(&mut *holder).await.unwrap();
        holder
    }

    pub async fn writer_waits_for_feed(&self) {
        let waiting = "select count(*) from pg_stat_activity where wait_event = 'advisory' and datname = current_database()";
        until(async || self.number(waiting).await, |writers| *writers == 1).await;
    }

    /// Makes it as if the job's resource had been created an `interval` earlier.
    pub async fn age(&self, job: &Job, interval: &str) {
        let id = &job.id;
        let created = format!("select count(uid) from attempts where job_id = '{id}'");
        until(async || self.number(&created).await, |count| *count == 1).await;
        let update = format!(
            "with due as (update jobs set due_time = now(), revision = revision + 1
                          where id = '{id}' and end_time is null returning id)
             update attempts set submit_time = submit_time - interval '{interval}'
             from due where job_id = due.id"
        );
        self.execute(&update).await;
    }

    /// For the whole server, which must be the test's own.
    pub async fn set_read_only(&self, is_read_only: bool) {
        let setting = format!("alter system set default_transaction_read_only = {is_read_only}");
        for statement in [setting.as_str(), "select pg_reload_conf()"] {
            let run = async || {
                sqlx::raw_sql(AssertSqlSafe(statement.to_owned())).execute(&self.database).await
            };
            eventually(run).await;
        }
    }

    /// For the whole cluster, which must be the test's own.
    pub async fn set_served(&self, definition: &str, is_served: bool) {
        let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{definition}");
        eventually(async || {
            let mut versions = self.admin.get(&path).await?["spec"]["versions"].take();
            for version in versions.as_array_mut().unwrap() {
                version["served"] = is_served.into();
            }
            self.admin.merge(&path, &json!({"spec": {"versions": versions}})).await
        })
        .await;
    }

    /// Makes every stored watch position one that the API server no longer has.
    pub async fn expire_positions(&self) {
        self.execute("update watches set position = 1").await;
    }

    /// Spares the next replica the ten seconds that a killed one's lease still has.
    pub async fn expire_leases(&self) {
        self.execute("update leases set expire_time = now()").await;
    }
}

async fn mint(admin: &Admin, namespace: &str, account: &str, audiences: &[&str]) -> String {
    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
    let request = json!({"spec": {"audiences": audiences, "expirationSeconds": 86_400}});
    let answer = eventually(async || admin.post(&path, &request).await).await;
    answer["status"]["token"].as_str().unwrap().to_owned()
}
