//! Each page of the console, with a million jobs stored against a hundred thousand.

use crate::{
    history::side_by_side,
    measure::time,
    rig::{Rig, TOKEN},
    support::*,
};

const PAGES: [&str; 12] = [
    "/",
    "/jobs",
    "/jobs?state=failed&target=target-3",
    "/jobs?group=cause",
    "/jobs/cancel?target=target-3",
    "/jobs/rerun?state=failed&target=target-3&since=24h",
    "/jobs/old-0000050000",
    "/templates",
    "/templates/report",
    "/schedules",
    "/schedules/yearly",
    "/usage?by=label:team",
];

pub async fn run(large: &Rig, small: &Rig) {
    for rig in [large, small] {
        // The last day's failures, which the overview counts.
        let of_last_day = "state = 'FAILED' and create_time > now() - interval '24 h'";
        rig.world.execute(&format!("update jobs set end_time = now() where {of_last_day}")).await;
        rig.ask("PutTemplate", json!({"template": {"name": "report", "text": HEAD}})).await;
        let spec = kubeflow_job().with_spec(json!({"image": "registry.example.com/spark"}));
        rig.put_schedule("yearly", "0 0 1 1 *", json!({"spec": spec})).await;
    }
    firesteel::dev::install_crypto_provider();
    let browser = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    for page in PAGES {
        let load = async |rig: &Rig| {
            let request = browser.get(format!("http://{}{page}", rig.replica.address));
            time(async {
                let answer = request.bearer_auth(TOKEN).send().await.unwrap();
                let (status, html) = (answer.status(), answer.text().await.unwrap());
                assert!(status == 200 && html.contains("token:bench"), "{html}");
            })
            .await
        };
        side_by_side(&format!("The page {page}"), large, small, load).await;
    }
}
