//! Specs: each finding names a real line, and the way in which the file was saved changes none.

use skillopt_spec::Spec;

pub fn fuzz(data: &[u8]) {
    let path = crate::scratch().join("spec.md");
    let lint = |bytes: &[u8]| {
        std::fs::write(&path, bytes).expect("the scratch folder can be written");
        Spec::read(&path).map(|spec| spec.lint())
    };
    let Ok(findings) = lint(data) else { return };
    let lines = data.split(|byte| matches!(byte, b'\n' | b'\r')).count();
    assert!(findings.iter().all(|finding| (1..=lines).contains(&finding.line)), "{findings:?}");
    if let Some(saved) = crate::as_on_windows(data) {
        assert_eq!(lint(&saved), Ok(findings));
    }
}
