//! The times of a schedule. Expressions mean what they do in Debian's cron, clock changes included.

use std::time::Duration;

use croner::{CronPattern, Weekday, parser::CronParser};
use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime},
    tz::{self, AmbiguousOffset, TimeZone},
};

use super::{Faults, did_you_mean, text};

/// What stands in the place of an expression for a job that must always run.
pub const ALWAYS: &str = "@always";

const NAMES: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

/// Each field with its values, for messages.
const FIELDS: [(&str, &str); 5] = [
    ("minute", "0 to 59"),
    ("hour", "0 to 23"),
    ("day of the month", "1 to 31, or L"),
    ("month", "1 to 12, or JAN to DEC"),
    ("day of the week", "0 to 7, or SUN to SAT"),
];

/// The 29th of February falls on each day of the week within 40 years.
const DAYS_SEARCHED: usize = 41 * 366;
const INSTANT: SignedDuration = SignedDuration::from_nanos(1);

#[derive(Clone, Debug)]
pub enum Cron {
    /// Counted from the Unix epoch, in whole seconds.
    Every(Duration),
    Calendar(Box<Calendar>),
}

#[derive(Clone, Debug)]
pub struct Calendar {
    pattern: CronPattern,
    zone: TimeZone,
    /// Neither its minute nor its hour begins with `*`.
    is_fixed_time: bool,
}

impl Cron {
    /// Faults are in the fields `cron` and `time_zone`. An empty zone is UTC.
    pub fn parse(expression: &str, zone: &str) -> Result<Self, Faults> {
        let zone = time_zone(zone).map_err(|problem| Faults::one("time_zone", problem))?;
        let expression = expression.trim().to_lowercase();
        let cron = match expression.strip_prefix("@every") {
            Some(interval) => every(interval.trim()),
            None => {
                Calendar::parse(&expression, zone).map(|calendar| Self::Calendar(calendar.into()))
            }
        };
        cron.map_err(|problem| Faults::one("cron", problem))
    }

    /// Nothing, only at the end of the year 9999.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Every(interval) => {
                let micros = interval.as_micros() as i64;
                Timestamp::from_microsecond((time.as_microsecond().div_euclid(micros) + 1) * micros)
                    .ok()
            }
            Self::Calendar(calendar) if calendar.is_fixed_time => calendar.next_fixed_time(time),
            Self::Calendar(calendar) => calendar.next_shown_by_the_clock(time),
        }
    }

    pub fn times_after(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(self.next_after(time), |last| self.next_after(*last))
    }
}

/// From the bundled database, so that replicas agree whatever their hosts have installed.
pub fn time_zone(name: &str) -> Result<TimeZone, String> {
    static ZONES: std::sync::LazyLock<tz::TimeZoneDatabase> =
        std::sync::LazyLock::new(tz::TimeZoneDatabase::bundled);
    if name.is_empty() {
        return Ok(TimeZone::UTC);
    }
    ZONES.get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let known = Vec::from_iter(ZONES.available().map(|name| name.to_string()));
        let advice = did_you_mean(name, known.iter().map(String::as_str))
            .filter(|_| name.len() > 4)
            .unwrap_or_else(|| "use an IANA name, such as Europe/Berlin".to_owned());
        format!("there is no time zone {}; {advice}", text::quote(name))
    })
}

fn every(interval: &str) -> Result<Cron, String> {
    let interval = text::parse_duration(interval)?;
    if interval.is_zero() || interval.subsec_nanos() > 0 {
        return Err("@every takes whole seconds, from 1s on".to_owned());
    }
    Ok(Cron::Every(interval))
}

impl Calendar {
    fn parse(expression: &str, zone: TimeZone) -> Result<Self, String> {
        let fields = fields_of(expression)?;
        let [minute, hour, day, _, weekday] = fields.map(|field| field.starts_with(['*', '?']));
        let pattern = pattern_of(fields, day || weekday).ok_or_else(|| blame(fields))?;
        let calendar = Self { pattern, zone, is_fixed_time: !minute && !hour };
        if calendar.first_match_after(Date::constant(2000, 1, 1).into()).is_none() {
            return Err("names a day that none of its months has, so it would never run".to_owned());
        }
        Ok(calendar)
    }

    /// A time of day that the clocks skip happens when they resume, and one that they repeat happens once.
    fn next_fixed_time(&self, after: Timestamp) -> Option<Timestamp> {
        let mut local = self.zone.to_datetime(after);
        loop {
            local = self.first_match_after(local)?;
            let ambiguous = self.zone.to_ambiguous_timestamp(local);
            let mut time = ambiguous.earlier().ok()?;
            if let AmbiguousOffset::Gap { .. } = ambiguous.offset() {
                time = self.zone.following(time).next()?.timestamp();
            }
            if time > after {
                return Some(time);
            }
        }
    }

    /// Goes by what the clocks show, so a job that runs each hour does so through the night of a change.
    fn next_shown_by_the_clock(&self, mut after: Timestamp) -> Option<Timestamp> {
        loop {
            let start = after.checked_add(INSTANT).ok()?;
            let offset = self.zone.to_offset(start);
            let time =
                offset.to_timestamp(self.first_match_after(offset.to_datetime(after))?).ok()?;
            match self.zone.following(start).next().map(|change| change.timestamp()) {
                Some(change) if change <= time => after = change - INSTANT,
                _ => return Some(time),
            }
        }
    }

    fn first_match_after(&self, after: DateTime) -> Option<DateTime> {
        let dates = std::iter::successors(Some(after.date()), |date| date.tomorrow().ok());
        let mut dates = dates.take(DAYS_SEARCHED).filter(|date| self.has_date(*date));
        dates.find_map(|date| self.times_on(date).find(|time| *time > after))
    }

    fn has_date(&self, date: Date) -> bool {
        let (month, day) = (date.month() as u32, date.day() as u32);
        let weekday =
            || Weekday::from_days_from_sunday(date.weekday().to_sunday_zero_offset() as u32);
        matches!(self.pattern.month_match(month), Ok(true))
            && matches!(self.pattern.day_match(date.year().into(), month, day, weekday()), Ok(true))
    }

    fn times_on(&self, date: Date) -> impl Iterator<Item = DateTime> {
        let hours = (0..24).filter(|hour| matches!(self.pattern.hour_match(*hour), Ok(true)));
        hours.flat_map(move |hour| {
            let minutes =
                (0..60).filter(|minute| matches!(self.pattern.minute_match(*minute), Ok(true)));
            minutes.map(move |minute| date.at(hour as i8, minute as i8, 0, 0))
        })
    }
}

fn fields_of(expression: &str) -> Result<[&str; 5], String> {
    let named = NAMES.iter().find(|(name, _)| *name == expression);
    let fields = Vec::from_iter(named.map_or(expression, |(_, fields)| fields).split_whitespace());
    fields.try_into().map_err(|fields: Vec<_>| match expression {
        "" => "is required; write it like \"30 2 * * *\", or @daily".to_owned(),
        ALWAYS => "@always has no times; its job is started again whenever it ends".to_owned(),
        name if name.starts_with('@') => format!(
            "there is no {}; use @hourly, @daily, @weekly, @monthly, @yearly, @every DURATION or @always",
            text::quote(name)
        ),
        zoned if zoned.contains("tz=") => "names a time zone; give that as time_zone".to_owned(),
        _ => format!(
            "has {} fields; give five: minute, hour, day of the month, month and day of the week",
            fields.len()
        ),
    })
}

/// A date must match both of its fields if either begins with `*`, and otherwise one of them.
fn pattern_of(fields: [&str; 5], needs_both_days: bool) -> Option<CronPattern> {
    let parser = CronParser::builder().sloppy_ranges(true).dom_and_dow(needs_both_days).build();
    Some(parser.parse(&fields.join(" ")).ok()?.pattern)
}

/// Points at the first field that is wrong by itself.
fn blame(fields: [&str; 5]) -> String {
    let is_wrong = |index: &usize| {
        let mut alone = ["*"; 5];
        alone[*index] = fields[*index];
        pattern_of(alone, false).is_none()
    };
    let index = (0..5).find(is_wrong).unwrap_or(0);
    let ((name, values), given) = (FIELDS[index], text::quote(fields[index]));
    format!(
        "field {}, {given}, is no {name}; use {values}, in a list (1,2), a rising range (1-5) or steps (*/2)",
        index + 1
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(expression: &str, zone: &str, after: &str) -> String {
        let (cron, zone) = (Cron::parse(expression, zone).unwrap(), time_zone(zone).unwrap());
        let times = cron.times_after(after.parse().unwrap()).take(3);
        Vec::from_iter(
            times.map(|time| time.to_zoned(zone.clone()).strftime("%m-%d %H:%M%:z").to_string()),
        )
        .join(", ")
    }

    #[test]
    fn times_around_a_change_of_the_clocks() {
        let (spring, autumn) = ("2024-03-30T23:45:00Z", "2024-10-26T23:45:00Z");
        for (expression, after, expected) in [
            ("30 2 * * *", spring, "03-31 03:00+02:00, 04-01 02:30+02:00, 04-02 02:30+02:00"),
            ("0,30 2,3 * * *", spring, "03-31 03:00+02:00, 03-31 03:30+02:00, 04-01 02:00+02:00"),
            ("30 * * * *", spring, "03-31 01:30+01:00, 03-31 03:30+02:00, 03-31 04:30+02:00"),
            ("30 2 * * *", autumn, "10-27 02:30+02:00, 10-28 02:30+01:00, 10-29 02:30+01:00"),
            ("@hourly", autumn, "10-27 02:00+02:00, 10-27 02:00+01:00, 10-27 03:00+01:00"),
        ] {
            assert_eq!(times(expression, "Europe/Berlin", after), expected, "{expression}");
        }
    }

    #[test]
    fn days_and_intervals() {
        for (expression, expected) in [
            ("0 0 13 * FRI", "02-02 00:00+00:00, 02-09 00:00+00:00, 02-13 00:00+00:00"),
            ("0 0 */2 * fri", "02-09 00:00+00:00, 02-23 00:00+00:00, 03-01 00:00+00:00"),
            ("0 0 L * ?", "02-29 00:00+00:00, 03-31 00:00+00:00, 04-30 00:00+00:00"),
            ("0 6 * * 1#2", "02-12 06:00+00:00, 03-11 06:00+00:00, 04-08 06:00+00:00"),
            ("@every 11h", "02-01 04:00+00:00, 02-01 15:00+00:00, 02-02 02:00+00:00"),
        ] {
            assert_eq!(times(expression, "", "2024-02-01T00:00:00Z"), expected, "{expression}");
        }
    }

    #[test]
    fn a_fault_is_pointed_at() {
        for (expression, zone, expected) in [
            ("0 24 * * *", "", r#"cron: field 2, "24", is no hour; use 0 to 23,"#),
            ("*/0 * * * *", "", r#"cron: field 1, "*/0", is no minute"#),
            ("0 0 * * FRI-MON", "", r#"cron: field 5, "fri-mon", is no day of the week"#),
            ("0 0 0 * * *", "", "cron: has 6 fields; give five"),
            ("0 0 30 2 *", "", "cron: names a day that none of its months has"),
            ("@dayly", "", r#"cron: there is no "@dayly"; use @hourly"#),
            ("@every 1.5s", "", "cron: @every takes whole seconds"),
            ("TZ=UTC 0 0 * * *", "", "cron: names a time zone"),
            (
                "@daily",
                "Europe/Berln",
                r#"time_zone: there is no time zone "Europe/Berln"; did you mean Europe/Berlin?"#,
            ),
            ("@daily", "PST", r#"time_zone: there is no time zone "PST"; use an IANA name"#),
        ] {
            let told = Cron::parse(expression, zone).unwrap_err().to_string();
            assert!(told.starts_with(expected), "{told}");
        }
    }
}
