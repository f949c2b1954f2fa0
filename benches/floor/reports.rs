//! A summary, a month's usage and the console, with a million jobs stored against a hundred thousand.

use jiff::{Timestamp, ToSpan, tz::TimeZone};

use crate::{
    console,
    history::{side_by_side, with_history},
    measure::time,
    rig::Rig,
    support::*,
};

pub async fn run(servers: &Servers) {
    let (large, small) = tokio::join!(with_usage(servers, 1_000_000), with_usage(servers, 100_000));
    // Each history ends at its own time, and its jobs are a second apart.
    let summary = async |rig: &Rig| {
        let newest = rig.world.number("select extract(epoch from create_time)::bigint from jobs where id = (select job_id from attempts where resource_name = 'old-0000050000')").await;
        let end = Timestamp::from_second(newest).unwrap();
        let filter = json!({"createdAfter": end - 10_001.seconds(), "createdBefore": end});
        let request = json!({"filter": filter, "groupBy": ["state", "target"]});
        time(async {
            assert_eq!(total(&rig.ask("SummarizeJobs", request).await["groups"]), 10_000)
        })
        .await
    };
    side_by_side("SummarizeJobs over 10,000", &large, &small, summary).await;

    let yesterday = Timestamp::now().to_zoned(TimeZone::UTC).date() - 1.day();
    let usage = async |rig: &Rig| {
        let request = json!({"fromDate": yesterday - 29.days(), "toDate": yesterday, "groupBy": ["day", "label:team"]});
        time(async {
            assert!(
                [100_000, 1_000_000].contains(&total(&rig.ask("GetUsage", request).await["rows"]))
            )
        })
        .await
    };
    side_by_side("GetUsage over 30 days", &large, &small, usage).await;
    console::run(&large, &small).await;
}

fn total(groups: &Value) -> i64 {
    column(groups, "/jobs").iter().map(|jobs| jobs.parse::<i64>().unwrap()).sum()
}

/// The service itself counts the stored jobs into its sums.
async fn with_usage(servers: &Servers, count: i64) -> Rig {
    let rig = with_history(servers, count).await;
    rig.world.execute("insert into uncounted_jobs select id from jobs where ordinal < 0").await;
    while rig
        .world
        .number("select count(*) from (select from uncounted_jobs limit 1) left_over")
        .await
        > 0
    {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
    rig.world.execute("vacuum analyze uncounted_jobs, usage_sums").await;
    rig
}
