//! Who may do what, and where.

use std::collections::BTreeSet;

use serde::Deserialize;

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
    /// Callers' names, or patterns with `*`.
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
    grants: Vec<Grant>,
}

impl Caller {
    pub fn new(name: String, grants: &[Grant]) -> Self {
        let is_named = |grant: &&Grant| {
            grant.who.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(&name))
        };
        Self { grants: grants.iter().filter(is_named).cloned().collect(), name }
    }

    /// Everyone, where no `auth` is configured.
    pub fn anonymous() -> Self {
        let grant = Grant { who: Vec::new(), role: Role::Admin, targets: None };
        Self { name: "anonymous".to_owned(), grants: vec![grant] }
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

    pub fn scope(&self) -> Scope {
        if self.is_everywhere(Role::Viewer) {
            return Scope::All;
        }
        Scope::Only(self.grants.iter().flat_map(|g| g.targets.iter().flatten()).cloned().collect())
    }

    fn holding(&self, role: Role) -> impl Iterator<Item = &Grant> {
        self.grants.iter().filter(move |grant| grant.role >= role)
    }
}
