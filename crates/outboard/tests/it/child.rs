//! Tests of what is read from the process's environment, which a test cannot change for itself.

use std::ffi::OsStr;

const MARK: &str = "OUTBOARD_TEST_CHILD";

/// Whether this process was started by [`rerun`].
pub(crate) fn is_child() -> bool {
    std::env::var_os(MARK).is_some()
}

/// Runs the current test again in a process that has only `variables`, and asserts that it passes there.
///
/// Both clouds' metadata services are out of its reach.
pub(crate) async fn rerun(variables: &[(&str, &OsStr)]) {
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &test]).env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
    command.envs([(MARK, "1"), ("AWS_EC2_METADATA_DISABLED", "true"), ("GCE_METADATA_HOST", "127.0.0.1:1")]);
    let output = command.envs(variables.iter().copied()).output().await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
}
