//! `/templates`: stored templates, their versions, and how those differ.

use std::time::Duration;

use axum::extract::Path;
use serde_json::{Value, json};
use similar::TextDiff;

use super::{
    page::{Answer, ROWS_PER_PAGE, Visit},
    template_form::{self, Filled},
    views::{as_yaml, data_of_all},
};
use crate::{
    api::{convert, paging::Page},
    model::Template,
    proto,
};

/// After this long, a difference is given more coarsely.
const DIFF_TIME: Duration = Duration::from_millis(20);

pub async fn list(visit: Visit) -> Answer {
    let page = Page::<String>::new("templates", ROWS_PER_PAGE, visit.query.get("page"))?;
    let found = visit
        .service
        .list_templates(&visit.caller, page.after.as_deref(), page.fetch_size())
        .await?;
    let (templates, next_page) = page.fill(found, |each| (each.name.clone(), without_text(each)));
    visit.page(
        "templates.html",
        json!({"templates": data_of_all(&templates), "next_page": next_page}),
    )
}

pub async fn show(visit: Visit, Path(name): Path<String>) -> Answer {
    page_of(&visit, &find(&visit, &name).await?, &Filled::default()).await
}

/// In the version that the address names, or the latest.
pub async fn find(visit: &Visit, name: &str) -> Answer<Template> {
    let (name, version) = (convert::template_name(name)?, visit.query.number("version")?);
    Ok(visit.service.get_template(&visit.caller, name, version).await?)
}

pub async fn page_of(visit: &Visit, template: &Template, filled: &Filled) -> Answer {
    let Visit { service, caller, query, .. } = visit;
    let page = Page::<i32>::new("versions", 20, query.get("page"))?;
    let found = service
        .list_template_versions(caller, &template.name, page.after, page.fetch_size())
        .await?;
    let (versions, next_page) = page.fill(found, |each| (each.version, without_text(each)));
    let other = match query.number("against")? {
        0 => service
            .list_template_versions(caller, &template.name, Some(template.version), 1)
            .await?
            .items
            .pop(),
        version => Some(service.get_template(caller, &template.name, version).await?),
    };
    let changes = other.map(|other| {
        json!({
            "against": other.version,
            "text": difference(&other.text, &template.text),
            "declarations": difference(&declarations(&other), &declarations(template)),
        })
    });
    let content = json!({
        "template": template,
        "versions": data_of_all(&versions),
        "next_page": next_page,
        "changes": changes,
        "form": template_form::content(visit, template, filled),
    });
    visit.page("template.html", content)
}

fn without_text(template: Template) -> proto::Template {
    proto::Template { text: String::new(), ..convert::template(template) }
}

/// All of a version but its text.
fn declarations(template: &Template) -> String {
    let proto::Template { description, parameters, owners, .. } =
        convert::template(template.clone());
    as_yaml(&proto::to_json(&proto::Template {
        description,
        parameters,
        owners,
        ..Default::default()
    }))
}

/// The passages that differ, each as a list of lines with three of context.
fn difference(old: &str, new: &str) -> Value {
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
    let line = |change: similar::Change<&str>| {
        let number = change.new_index().or(change.old_index()).map(|index| index + 1);
        json!({"sign": change.tag().to_string(), "number": number, "text": change.value().trim_end_matches(['\n', '\r'])})
    };
    let passage = |steps: &Vec<_>| {
        Value::from_iter(steps.iter().flat_map(|step| diff.iter_changes(step)).map(line))
    };
    diff.grouped_ops(3).iter().map(passage).collect()
}
