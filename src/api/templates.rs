//! `TemplateService`.

use tonic::{Request, Response};

use super::{
    Answer, Api, Error, Result, audit,
    convert::{self, Fields},
    open_as_submitter,
    paging::Page,
};
use crate::{
    model::{Caller, Role, Template, text},
    proto::{self, template_service_server::TemplateService},
    store,
};

/// A template can be half a MiB, so a page never reads more than this many.
const MOST_PER_PAGE: i32 = 100;

#[tonic::async_trait]
impl TemplateService for Api {
    async fn put_template(
        &self,
        request: Request<proto::PutTemplateRequest>,
    ) -> Answer<proto::PutTemplateResponse> {
        let (caller, request) = open_as_submitter(request)?;
        let template = convert::template_from(request.template, &caller.name)?;
        let template = self.put(&caller, template, request.expected_version).await?;
        Ok(Response::new(proto::PutTemplateResponse {
            template: Some(convert::template_to(template)),
        }))
    }

    async fn get_template(
        &self,
        request: Request<proto::GetTemplateRequest>,
    ) -> Answer<proto::GetTemplateResponse> {
        let (_, request) = open_as_submitter(request)?;
        let template = self.template(&request.name, request.version).await?;
        Ok(Response::new(proto::GetTemplateResponse {
            template: Some(convert::template_to(template)),
        }))
    }

    async fn list_templates(
        &self,
        request: Request<proto::ListTemplatesRequest>,
    ) -> Answer<proto::ListTemplatesResponse> {
        let (_, proto::ListTemplatesRequest { name, page_size, page_token }) =
            open_as_submitter(request)?;
        let (templates, next_page_token) =
            self.list(&name, page_size.min(MOST_PER_PAGE), &page_token).await?;
        Ok(Response::new(proto::ListTemplatesResponse { templates, next_page_token }))
    }

    async fn delete_template(
        &self,
        request: Request<proto::DeleteTemplateRequest>,
    ) -> Answer<proto::DeleteTemplateResponse> {
        let (caller, request) = open_as_submitter(request)?;
        let latest = self.template(&request.name, 0).await?;
        require_owner(&caller, &latest)?;
        self.store.delete_template(&latest).await?;
        audit(&caller, "DeleteTemplate", &latest.name);
        Ok(Response::new(proto::DeleteTemplateResponse {}))
    }
}

impl Api {
    /// Version zero is the latest.
    pub(super) async fn template(&self, name: &str, version: i32) -> Result<Template> {
        let mut fields = Fields::default();
        if fields.identifier("name", name).is_none() {
            fields.faults.add("name", "is required");
        }
        fields.faults.or(())?;
        let version = Some(version).filter(|version| *version != 0);
        self.store.template(name, version).await?.ok_or_else(|| {
            let version =
                version.map(|version| format!(" at version {version}")).unwrap_or_default();
            Error::NotFound(format!("there is no template {}{version}", text::quote(name)))
        })
    }

    async fn put(
        &self,
        caller: &Caller,
        given: Template,
        expected_version: Option<i32>,
    ) -> Result<Template> {
        self.renderer.inspect(caller, &given).await?.within("template").or(())?;
        loop {
            let (highest, latest) = self.store.template_head(&given.name).await?;
            let mut template = Template { version: highest + 1, ..given.clone() };
            if template.owners.is_empty() {
                template.owners =
                    latest.as_ref().map_or_else(|| vec![caller.name.clone()], |t| t.owners.clone());
            }
            latest.iter().try_for_each(|latest| require_owner(caller, latest))?;
            let current = latest.as_ref().map_or(0, |latest| latest.version);
            if let Some(expected) = expected_version.filter(|expected| *expected != current) {
                let message = format!(
                    "template {} is at version {current}, not {expected}; get it again",
                    given.name
                );
                return Err(Error::Aborted(message));
            }
            if let Some(latest) = latest.filter(|latest| template.repeats(latest)) {
                return Ok(latest);
            }
            match self.store.insert_template(&template).await {
                Err(store::Error::Conflict) => {}
                inserted => {
                    inserted?;
                    audit(caller, "PutTemplate", &template.name);
                    return Ok(template);
                }
            }
        }
    }

    async fn list(
        &self,
        name: &str,
        size: i32,
        token: &str,
    ) -> Result<(Vec<proto::Template>, String)> {
        if name.is_empty() {
            let page = Page::<String>::new("templates", size, token)?;
            let found = self
                .store
                .latest_templates(page.after.as_deref().unwrap_or_default(), page.fetch_size())
                .await?;
            return Ok(page.fill(
                found
                    .into_iter()
                    .map(|template| (template.name.clone(), convert::template_to(template))),
            ));
        }
        let page = Page::<i32>::new("versions", size, token)?;
        self.template(name, 0).await?;
        let found = self
            .store
            .template_versions(name, page.after.unwrap_or(i32::MAX), page.fetch_size())
            .await?;
        Ok(page.fill(
            found.into_iter().map(|template| (template.version, convert::template_to(template))),
        ))
    }
}

/// Templates are shared by all targets, so only an admin of all of them stands above an owner.
fn require_owner(caller: &Caller, template: &Template) -> Result<()> {
    if caller.is_everywhere(Role::Admin) || template.owners.contains(&caller.name) {
        return Ok(());
    }
    let Template { name, owners, .. } = template;
    Err(Error::Forbidden(format!(
        "template {name} can be changed only by {} and by admins",
        owners.join(", ")
    )))
}
