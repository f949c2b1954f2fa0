//! Stored templates: versions, typed parameters, and what is refused when one is put.

use crate::support::*;

fn put(arguments: &str, parameters: Value) -> Value {
    json!({"template": {"name": "load", "text": format!("{HEAD}  arguments: {arguments}"), "parameters": parameters}})
}

#[tokio::test]
async fn versions_are_kept_recorded_and_never_used_again() {
    let (_world, service) = World::served().await;
    let version =
        async |request| service.ask("PutTemplate", request).await["template"]["version"].take();
    assert_eq!(version(put("[one]", json!([])).with(json!({"expectedVersion": 0}))).await, 1);
    assert_eq!(version(put("[one]", json!([]))).await, 1);
    assert_eq!(version(put("[two]", json!([]))).await, 2);
    let stale = put("[three]", json!([])).with(json!({"expectedVersion": 1}));
    assert_refused(
        service.call("PutTemplate", stale).await,
        Code::Aborted,
        "is at version 2, not 1",
    );

    let request = json!({"requestId": "r", "spec": {"template": {"name": "load"}}});
    let latest: Job = message(service.ask("SubmitJob", request.clone()).await["job"].take());
    let pinned = service.submit(json!({"template": {"name": "load", "version": 1}})).await;
    for (job, version, argument) in [(&latest, 2, "two"), (&pinned, 1, "one")] {
        assert_eq!((job.name.as_str(), job.template.as_ref().unwrap().version), ("load", version));
        assert_eq!(manifest_of(job)["spec"]["arguments"][0], argument);
    }
    let first = service.ask("ListTemplates", json!({"name": "load", "pageSize": 1})).await;
    let second = service
        .ask("ListTemplates", json!({"name": "load", "pageToken": first["nextPageToken"]}))
        .await;
    assert_eq!([&first["templates"][0]["version"], &second["templates"][0]["version"]], [2, 1]);
    assert_eq!(items(&service.ask("ListTemplates", json!({})).await["templates"]).len(), 1);

    service.ask("DeleteTemplate", json!({"name": "load"})).await;
    assert_refused(
        service.call("GetTemplate", json!({"name": "load", "version": 1})).await,
        Code::NotFound,
        "no template",
    );
    assert_eq!(service.ask("SubmitJob", request).await["job"]["id"], latest.id);
    assert_eq!(version(put("[one]", json!([]))).await, 3);
}

#[tokio::test]
async fn parameters_are_typed_defaulted_and_constrained() {
    let (_world, service) = World::served().await;
    let parameters = json!([
        {"name": "table", "type": "PARAMETER_TYPE_STRING", "pattern": "[a-z]+"},
        {"name": "shards", "type": "PARAMETER_TYPE_INTEGER", "defaultValue": 2, "minimum": 1, "maximum": 8},
        {"name": "mode", "defaultValue": "full", "allowedValues": ["full", "delta"]},
        {"name": "day", "type": "PARAMETER_TYPE_DATE", "defaultValue": "2024-02-29"},
        {"name": "dry", "type": "PARAMETER_TYPE_BOOLEAN", "defaultValue": false},
    ]);
    service
        .ask(
            "PutTemplate",
            put(
                "[{{ table }}, {{ shards * 2 }}, {{ mode }}, {{ day }}, {{ not dry }}]",
                parameters,
            ),
        )
        .await;
    let render = async |given| {
        service.render(json!({"template": {"name": "load"}, "parameters": given})).await
    };
    let arguments = async |given| render(given).await.unwrap().0["spec"]["arguments"].take();
    assert_eq!(
        arguments(json!({"table": "t"})).await,
        json!(["t", "4", "full", "2024-02-29", "True"])
    );
    assert_eq!(
        arguments(json!({"table": "t", "shards": "4", "dry": "true"})).await,
        json!(["t", "8", "full", "2024-02-29", "False"])
    );
    for (given, told) in [
        (json!({"table": null}), "spec.parameters.table: template load requires it"),
        (json!({"table": "t; drop"}), "must match [a-z]+"),
        (json!({"shards": 9}), "spec.parameters.shards: must be at most 8"),
        (json!({"shards": 1.5}), "is not an integer"),
        (json!({"mode": "half"}), "must be one of"),
        (json!({"day": "2023-02-29"}), "is not a date"),
        (json!({"shard": 1}), "did you mean shards?"),
    ] {
        assert_refused(
            render(json!({"table": "t"}).with(given)).await,
            Code::InvalidArgument,
            told,
        );
    }
}

#[tokio::test]
async fn a_template_that_no_job_could_use_is_refused() {
    let (world, service) = World::served().await;
    for (request, told) in [
        (put("[{% if %}]", json!([])), "template.text: line 8: syntax error"),
        (
            put("[{{ tabel }}, {{ ds }}]", json!([{"name": "table"}])),
            "tabel is neither declared nor built in; did you mean table?",
        ),
        (
            put("[]", json!([{"name": "a"}, {"name": "a"}])),
            "template.parameters[1].name: a is declared twice",
        ),
        (put("[]", json!([{"name": "a", "pattern": "("}])), "is not a usable regular expression"),
        (
            put("[]", json!([{"name": "a", "pattern": "a)|(b"}])),
            "is not a usable regular expression",
        ),
        (
            put("[]", json!([{"name": "a", "minimum": 2, "defaultValue": 1}])),
            "default_value: must be at least 2",
        ),
    ] {
        assert_refused(service.call("PutTemplate", request).await, Code::InvalidArgument, told);
    }
    assert_eq!(world.number("select count(*) from templates").await, 0);
    service
        .ask(
            "PutTemplate",
            put(
                "[{% for i in range(n) %}{{ i }}{{ loop.index }}{% endfor %}]",
                json!([{"name": "n"}]),
            ),
        )
        .await;
}
