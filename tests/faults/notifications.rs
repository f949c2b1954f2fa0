//! A channel that hears of every failure, through the faults.

use std::collections::HashMap;

use crate::{backlog, support::*};

/// Gives a summary, and the violations. The channel was first served after `first_cursor`.
pub async fn check(world: &World, receiver: &Receiver, first_cursor: i64) -> (String, Vec<String>) {
    let behind = "select (select max(cursor) from events) - min(cursor) from channels";
    backlog::wait_until_gone(async || world.number(behind).await).await;
    let failures = "select job_id::text, min(cursor) from events where state = 'FAILED' group by 1";
    let failures = sqlx::query_as(failures).fetch_all(&world.database).await.unwrap();
    let mut untold = HashMap::<String, i64>::from_iter(failures);

    let (deliveries, mut violations) = (receiver.deliveries(), Vec::new());
    let (mut told, mut last_cursor) = (HashMap::new(), 0);
    for delivery in &deliveries {
        let body: Value = delivery.body.parse().unwrap();
        let job = body["data"]["job"]["id"].as_str().unwrap().to_owned();
        let id = &delivery.headers["webhook-id"];
        match (told.insert(job.clone(), id), untold.remove(&job)) {
            (Some(earlier), _) if earlier == id => {}
            (Some(_), _) => violations.push(format!("job {job} was announced under two ids")),
            (None, None) => violations.push(format!("job {job} was announced, and has not failed")),
            (None, Some(cursor)) if cursor < last_cursor => {
                violations.push(format!("job {job} was announced out of order"));
            }
            (None, Some(cursor)) => last_cursor = cursor,
        }
    }
    untold.retain(|_, cursor| *cursor > first_cursor);
    violations.extend(untold.keys().map(|job| format!("job {job} has failed unannounced")));
    (format!("{} failures announced in {} deliveries", told.len(), deliveries.len()), violations)
}
