//! `signal`.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn signals(rows: &[Value]) -> Value {
    rows.iter().map(|row| row["user_signal"].clone()).collect()
}

#[test]
fn each_line_comes_back_labelled_with_no_workspace_or_config() {
    let sandbox = Sandbox::new();
    std::fs::remove_dir(sandbox.path("skills")).unwrap();
    sandbox.write("skillopt.toml", "not toml");
    let rows = [
        json!({"n": [1], "request": "News?", "answer": "Rain.", "next_message": "No, that's wrong."}),
        json!({"request": null, "next_message": "太棒了，谢谢！", "user_signal": "stale"}),
        json!({"request": "News?", "answer": "Rain.", "next_message": "Das ist leider falsch"}),
        json!({"request": "News?", "answer": "Rain.", "next_message": null}),
        json!({"nextMessage": [{"type": "text", "text": "No, that's wrong."}]}),
    ];
    let input: String = rows.iter().map(|row| format!("{row}\r\n")).collect();
    for args in [&["signal"][..], &["signal", "--json"]] {
        let output = sandbox.pipe(args, format!("\u{feff}{input}")).ok();
        let lines = output.lines();
        assert_eq!(signals(&lines), json!(["negative", "praise", null, null, "negative"]));
        assert_eq!((&lines[0]["n"], &lines[0]["answer"]), (&json!([1]), &json!("Rain.")));
        assert_eq!(output.stderr, "");
    }
}

#[test]
fn a_bad_line_keeps_its_place_and_costs_no_other() {
    let good = r#"{"next_message": "No, that's wrong."}"#;
    let input = format!("{{\"request\":\n{good}\n[]\n{good}\n{{\"next\": \"Wrong.\"}}");
    let output = Sandbox::new().pipe(&["signal"], input).failed();
    let lines = output.lines();
    assert_eq!(signals(&lines), json!([null, "negative", null, "negative", null]));
    assert_eq!([&lines[0]["error"]["line"], &lines[2]["error"]["line"]], [1, 3]);
    assert!(output.stderr.contains("line 3: it is not a JSON object"));
    assert!(output.stderr.contains("line 5: there is no `next_message`"));
}
