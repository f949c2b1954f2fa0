//! Who may do what, and where.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;

use super::{Settings, TokenDigest};

/// Each role may do all that the one before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Viewer,
    Submitter,
    Admin,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// Callers' and groups' names, or patterns with `*`.
    pub who: Vec<String>,
    pub role: Role,
    /// Absent: every target.
    pub targets: Option<BTreeSet<String>>,
}

/// The targets that a caller can see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    All,
    Only(BTreeSet<String>),
}

impl Scope {
    /// Nothing for all of them.
    pub fn targets(&self) -> Option<Vec<&str>> {
        match self {
            Self::All => None,
            Self::Only(targets) => Some(targets.iter().map(String::as_str).collect()),
        }
    }

    pub fn contains(&self, target: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(targets) => targets.contains(target),
        }
    }
}

/// An authenticated caller with the grants that name it.
#[derive(Clone, Debug)]
pub struct Caller {
    pub name: String,
    /// The configured token that it has shown, if that is how it is known.
    pub token: Option<TokenDigest>,
    /// Each as `group:ISSUER:NAME`. They are known only from its token.
    pub groups: Vec<String>,
    /// When what it has shown runs out, if that says so.
    pub expire_time: Option<Timestamp>,
    grants: Vec<Grant>,
}

impl Caller {
    pub fn new(name: String, grants: &[Grant]) -> Self {
        Self::in_groups(name, Vec::new(), grants)
    }

    pub fn in_groups(name: String, groups: Vec<String>, grants: &[Grant]) -> Self {
        let is_meant = |pattern: &String| {
            let pattern = wildmatch::WildMatch::new(pattern);
            pattern.matches(&name) || groups.iter().any(|group| pattern.matches(group))
        };
        let grants = grants.iter().filter(|grant| grant.who.iter().any(is_meant));
        Self { grants: grants.cloned().collect(), name, token: None, groups, expire_time: None }
    }

    /// Everyone, where no `auth` is configured.
    pub fn anonymous() -> Self {
        Self::everywhere("anonymous", Role::Admin)
    }

    /// One who is shown all of every job but its secrets, as the receivers of notifications are.
    pub fn bystander() -> Self {
        Self::everywhere("bystander", Role::Submitter)
    }

    fn everywhere(name: &str, role: Role) -> Self {
        Self::new(name.to_owned(), &[Grant { who: vec![name.to_owned()], role, targets: None }])
    }

    /// Whether the caller has `role` in `target`.
    pub fn is(&self, role: Role, target: &str) -> bool {
        self.holding(role).any(|grant| grant.targets.as_ref().is_none_or(|t| t.contains(target)))
    }

    pub fn is_somewhere(&self, role: Role) -> bool {
        self.holding(role).next().is_some()
    }

    pub fn is_everywhere(&self, role: Role) -> bool {
        self.holding(role).any(|grant| grant.targets.is_none())
    }

    /// The targets in which the caller has `role`.
    pub fn scope(&self, role: Role) -> Scope {
        if self.is_everywhere(role) {
            return Scope::All;
        }
        Scope::Only(self.holding(role).flat_map(|g| g.targets.iter().flatten()).cloned().collect())
    }

    /// Whether `settings` have taken away its token, or any of the rights that it called with.
    pub fn is_revoked_by(&self, settings: &Settings) -> bool {
        let Some(auth) = &settings.auth else { return false };
        let has_lost_token = self.token.as_ref().is_some_and(|token| {
            auth.tokens.get(token).is_none_or(|holder| format!("token:{holder}") != self.name)
        });
        let today = Self::in_groups(self.name.clone(), self.groups.clone(), &auth.grants);
        let still_holds = |grant: &Grant| match &grant.targets {
            None => today.is_everywhere(grant.role),
            Some(targets) => targets.iter().all(|target| today.is(grant.role, target)),
        };
        has_lost_token || auth.has_dropped(&self.name) || !self.grants.iter().all(still_holds)
    }

    fn holding(&self, role: Role) -> impl Iterator<Item = &Grant> {
        self.grants.iter().filter(move |grant| grant.role >= role)
    }
}

#[cfg(test)]
mod tests {
    use super::{Role::*, *};

    #[test]
    fn a_role_holds_where_it_is_granted_and_covers_those_below() {
        let grants: Vec<Grant> = serde_saphyr::from_str(
            "[{who: ['token:*'], role: viewer, targets: [etl]},
              {who: ['token:airflow'], role: submitter, targets: [ml]},
              {who: ['cert:admin'], role: admin}]",
        )
        .unwrap();
        let [airflow, admin, stranger] = ["token:airflow", "cert:admin", "cert:other"]
            .map(|name| Caller::new(name.to_owned(), &grants));
        // In etl, in ml, somewhere, and everywhere.
        let table = [
            (&airflow, Viewer, [true, true, true, false]),
            (&airflow, Submitter, [false, true, true, false]),
            (&airflow, Admin, [false; 4]),
            (&admin, Submitter, [true; 4]),
            (&stranger, Viewer, [false; 4]),
        ];
        for (caller, role, expected) in table {
            let found = [
                caller.is(role, "etl"),
                caller.is(role, "ml"),
                caller.is_somewhere(role),
                caller.is_everywhere(role),
            ];
            assert_eq!(found, expected, "{} as {role}", caller.name);
        }
        assert_eq!(
            ["ml", "other"].map(|target| airflow.scope(Viewer).contains(target)),
            [true, false]
        );
        assert!(admin.scope(Viewer).contains("other"));
    }
}
