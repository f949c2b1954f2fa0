use serde_json::{Value, json};

use super::*;

fn shown(mask: &Mask, text: &str) -> String {
    let mut text = text.to_owned();
    mask.hide_in(&mut text);
    text.replace("*********(redacted)", "*")
}

fn shown_document(mask: &Mask, mut document: Value) -> Value {
    mask.hide_in_document(&mut document);
    document.to_string().replace("*********(redacted)", "*").parse().unwrap()
}

#[test]
fn a_value_is_secret_by_its_key_and_then_everywhere() {
    let conf = |key: &str| json!({"sparkConf": {key: "hunter22"}});
    let secret = [
        conf("spark.hadoop.fs.s3a.secret.key"),
        conf("spark.hadoop.fs.s3a.access.key"),
        conf("spark.hadoop.fs.azure.account.key.lake.dfs.core.windows.net"),
        conf("spark.hadoop.fs.azure.sas.data.lake"),
        conf("spark.sql.catalog.lake.credential"),
        conf("spark.executorEnv.OPENAI_API_KEY"),
        json!({"sparkConf": {"spark.redaction.regex": "(?i)PIN", "spark.my.pin": "hunter22"}}),
        json!({"sparkConf": {"spark.redaction.regex": "(?<=my).pin", "spark.my.pin": "hunter22"}}),
        json!({"hadoopConf": {"javax.jdo.option.ConnectionPassword": "hunter22"}}),
        json!({"driver": {"envVars": {"DB_PASSWD": "hunter22"}}}),
        json!({"driver": {"env": [{"name": "GITHUB_TOKEN", "value": "hunter22"}]}}),
        json!({"driver": {"javaOptions": "-Xss4m -Djavax.net.ssl.keyStorePassword=hunter22 -ea"}}),
        json!({"arguments": ["--db-password", "hunter22"]}),
        json!({"arguments": ["--token=hunter22"]}),
        json!({"arguments": ["jdbc:postgresql://db/x?user=etl&password=hunter22&ssl=true"]}),
        json!({"arguments": ["postgres://etl:hunter22@db/x"]}),
    ];
    let plain = [
        conf("spark.hadoop.fs.s3a.aws.credentials.provider"),
        conf("spark.hadoop.fs.s3a.endpoint"),
        json!({"driver": {"secrets": [{"name": "hunter22", "path": "/mnt"}]}}),
        json!({"arguments": ["--table", "hunter22"]}),
    ];
    for (specs, expected) in [(&secret[..], "with *."), (&plain[..], "with hunter22.")] {
        for spec in specs {
            let manifest = json!({"spec": spec});
            let mask = Mask::of(&manifest.to_string(), &[]);
            assert_eq!(shown(&mask, "with hunter22."), expected, "{spec}");
            let is_left = shown_document(&mask, manifest.clone()).to_string().contains("hunter22");
            assert_eq!(is_left, expected.contains("hunter22"), "{spec}");
            assert!(is_left || may_be_in(&manifest.to_string()), "{spec}");
        }
    }
    assert!(!may_be_in(
        r#"{"spec":{"image":"spark:4.0.1","mainApplicationFile":"local:///a.py"}}"#
    ));
}

#[test]
fn a_count_or_a_secrets_name_is_hidden_only_beside_its_key() {
    let manifest = json!({"spec": {"sparkConf": {
        "spark.token.retries": "3",
        "spark.token.renew": "true",
        "spark.kubernetes.driver.secrets.db": "/mnt/db",
        "spark.executor.cores": "3",
    }}});
    let mask = Mask::of(&manifest.to_string(), &[]);
    assert_eq!(shown(&mask, "3 true /mnt/db"), "3 true /mnt/db");
    let shown = shown_document(&mask, manifest);
    let values = Vec::from_iter(shown["spec"]["sparkConf"].as_object().unwrap().values());
    assert_eq!(values, ["*", "*", "*", "3"]);
}

#[test]
fn a_secret_is_hidden_however_it_is_spelled_or_cut() {
    let stored = ["p@ss \"wörd\"", "-----BEGIN-----\nMIIEvQ\n", "abcdef", "defghi", "42"];
    let mask = Mask::of("{}", &stored.map(str::to_owned));
    let table = [
        ("a p@ss \"wörd\" b", "a * b"),
        (r#"{"k": "p@ss \"wörd\""}"#, r#"{"k": "*"}"#),
        ("?k=p%40ss%20%22w%C3%B6rd%22", "?k=*"),
        ("MIIEvQ", "*"),
        ("refused \"p@ss \"wö…\"", "refused \"*…\""),
        ("abcdefghi", "*"),
        ("42 of 1420", "* of 1420"),
        ("at run time: password='x y'", "at run time: password='*'"),
        ("nothing …", "nothing …"),
    ];
    for (text, expected) in table {
        assert_eq!(shown(&mask, text), expected);
    }
    assert_eq!([shown(&Mask::everything(), "any"), shown(&Mask::everything(), "")], ["*", ""]);
}

#[test]
fn a_spec_shows_neither_a_secrets_pieces_nor_its_source() {
    let manifest =
        json!({"spec": {"sparkConf": {"spark.password": "left-right", "spark.token": "it's"}}});
    let mask = Mask::of(&manifest.to_string(), &["1234".to_owned()]);
    let spec = json!({
        "text": "spark.token: 'it''s'\n# password: old\ncores: 2\n",
        "parameters": {"a": "left", "b": ["right"], "pin": 1234.0, "db": {"password": "x"}, "day": "mon"},
        "priority": 1234,
    });
    let expected = json!({
        "text": "spark.token: *\n# password: *\ncores: 2\n",
        "parameters": {"a": "*", "b": ["*"], "pin": "*", "db": {"password": "*"}, "day": "mon"},
        "priority": 1234,
    });
    assert_eq!(shown_document(&mask, spec), expected);
}

#[test]
fn parameters_are_secret_by_declaration_or_by_name() {
    let declared = ["pin", "login"].map(|name| {
        let fields = json!({"name": name, "type": "any", "description": "", "allowed_values": [], "secret": true});
        serde_json::from_value(fields).unwrap()
    });
    let given = json!({"pin": 7, "login": r#"{"user":"etl"}"#, "api_key": "k-123", "tokens": 3, "day": "mon"});
    assert_eq!(
        in_parameters(given.as_object().unwrap(), &declared),
        ["7", r#"{"user":"etl"}"#, "etl", "k-123"]
    );
}

#[test]
fn a_parameter_is_secret_by_its_name_at_any_depth() {
    let given = json!({
        "db": {"host": "db.example.com", "password": "in-a-map"},
        "sources": [{"name": "orders", "token": "in-a-list"}],
        "tokens": ["an-item"],
        "spelled": r#"{"user": "reader", "password": "in-a-string"}"#,
    });
    assert_eq!(
        in_parameters(given.as_object().unwrap(), &[]),
        ["in-a-map", "in-a-list", "an-item", "in-a-string"]
    );
}
