//! The `auth` section.

use std::path::Path;

use super::entry::Entry;
use crate::{
    model::{AuthSettings, Findings, Issuer, TokenDigest},
    oidc,
};

const FORMS_OF_NAMES: &str = "must be token:NAME, cert:NAME, sa:CLUSTER:NAMESPACE:NAME, \
                              oidc:ISSUER:SUBJECT or group:ISSUER:NAME";

pub fn read(
    auth: &Entry,
    folder: &Path,
    clusters: &[&str],
    targets: &[&str],
    findings: &mut Findings,
) -> Option<AuthSettings> {
    if !auth.is_set() {
        return None;
    }
    let mut settings = AuthSettings::default();
    for (name, digests) in auth.get("tokens").entries() {
        digests.check_name(&name, findings);
        for entry in digests.items() {
            match entry.text().as_deref().and_then(TokenDigest::parse) {
                // The value is not quoted: it may be the token itself.
                None => entry.refuse(
                    "must be sha256: and 64 hex digits; `firesteel token new` makes one",
                    findings,
                ),
                Some(digest) => {
                    if let Some(other) = settings.tokens.insert(digest, name.clone()) {
                        entry
                            .refuse(format!("is {other}'s token too; give each its own"), findings);
                    }
                }
            }
        }
    }
    for entry in auth.get("service_accounts").items() {
        let [cluster, audience] =
            ["cluster", "audience"].map(|key| entry.get(key).text().unwrap_or_default());
        entry.get("cluster").check_known("cluster", &cluster, clusters, findings);
        settings.service_accounts.push((cluster, audience));
    }
    for entry in auth.get("oidc").items() {
        let issuer = issuer(&entry, folder, findings);
        if settings.issuers.iter().any(|other| other.name == issuer.name || other.url == issuer.url)
        {
            entry.refuse("has the name or the issuer of an earlier entry; keep one", findings);
        }
        settings.issuers.push(issuer);
    }
    let issuers = Vec::from_iter(settings.issuers.iter().map(|issuer| issuer.name.as_str()));
    let tokens = Vec::from_iter(settings.tokens.values().map(String::as_str));
    for grant in auth.get("grants").items() {
        for who in grant.get("who").items() {
            match who.text().unwrap_or_default().split_once(':') {
                Some(("token", name)) if !name.contains('*') => {
                    _ = who.check_known("token", name, &tokens, findings)
                }
                Some(("token" | "cert", _)) => {}
                Some(("sa", rest)) if rest.split(':').count() == 3 || rest.ends_with('*') => {}
                Some(("oidc" | "group", rest)) if let Some((name, _)) = rest.split_once(':') => {
                    _ = who.check_known("issuer", name, &issuers, findings)
                }
                _ => who.refuse(FORMS_OF_NAMES, findings),
            }
        }
        for target in grant.get("targets").items() {
            target.check_known("target", &target.text().unwrap_or_default(), targets, findings);
        }
        settings.grants.extend(serde_json::from_value(grant.value.clone()).ok());
    }
    Some(settings)
}

fn issuer(entry: &Entry, folder: &Path, findings: &mut Findings) -> Issuer {
    let text = |key| entry.get(key).text();
    let (name, url) = (text("name").unwrap_or_default(), text("issuer").unwrap_or_default());
    entry.get("name").check_name(&name, findings);
    if let Err(problem) = oidc::parse_url(&url) {
        entry.get("issuer").refuse(problem, findings);
    }
    let audience = text("audience").or(text("client_id")).unwrap_or_default();
    if audience.is_empty() {
        entry.refuse("needs an audience or a client_id, or any token would be taken", findings);
    }
    Issuer {
        name,
        url,
        audience,
        client_id: text("client_id"),
        client_secret_file: text("client_secret_file").map(|path| folder.join(path)),
        scopes: entry.get("scopes").items().iter().filter_map(Entry::text).collect(),
        groups_claim: text("groups_claim").unwrap_or("groups".to_owned()),
    }
}
