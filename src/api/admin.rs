//! `AdminService`.

use futures::future::join_all;
use tonic::{Request, Response};

use super::{
    Answer, Api, Error, Result, audit,
    convert::{self, Fields},
    open, require,
};
use crate::{
    model::{self, Caller, Hold, Role, text},
    proto::{self, admin_service_server::AdminService, pause_request, resume_request},
    store::Pausable,
};

#[tonic::async_trait]
impl AdminService for Api {
    async fn get_status(
        &self,
        request: Request<proto::GetStatusRequest>,
    ) -> Answer<proto::GetStatusResponse> {
        let (caller, _) = open_as_admin(request)?;
        let clusters = self
            .store
            .cluster_statuses()
            .await?
            .into_iter()
            .filter_map(|status| self.describe_cluster(status));
        let mut targets = self.describe_targets(&caller).await?;
        let problems =
            join_all(targets.iter().map(|target| self.setup_problems(&target.name))).await;
        targets
            .iter_mut()
            .zip(problems)
            .for_each(|(target, problems)| target.problems.extend(problems));
        Ok(Response::new(proto::GetStatusResponse {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            clusters: clusters.collect(),
            targets,
            last_sweep_time: self.store.last_sweep_time().await?.map(convert::timestamp),
        }))
    }

    async fn list_targets(
        &self,
        request: Request<proto::ListTargetsRequest>,
    ) -> Answer<proto::ListTargetsResponse> {
        let mut targets = self.describe_targets(&open(request).0).await?;
        targets.retain(|target| self.targets.contains_key(&target.name));
        Ok(Response::new(proto::ListTargetsResponse { targets }))
    }

    async fn pause(&self, request: Request<proto::PauseRequest>) -> Answer<proto::PauseResponse> {
        let (caller, request) = open(request);
        let what = request.scope.as_ref().map(|scope| match scope {
            pause_request::Scope::Target(name) => Pausable::Target(name),
            pause_request::Scope::Cluster(name) => Pausable::Cluster(name),
        });
        self.hold(&caller, what, Some(&new_hold(&caller, &request.message)?)).await?;
        Ok(Response::new(proto::PauseResponse {}))
    }

    async fn resume(
        &self,
        request: Request<proto::ResumeRequest>,
    ) -> Answer<proto::ResumeResponse> {
        let (caller, request) = open(request);
        let what = request.scope.as_ref().map(|scope| match scope {
            resume_request::Scope::Target(name) => Pausable::Target(name),
            resume_request::Scope::Cluster(name) => Pausable::Cluster(name),
        });
        self.hold(&caller, what, None).await?;
        Ok(Response::new(proto::ResumeResponse {}))
    }

    async fn abandon_cluster(
        &self,
        request: Request<proto::AbandonClusterRequest>,
    ) -> Answer<proto::AbandonClusterResponse> {
        let (caller, proto::AbandonClusterRequest { cluster, message, dry_run }) =
            open_as_admin(request)?;
        let message =
            if message.is_empty() { format!("cluster {cluster} was abandoned") } else { message };
        let status =
            self.store.cluster_statuses().await?.into_iter().find(|status| status.name == cluster);
        let status = status.ok_or_else(|| {
            Error::NotFound(format!("there is no cluster {}", text::quote(&cluster)))
        })?;
        if !dry_run {
            self.hold(
                &caller,
                Some(Pausable::Cluster(&cluster)),
                Some(&new_hold(&caller, &message)?),
            )
            .await?;
            audit(&caller, "AbandonCluster", &cluster);
            while let jobs @ [_, ..] = self.store.jobs_bound_to(&cluster, 200).await?.as_slice() {
                self.store.update(jobs, |change| change.abandon(&message, &caller.name)).await?;
            }
        }
        Ok(Response::new(proto::AbandonClusterResponse { jobs: status.live_jobs }))
    }

    async fn sweep(&self, request: Request<proto::SweepRequest>) -> Answer<proto::SweepResponse> {
        let (caller, request) = open_as_admin(request)?;
        let swept = if request.dry_run {
            self.store.count_due(model::now()).await?
        } else {
            audit(&caller, "Sweep", "");
            (self.sweep)().await?
        };
        Ok(Response::new(proto::SweepResponse {
            resources: swept.resources,
            records: swept.records,
            orphans: swept.orphans,
        }))
    }
}

/// Clusters are shared by targets, so these calls take an admin of all of them.
fn open_as_admin<T>(request: Request<T>) -> Result<(std::sync::Arc<Caller>, T)> {
    let (caller, request) = open(request);
    require(caller.is_everywhere(Role::Admin), &caller, Role::Admin)?;
    Ok((caller, request))
}

fn new_hold(caller: &Caller, message: &str) -> Result<Hold> {
    let mut fields = Fields::default();
    let message = fields.message(message).unwrap_or_default();
    Ok(fields.faults.or(Hold { actor: caller.name.clone(), time: model::now(), message })?)
}

impl Api {
    async fn hold(
        &self,
        caller: &Caller,
        what: Option<Pausable<'_>>,
        hold: Option<&Hold>,
    ) -> Result<()> {
        let what =
            what.ok_or_else(|| Error::invalid("scope", "is required; set target or cluster"))?;
        let (kind, name, is_allowed) = match what {
            Pausable::Target(name) => ("target", name, caller.is(Role::Admin, name)),
            Pausable::Cluster(name) => ("cluster", name, caller.is_everywhere(Role::Admin)),
        };
        require(is_allowed, caller, Role::Admin)?;
        if name.contains('\0') || !self.store.set_hold(what, hold).await? {
            return Err(Error::NotFound(format!("there is no {kind} {}", text::quote(name))));
        }
        audit(caller, if hold.is_some() { "Pause" } else { "Resume" }, &format!("{kind} {name}"));
        Ok(())
    }
}
