use super::*;
use crate::{error::ErrorKind, provider::spec};

const CLEARED: &str = "GOOGLE_GEMINI_BASE_URL GOOGLE_GENAI_API_VERSION GOOGLE_VERTEX_BASE_URL GOOGLE_VERTEX_API_KEY \
    GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION ANTHROPIC_VERTEX_BASE_URL ANTHROPIC_VERTEX_PROJECT_ID CLOUD_ML_REGION \
    AWS_ENDPOINT_URL_BEDROCK_RUNTIME AWS_ENDPOINT_URL AWS_REGION AWS_DEFAULT_REGION OLLAMA_HOST \
    AWS_PROFILE=a-profile-that-nobody-has";

/// The base URL of `model`, given a key and only the variables in `settings`, which are written `NAME=value`.
fn base(model: &str, settings: &str) -> Result<String> {
    let mut variables = Variables::default();
    for setting in CLEARED.split_whitespace().chain(settings.split_whitespace()) {
        let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
        variables.set(name.into(), value.into());
    }
    let (label, model) = model.split_once('/').unwrap();
    Ok(Endpoint::new(spec(label, model, None)?, None, Some(&"a-key".into()), None, &variables)?.base)
}

#[test]
fn base_urls_are_read_as_the_vendors_sdks_read_them() {
    let cases = [
        ("google/g", "", "https://generativelanguage.googleapis.com/v1beta"),
        ("google/g", "GOOGLE_GEMINI_BASE_URL=http://v2/ GOOGLE_GENAI_API_VERSION=v1", "http://v2/v1"),
        ("google/g", "GOOGLE_GEMINI_BASE_URL=http://proxy/v1beta/", "http://proxy/v1beta"),
        ("vertex/g", "", "https://aiplatform.googleapis.com/v1beta1"),
        ("vertex/g", "GOOGLE_CLOUD_PROJECT=p", "https://aiplatform.googleapis.com/v1beta1/projects/p/locations/global"),
        (
            "vertex/g",
            "GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=eu",
            "https://aiplatform.eu.rep.googleapis.com/v1beta1/projects/p/locations/eu",
        ),
        ("vertex/g", "GOOGLE_VERTEX_BASE_URL=http://h/v1/projects/a/locations/b", "http://h/v1/projects/a/locations/b"),
        (
            "vertex/claude-opus-5",
            "ANTHROPIC_VERTEX_PROJECT_ID=a GOOGLE_CLOUD_PROJECT=p CLOUD_ML_REGION=us-east5",
            "https://us-east5-aiplatform.googleapis.com/v1/projects/a/locations/us-east5",
        ),
        ("bedrock/m", "AWS_DEFAULT_REGION=eu-west-1", "https://bedrock-runtime.eu-west-1.amazonaws.com"),
        ("bedrock/m", "AWS_ENDPOINT_URL=http://a AWS_ENDPOINT_URL_BEDROCK_RUNTIME=http://b", "http://b"),
        ("ollama/m", "", "http://127.0.0.1:11434"),
        ("ollama/m", "OLLAMA_HOST=:8080", "http://127.0.0.1:8080"),
        ("ollama/m", "OLLAMA_HOST=[::1]/llm", "http://[::1]:11434/llm"),
        ("ollama/m", "OLLAMA_HOST=https://ollama.example/", "https://ollama.example"),
    ];
    for (model, settings, expected) in cases {
        assert_eq!(base(model, settings).unwrap(), expected, "{model} with {settings}");
    }
}

#[test]
fn a_missing_or_malformed_place_names_its_variable() {
    let cases = [
        ("bedrock/m", "", ErrorKind::Credentials, "AWS_REGION"),
        ("bedrock/m", "AWS_REGION=a.example/", ErrorKind::Usage, "AWS_REGION"),
        ("vertex/claude-opus-5", "", ErrorKind::Credentials, "ANTHROPIC_VERTEX_PROJECT_ID"),
        ("vertex/g", "GOOGLE_CLOUD_LOCATION=a.example#", ErrorKind::Usage, "GOOGLE_CLOUD_LOCATION"),
    ];
    for (model, settings, kind, variable) in cases {
        let error = base(model, settings).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(variable), "{error:?}");
    }
}
