use super::*;

/// The mode, or the error, for a URL with this query.
fn read(query: &str, variables: &[(&str, &str)], home: Option<&Path>) -> String {
    let environment = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string());
    match options(&format!("postgres://ada@127.0.0.1/db?{query}"), &environment, home.map(Path::to_owned)) {
        Ok(options) => format!("{:?}", options.get_ssl_mode()),
        Err(error) => format!("{error:#}"),
    }
}

const PEM: &str = "-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----";

#[test]
fn the_url_comes_before_the_environment() {
    for (query, variables, mode) in [
        ("", &[][..], "Prefer"),
        ("sslmode=require", &[], "Require"),
        ("ssl=true", &[], "Require"),
        ("requiressl=1", &[], "Require"),
        ("", &[("PGREQUIRESSL", "1")], "Require"),
        ("", &[("PGSSLMODE", "verify-full")], "VerifyFull"),
        ("sslmode=disable", &[("PGSSLMODE", "verify-full")], "Disable"),
        ("sslmode=require", &[("PGSSLROOTCERT", PEM)], "VerifyCa"),
        ("sslrootcert=system", &[("PGSSLROOTCERT", PEM)], "VerifyFull"),
        ("host=/run/postgresql&sslmode=verify-full", &[], "Disable"),
        ("channel_binding=prefer&connect_timeout=5", &[("PGCHANNELBINDING", "require")], "Prefer"),
    ] {
        assert_eq!(read(query, variables, None), mode, "{query} {variables:?}");
    }
}

#[test]
fn what_cannot_be_verified_is_refused() {
    for (query, variables, reason) in [
        ("sslmod=verify-full", &[][..], "unknown parameter \"sslmod\""),
        ("sslmode=verify_full", &[], "must be disable"),
        ("", &[("PGSSLMODE", "verify_full")], "must be disable"),
        ("sslmode=verify-ca", &[], "needs a root certificate"),
        ("sslmode=require&sslrootcert=system", &[], "needs sslmode=verify-full"),
        ("sslmode=require&sslrootcert=/no/such.crt", &[], "/no/such.crt cannot be read"),
        ("sslmode=require&sslrootcert=Cargo.toml", &[], "holds no PEM certificate"),
        ("sslmode=require&channel_binding=require", &[], "channel_binding"),
        ("sslmode=verify-full", &[("PGSSLCRL", "revoked.crl")], "PGSSLCRL"),
    ] {
        let error = read(query, variables, None);
        assert!(error.contains(reason), "{query}: {error}");
    }
}

#[test]
fn the_files_in_the_home_folder_count() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join(".postgresql");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("root.crt"), PEM).unwrap();
    assert_eq!(read("sslmode=require", &[], Some(home.path())), "VerifyCa");
    fs::write(folder.join("root.crl"), "").unwrap();
    assert!(read("sslmode=require", &[], Some(home.path())).contains("revocation list"));
}

#[test]
fn other_parameters_reach_sqlx() {
    let url = "postgres://127.0.0.1/db?sslmode=require&options[search_path]=a&application_name=b%20%26%2Bc&user=ada";
    let options = options(url, &|_| None, None).unwrap();
    assert!(options.get_options().unwrap().ends_with("-c search_path=a"));
    assert_eq!((options.get_application_name(), options.get_username()), (Some("b &+c"), "ada"));
}
