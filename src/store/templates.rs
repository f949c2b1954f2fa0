//! Stored templates.

use sqlx::types::Json;

use super::{Result, Store};
use crate::model::Template;

impl Store {
    /// The given version, or else the latest.
    pub async fn template(&self, name: &str, version: Option<i32>) -> Result<Option<Template>> {
        let query = "select body from templates
                     where name = $1 and version = coalesce($2, version) and body is not null
                     order by version desc limit 1";
        self.first(sqlx::query(query).bind(name).bind(version)).await
    }

    /// The highest version that the name has had, deleted ones included, and that version if it exists.
    pub async fn template_head(&self, name: &str) -> Result<(i32, Option<Template>)> {
        let query = "select jsonb_build_array(version, body) from templates
                     where name = $1 order by version desc limit 1";
        Ok(self.first(sqlx::query(query).bind(name)).await?.unwrap_or_default())
    }

    /// Fails with a conflict if the version has been taken.
    pub async fn insert_template(&self, template: &Template) -> Result<()> {
        let query = sqlx::query("insert into templates values ($1, $2, $3)");
        self.run(query.bind(&template.name).bind(template.version).bind(Json(template)))
            .await
            .map(drop)
    }

    /// The latest version of each template whose name comes after `after`.
    pub async fn latest_templates(&self, after: &str, limit: usize) -> Result<Vec<Template>> {
        let query = "select distinct on (name) body from templates
                     where name > $1 and body is not null order by name, version desc limit $2";
        self.all(sqlx::query(query).bind(after).bind(limit as i64)).await
    }

    pub async fn template_versions(
        &self,
        name: &str,
        below: i32,
        limit: usize,
    ) -> Result<Vec<Template>> {
        let query = "select body from templates
                     where name = $1 and version < $2 and body is not null order by version desc limit $3";
        self.all(sqlx::query(query).bind(name).bind(below).bind(limit as i64)).await
    }

    /// Deletes `latest` and the versions before it.
    pub async fn delete_template(&self, latest: &Template) -> Result<()> {
        let query =
            sqlx::query("update templates set body = null where name = $1 and version <= $2");
        self.run(query.bind(&latest.name).bind(latest.version)).await.map(drop)
    }
}
