//! A chart with one stacked column for each day. The view draws what is worked out here.

use std::collections::BTreeMap;

use jiff::{ToSpan, civil::Date};
use serde::Serialize;

use crate::proto::UsageRow;

/// More colours than these cannot be told apart.
const MOST_SERIES: usize = 6;
const OTHERS: &str = "others";

#[derive(Serialize)]
pub struct Chart {
    /// The largest first.
    series: Vec<String>,
    /// One for each series.
    totals: Vec<f64>,
    columns: Vec<Column>,
    /// The amount at the upper edge.
    top: f64,
}

#[derive(Serialize)]
struct Column {
    day: String,
    /// One for each series.
    amounts: Vec<f64>,
}

impl Chart {
    /// Each row must have a day and then a series as its values.
    pub fn by_day(
        from: Date,
        to: Date,
        rows: &[UsageRow],
        amount: impl Fn(&UsageRow) -> f64,
    ) -> Self {
        let mut totals = BTreeMap::<&str, f64>::new();
        rows.iter().for_each(|row| *totals.entry(&row.values[1]).or_default() += amount(row));
        let mut ranked = Vec::from_iter(totals.into_iter().filter(|(_, total)| *total > 0.0));
        ranked.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let mut series = Vec::from_iter(ranked.into_iter().map(|(name, _)| name.to_owned()));
        if series.len() > MOST_SERIES {
            series.splice(MOST_SERIES - 1.., [OTHERS.to_owned()]);
        }

        let days = from.series(1.day()).take_while(|day| *day <= to);
        let mut amounts =
            BTreeMap::from_iter(days.map(|day| (day.to_string(), vec![0.0; series.len()])));
        for row in rows.iter().filter(|row| amount(row) > 0.0) {
            let place =
                series.iter().position(|name| *name == row.values[1]).unwrap_or(series.len() - 1);
            if let Some(column) = amounts.get_mut(&row.values[0]) {
                column[place] += amount(row);
            }
        }
        let tallest = amounts.values().map(|column| column.iter().sum()).fold(0.0, f64::max);
        let totals = (0..series.len())
            .map(|place| amounts.values().map(|column| column[place]).sum())
            .collect();
        let columns = amounts.into_iter().map(|(day, amounts)| Column { day, amounts }).collect();
        Self { series, totals, columns, top: round_up(tallest) }
    }
}

/// To an even digit and zeros, so that the line at half the height has a round number too.
fn round_up(amount: f64) -> f64 {
    if amount <= 0.0 {
        return 0.0;
    }
    let step = 2.0 * 10_f64.powf(amount.log10().floor());
    (amount / step).ceil() * step
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_day_has_a_column_and_small_series_are_joined() {
        let row = |day: &str, name: &str, jobs| UsageRow {
            values: vec![day.into(), name.into()],
            jobs,
            ..UsageRow::default()
        };
        let mut rows = Vec::from_iter(
            ["a", "b", "c", "d", "e", "f", "g"]
                .into_iter()
                .zip(1..)
                .map(|(name, jobs)| row("2024-02-28", name, jobs)),
        );
        rows.extend([row("2024-03-01", "b", 20), row("2024-03-01", "none", 0)]);
        let chart =
            Chart::by_day(Date::constant(2024, 2, 28), Date::constant(2024, 3, 1), &rows, |row| {
                row.jobs as f64
            });
        let columns = json!([
            {"day": "2024-02-28", "amounts": [2.0, 7.0, 6.0, 5.0, 4.0, 4.0]},
            {"day": "2024-02-29", "amounts": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]},
            {"day": "2024-03-01", "amounts": [20.0, 0.0, 0.0, 0.0, 0.0, 0.0]},
        ]);
        assert_eq!(
            json!(chart),
            json!({"series": ["b", "g", "f", "e", "d", "others"], "totals": [22.0, 7.0, 6.0, 5.0, 4.0, 4.0], "columns": columns, "top": 40.0})
        );
    }
}
