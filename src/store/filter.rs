//! A filter of jobs, as SQL that indexes can serve.

use jiff::Timestamp;
use serde_json::json;
use uuid::Uuid;

use super::{Query, jobs::queue_wait};
use crate::model::{JobFilter, JobState, Scope};

pub(super) const QUEUED_REASON: &str =
    concat!("coalesce(", queue_wait!(), " ->> 'reason', reason)");
pub(super) const QUEUED_CAUSE: &str = concat!(
    "case coalesce(",
    queue_wait!(),
    " ->> 'reason', '') when '' then cause
      when 'QuotaExceeded' then 'Quota' when 'KindNotServed' then 'NoOperator' end"
);

/// A part of the jobs that an index gives in the order of their ids. No index does so for "this
/// or that", so each alternative is read apart.
#[derive(Clone, Copy)]
enum Part {
    All,
    In(JobState),
    OutOfQueue,
}

/// The values of a query that is planned anew for them.
#[derive(Default)]
pub(super) struct Values(Vec<String>);

impl Values {
    /// Gives what stands for `value` in the query.
    pub fn add(&mut self, value: impl ToString) -> String {
        self.0.push(value.to_string());
        format!("$1[{}]", self.0.len())
    }

    /// The condition that a row's `target` is in `scope`.
    pub fn within(&mut self, scope: &Scope) -> String {
        match scope.targets() {
            None => "true".to_owned(),
            Some(targets) if targets.is_empty() => "false".to_owned(),
            Some(targets) => {
                format!(
                    "target in ({})",
                    Vec::from_iter(targets.iter().map(|target| self.add(target))).join(", ")
                )
            }
        }
    }

    /// `sql` gives one column, of JSON.
    pub fn query(self, sql: String) -> Query<'static> {
        sqlx::query("select run_planned_anew($1, $2)").bind(sql).bind(self.0)
    }
}

/// The jobs that match a filter, and that a caller may see.
pub(super) struct Selection {
    pub values: Values,
    /// One condition for each part. No job is in two.
    parts: Vec<String>,
}

impl Selection {
    pub fn new(filter: &JobFilter, scope: &Scope) -> Self {
        let mut values = Values::default();
        let common = format!(
            "{} and {}",
            filter.conditions(&mut values).join(" and "),
            values.within(scope)
        );
        let whole = |part| format!("{} and {common}", filter.condition_of(part, &mut values));
        let parts = filter.parts().into_iter().map(whole).collect();
        Self { values, parts }
    }

    pub fn narrow(&mut self, condition: &str) {
        self.parts.iter_mut().for_each(|part| *part += &format!(" and {condition}"));
    }

    /// Keeps the jobs whose ids lie on that side of `id`.
    pub fn narrow_by_id(&mut self, sign: char, id: Option<Uuid>) {
        if let Some(id) = id {
            let id = self.values.add(id);
            self.narrow(&format!("id {sign} {id}::uuid"));
        }
    }

    /// A table of `columns`, to stand after `from`. `rest` follows the condition of each part.
    pub fn table(&self, columns: &str, rest: &str) -> String {
        let read = |part| format!("(select {columns} from jobs where {part} {rest})");
        format!("({}) selected", Vec::from_iter(self.parts.iter().map(read)).join(" union all "))
    }

    /// An array of the first ids in `order`, which is `asc` or `desc`.
    pub fn first_ids(&self, order: &str, limit: usize) -> String {
        let first = format!("order by id {order} limit {limit}");
        format!("array(select id from {} {first})", self.table("id", &first))
    }
}

impl JobFilter {
    fn parts(&self) -> Vec<Part> {
        let asks_of_queue = self.reason.is_some() || self.cause.is_some();
        match (self.states.is_empty(), asks_of_queue) {
            (true, false) => vec![Part::All],
            (true, true) => vec![Part::In(JobState::Queued), Part::OutOfQueue],
            (false, _) => self.states.iter().copied().map(Part::In).collect(),
        }
    }

    fn condition_of(&self, part: Part, values: &mut Values) -> String {
        let mut condition = match part {
            Part::All => "true".to_owned(),
            Part::In(state) => format!("state = '{}'", <&str>::from(state)),
            Part::OutOfQueue => "state <> 'QUEUED'".to_owned(),
        };
        // What a job's whole queue waits for is shown in place of what is stored of the job.
        let is_queued = matches!(part, Part::In(JobState::Queued));
        let (reason, cause) =
            if is_queued { (QUEUED_REASON, QUEUED_CAUSE) } else { ("reason", "cause") };
        if let Some(wanted) = &self.reason {
            condition += &format!(" and {reason} = {}", values.add(wanted));
        }
        if let Some(wanted) = &self.cause {
            condition += &format!(" and {cause} = {}", values.add(wanted.as_ref()));
        }
        condition
    }

    /// Those that hold in every part.
    fn conditions(&self, values: &mut Values) -> Vec<String> {
        let mut conditions = vec!["not expired".to_owned()];
        for (column, value) in [
            ("target", &self.target),
            ("name", &self.name),
            ("creator", &self.creator),
            ("template is not null and template ->> 'name'", &self.template),
            ("request_id", &self.request_id),
            ("cluster", &self.cluster),
            ("serial_key", &self.serial_key),
            ("schedule", &self.schedule),
            ("signature", &self.signature),
        ] {
            conditions
                .extend(value.iter().map(|value| format!("{column} = {}", values.add(value))));
        }
        if let Some(version) = self.template_version {
            conditions.push(format!("template ->> 'version' = {}", values.add(version)));
        }
        if !self.labels.is_empty() {
            let labels = values.add(json!(self.labels));
            conditions.push(format!("labels <> '{{}}' and labels @> {labels}::jsonb"));
        }
        if let Some(time) = self.ended_after {
            conditions.push(format!("end_time > {}::timestamptz", values.add(time)));
        }
        // An id begins with its job's creation time, so the primary key serves these two.
        for (time, sign, rounding) in [(self.created_after, '>', 0), (self.created_before, '<', 1)]
        {
            let Some(time) = time else { continue };
            let id = values.add(first_id_of(time, rounding));
            conditions.push(format!("id {sign} {id}::uuid"));
            conditions.push(format!("create_time {sign} {}::timestamptz", values.add(time)));
        }
        conditions
    }
}

/// It is below every real id of the millisecond that is `rounding` after that of `time`, because those have a version.
pub(super) fn first_id_of(time: Timestamp, rounding: i64) -> Uuid {
    let millisecond = time.as_millisecond() + rounding;
    Uuid::from_u128(u128::try_from(millisecond).unwrap_or(0) << 80)
}
