//! Rows of usage, as the command line and the console both give them.

use std::sync::LazyLock;

use regex::Regex;

use crate::{model::text, proto::UsageRow};

pub fn total(rows: &[UsageRow]) -> UsageRow {
    let mut total = UsageRow::default();
    for row in rows {
        total.jobs += row.jobs;
        total.core_hours += row.core_hours;
        total.memory_gib_hours += row.memory_gib_hours;
        total.cost = total.cost.into_iter().chain(row.cost).reduce(|a, b| a + b);
    }
    total
}

pub fn numbers(row: &UsageRow, decimals: usize) -> [String; 4] {
    let spell = |number: f64| format!("{number:.decimals$}");
    [
        row.jobs.to_string(),
        spell(row.core_hours),
        spell(row.memory_gib_hours),
        row.cost.map(spell).unwrap_or_default(),
    ]
}

pub fn csv(by: &[String], rows: &[UsageRow]) -> anyhow::Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let amounts = ["jobs", "core_hours", "memory_gib_hours", "cost"];
    writer.write_record(by.iter().map(String::as_str).chain(amounts))?;
    for row in rows {
        writer
            .write_record(row.values.iter().map(|value| as_text(value)).chain(numbers(row, 6)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet would run a cell that begins like a formula, unless an apostrophe comes first. One that is set to
/// split at semicolons or tabs begins a cell after those too.
fn as_text(value: &str) -> String {
    static FORMULA: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(^|[;\t])([\s"]*[-+=@＝＋－＠])"#).expect("a valid pattern")
    });
    FORMULA.replace_all(&text::safe(value), "$1'$2").into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_begins_like_a_formula() {
        for (value, cell) in [
            ("data-eng", "data-eng"),
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("-2", "'-2"),
            ("a;+b", "a;'+b"),
            ("a\r\n=b", "a\\r\\n=b"),
        ] {
            assert_eq!(super::as_text(value), cell);
        }
    }
}
