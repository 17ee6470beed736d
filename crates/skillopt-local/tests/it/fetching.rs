//! Downloading, converting and caching.

use skillopt_local::{LocalModel, Options, Progress, Source};
use skillopt_model::client::Model;

use crate::hub::Hub;
use crate::tiny::{SHARDS, Tiny};

#[tokio::test]
async fn the_size_is_announced_first_and_a_cached_model_needs_no_network() {
    let hub = Hub::serving(&Tiny::exact());
    let total = hub.state().files["model.safetensors"].len() as u64;
    let steps = hub.steps().await;
    assert_eq!(steps[0], Progress::WillDownload { repo: "test/tiny".into(), total, resumed: 0 });
    assert!(steps.contains(&Progress::Downloading { done: total, total }));
    assert!(steps.contains(&Progress::Verifying));
    assert!(
        matches!(steps[steps.len() - 2], Progress::Converting { done, total } if done == total)
    );
    assert!(!hub.folder().join("download").exists());

    hub.state().requests.clear();
    assert_eq!(hub.steps().await, [Progress::Loading]);
    assert!(hub.state().requests.is_empty());
}

#[tokio::test]
async fn a_cached_model_is_known_before_it_is_loaded() {
    let hub = Hub::serving(&Tiny::smollm3());
    let options = hub.options();
    assert!(!LocalModel::is_cached(&options) && LocalModel::cached_profile(&options).is_none());
    assert!(hub.state().requests.is_empty());
    let profile = hub.load().await.unwrap().profile();
    assert!(LocalModel::is_cached(&options) && profile.tools && profile.compact);
    assert_eq!(LocalModel::cached_profile(&options), Some(profile));
}

#[tokio::test]
async fn shards_count_and_resume_as_one_download() {
    let hub = Hub::serving(&Tiny::smollm3());
    let total = SHARDS.iter().map(|name| hub.state().files[name].len() as u64).sum();
    hub.state().cut_at = Some(5000);
    hub.load().await.unwrap_err();
    hub.state().cut_at = None;
    hub.state().downloads.clear();
    let steps = hub.steps().await;
    assert_eq!(steps[0], Progress::WillDownload { repo: "test/tiny".into(), total, resumed: 5000 });
    assert!(steps.contains(&Progress::Downloading { done: total, total }));
    assert_eq!(hub.state().downloads, [5000, 0]);
}

#[tokio::test]
async fn an_index_may_name_only_files_beside_it() {
    for map in ["{}", r#"{"a": "../../../../other/repo/resolve/main/model.safetensors"}"#] {
        let hub = Hub::serving(&Tiny::smollm3());
        let index = format!(r#"{{"weight_map": {map}}}"#);
        hub.state().files.insert("model.safetensors.index.json", index.into());
        assert!(hub.load().await.unwrap_err().cause().contains("beside it"));
    }
}

#[tokio::test]
async fn weights_that_are_not_whole_are_not_converted() {
    for length in [4, 100, 5000] {
        let hub = Hub::serving(&Tiny::exact());
        hub.state().files.get_mut("model.safetensors").unwrap().truncate(length);
        assert!(hub.load().await.unwrap_err().cause().contains("cannot convert"));
    }
}

async fn cut_download() -> Hub {
    let hub = Hub::serving(&Tiny::exact());
    hub.state().cut_at = Some(5000);
    let error = hub.load().await.unwrap_err();
    assert!(error.hint().unwrap().contains("resumes"), "{error:?}");
    let mut state = hub.state();
    assert_eq!(std::mem::take(&mut state.downloads), [0, 5000, 5000, 5000]);
    state.cut_at = None;
    drop(state);
    hub
}

#[tokio::test]
async fn a_cut_download_resumes() {
    let hub = cut_download().await;
    assert!(matches!(hub.steps().await[0], Progress::WillDownload { resumed: 5000, .. }));
    assert_eq!(hub.state().downloads, [5000]);
}

#[tokio::test]
async fn a_download_starts_over_if_it_cannot_resume() {
    let (deaf, changed) = tokio::join!(cut_download(), cut_download());
    deaf.state().ignores_range = true;
    changed.state().files.get_mut("model.safetensors").unwrap()[4000] ^= 1;
    for hub in [deaf, changed] {
        hub.load().await.unwrap();
        assert_eq!(hub.state().downloads, [0]);
    }
}

#[tokio::test]
async fn a_corrupt_download_is_refused_and_not_kept() {
    let hub = Hub::serving(&Tiny::exact());
    hub.state().corrupts = true;
    assert!(hub.load().await.unwrap_err().cause().contains("checksum"));
    hub.state().corrupts = false;
    hub.load().await.unwrap();
    assert_eq!(hub.state().downloads, [0, 0]);
}

#[tokio::test]
async fn two_loads_at_once_download_once() {
    let hub = Hub::serving(&Tiny::exact());
    let (first, second) = tokio::join!(hub.steps(), hub.steps());
    assert!(first == [Progress::Waiting, Progress::Loading] || second[0] == Progress::Waiting);
    assert_eq!(hub.state().downloads, [0]);
}

#[tokio::test]
async fn the_token_goes_to_the_hub_and_not_to_its_storage() {
    let hub = Hub::serving(&Tiny::exact());
    let mut options = hub.options();
    options.token = Some("hf_example\n".into());
    assert!(!format!("{options:?}").contains("hf_example"));
    LocalModel::load(options, |_| ()).await.unwrap();
    assert_eq!(hub.state().downloads, [0]);
    for request in &hub.state().requests {
        assert_eq!(request.contains("bearer hf_example"), !request.contains("/blob"), "{request}");
    }
}

#[tokio::test]
async fn refusals_say_what_to_do() {
    let hub = Hub::serving(&Tiny::exact());
    for (status, hint) in [(404, "check the name"), (401, "HF_TOKEN"), (503, "try again")] {
        hub.state().status = Some(status);
        let error = hub.load().await.unwrap_err();
        assert!(error.cause().contains("test/tiny") && error.hint().unwrap().contains(hint));
    }
    for name in ["tiny", "../tiny", "a/b/c", "a/..", "https://huggingface.co/a/b"] {
        let mut options = hub.options();
        options.source = Source::Hub(name.into());
        let error = LocalModel::load(options, |_| ()).await.unwrap_err();
        assert!(error.hint().unwrap().contains("owner/name"), "{name}");
    }
}

#[tokio::test]
async fn a_model_that_cannot_run_is_refused_before_its_weights_are_fetched() {
    for (file, content, cause) in [
        ("config.json", r#"{"model_type": "gemma"}"#, "`gemma` architecture"),
        ("config.json", r#"{"model_type": "smollm3", "no_rope_layers": [0]}"#, "pattern of layers"),
        ("config.json", "<html>Log in</html>", "config.json of test/tiny"),
        ("tokenizer_config.json", r#"{"chat_template": "[INST]"}"#, "chat template"),
    ] {
        let hub = Hub::serving(&Tiny::exact());
        hub.state().files.insert(file, content.into());
        let error = hub.load().await.unwrap_err();
        assert!(error.cause().contains(cause), "{error}");
        assert!(hub.state().downloads.is_empty());
    }
}

#[tokio::test]
async fn an_unreachable_hub_is_reported_with_a_next_step() {
    // Bound but not listening: the port is ours, and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let cache = tempfile::tempdir().unwrap();
    let mut options = Options::new(Source::default(), cache.path());
    options.endpoint = Some(format!("http://{}", socket.local_addr().unwrap()));
    let error = LocalModel::load(options, |_| ()).await.unwrap_err();
    assert!(error.cause().starts_with("cannot download HuggingFaceTB/"), "{error}");
    assert!(error.hint().unwrap().contains("check the connection"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_during_conversion_keeps_the_download() {
    let hub = Hub::serving(&Tiny::exact());
    let draft = hub.folder().join("download/model.draft");
    let fill_disk = move |step| {
        if step == Progress::Verifying {
            std::os::unix::fs::symlink("/dev/full", &draft).unwrap();
        }
    };
    let error = LocalModel::load(hub.options(), fill_disk).await.unwrap_err();
    assert_eq!(error.hint(), Some("free some disk space"), "{error}");
    hub.load().await.unwrap();
    assert_eq!(hub.state().downloads, [0]);
}
