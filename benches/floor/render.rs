//! What rendering costs as a job's input and its checks grow.

use std::time::Duration;

use firesteel::proto::RenderJobRequest;

use crate::{
    measure::{compare_times, time},
    rig::Rig,
    support::*,
};

pub async fn run(servers: &Servers) {
    let rig = Rig::start(
        World::on(servers).await,
        json!({"targets": {"etl": {"policy": {"images": ["*"]}}}}),
    )
    .await;
    sizes(&rig).await;
    patterns(&rig).await;
}

/// Ten times the input must take about ten times as long.
async fn sizes(rig: &Rig) {
    let conf = |size: usize, value: &str| {
        Value::from_iter((0..size).map(|n| (format!("spark.key{n}"), value)))
    };
    let parameters = |size| {
        let text = format!(
            "{HEAD}  sparkConf:\n  {{% for key, value in conf.items() %}}\n    {{{{ key }}}}: {{{{ value }}}}\n  {{% endfor %}}"
        );
        json!({"text": text, "parameters": {"conf": conf(size, "a value")}})
    };
    let object = |size| kubeflow_job().with_spec(json!({"sparkConf": conf(size, "{{ ds }}")}));
    let template = |size: usize| {
        let lines = (0..size).map(|n| format!("    spark.key{n}: '{{{{ try_number + {n} }}}}'\n"));
        json!({"text": format!("{HEAD}  sparkConf:\n{}", String::from_iter(lines))})
    };
    let kinds: [(&str, &dyn Fn(usize) -> Value); 3] =
        [("parameters", &parameters), ("an object", &object), ("a template", &template)];
    for (what, spec) in kinds {
        let render = async |size| render(rig, spec(size)).await;
        let what = format!("RenderJob, {what} of 4,000 entries against 400");
        compare_times(&what, 10, async || render(4000).await, async || render(400).await).await;
    }
}

async fn patterns(rig: &Rig) {
    for (name, pattern) in [("checked", r"[\w.-]+"), ("unchecked", "")] {
        let parameters = [
            json!({"name": "table", "pattern": pattern}),
            json!({"name": "team", "pattern": pattern}),
        ];
        let text = format!("{HEAD}  arguments: ['{{{{ table }}}}', '{{{{ team }}}}']");
        let template = json!({"name": name, "text": text, "parameters": parameters});
        rig.ask("PutTemplate", json!({"template": template})).await;
    }
    let render = async |name| {
        let parameters = json!({"table": "sales", "team": "finance"});
        render(rig, json!({"template": {"name": name}, "parameters": parameters})).await
    };
    let what = "RenderJob, a stored template with two patterns against none";
    compare_times(what, 100, async || render("checked").await, async || render("unchecked").await)
        .await;
}

async fn render(rig: &Rig, spec: Value) -> Duration {
    let request = message::<RenderJobRequest>(json!({"spec": spec}));
    time(async { rig.client.jobs().render_job(request).await.unwrap() }).await
}
