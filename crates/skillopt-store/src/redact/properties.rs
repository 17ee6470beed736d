//! Property tests: a secret goes wherever it stands, and nothing else does.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use super::{MARK, Redactor};

/// A key of a known shape. Its random part has letters of both cases and digits, as real ones do.
fn key() -> impl Strategy<Value = String> {
    let body = "([a-w][A-W][0-9]){12}";
    ("ghp_|sk-proj-|sk-ant-api03-|glpat-|hf_|npm_|sk_live_", body).prop_map(|(a, b)| a + &b)
}

/// Words and punctuation that name no secret. It starts and ends between words.
fn prose() -> impl Strategy<Value = String> {
    r#"[ \n(（"](([b-d]{1,8}|[0-9]{1,4}|新闻|é|😀)[ \n,;，。)"]){0,12}"#
}

/// A JSON value in which each `§` stands for something to find.
fn json() -> impl Strategy<Value = Value> {
    let text = (prose(), prose()).prop_map(|(before, after)| format!("{before}§{after}").into());
    let leaf = prop_oneof![text, any::<i32>().prop_map(Value::from), Just(Value::Null)];
    leaf.prop_recursive(4, 16, 4, |inner| {
        let object = btree_map("[b-d]{1,4}|b §", inner.clone(), 0..4);
        prop_oneof![vec(inner, 0..4).prop_map(Value::from), object.prop_map(Value::from_iter)]
    })
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn keys_go_and_the_text_around_them_stays(parts in vec(prose(), 1..5), key in key()) {
        let text = parts.join(&key);
        prop_assert_eq!(Redactor::default().text(&text), parts.join(MARK));
    }

    #[test]
    fn keys_go_from_any_depth_of_json_and_its_shape_stays(value in json(), key in key()) {
        let with = |what| value.to_string().replace('§', what);
        let mut parsed: Value = serde_json::from_str(&with(&key))?;
        Redactor::default().json(&mut parsed);
        prop_assert_eq!(parsed.to_string(), with(MARK));
        let as_text = with(&key);
        prop_assert_eq!(Redactor::default().text(&as_text), with(MARK));
    }

    #[test]
    fn a_named_password_goes(
        before in prose(), after in prose(), password in "[a-w]{3,8}[0-9]{2,4}[!#%]?[A-W]{1,4}",
        form in r#"(DB_PASSWORD=|password: |--password |my password is |密码是)§|"passwd": "§"|ftp://me:§@a"#,
    ) {
        prop_assume!(!form.starts_with("ftp") || !password.contains('#'));
        let text = format!("{before}{} {after}", form.replace('§', &password));
        prop_assert!(!Redactor::default().text(&text).contains(&password));
    }

    #[test]
    fn a_configured_key_goes_from_any_text_once_and_for_all(
        before: String, after: String, secret in "[!-~]{8,40}",
    ) {
        let redactor = Redactor::default().with_emails(true).with_phones(true).with_literal(&secret);
        let text = format!("{before}{secret}{after}");
        let once = redactor.text(&text);
        prop_assert!(!once.contains(&secret));
        prop_assert_eq!(&redactor.text(&once), &once);
    }
}
