//! Anthropic's and OpenAI's file endpoints.

use bytes::Bytes;
use http::request::Parts;
use http::{Response, header};
use serde_json::{Value, json};

use crate::body::Body;
use crate::file::{Download, File, Upload};
use crate::ledger::Ledger;
use crate::protocol::Wire;
use crate::rejection::Failure;
use crate::wire::{CREATED, CREATED_AT, response};

type Outcome = Result<Response<Body>, (u16, String)>;

/// Answers any request that is not for a model.
pub(crate) fn handle(head: &Parts, body: &Bytes, ledger: &mut Ledger) -> Response<Body> {
    // Both vendors use `/v1/files`, and only Anthropic requires this header.
    let wire = if head.headers.contains_key("anthropic-version") { Wire::Anthropic } else { Wire::Responses };
    let segments: Vec<&str> = head.uri.path().split('/').collect();
    let outcome = match (head.method.as_str(), segments.as_slice()) {
        ("POST", [.., "files"]) => upload(wire, head, body, ledger),
        ("GET", [.., "containers", container, "files"]) => {
            list(container, head.uri.query().unwrap_or_default(), ledger)
        }
        ("GET", [.., "containers", container, "files", id, "content"]) => download(Some(container), id, ledger),
        ("GET", [.., "files", id, "content"]) => download(None, id, ledger),
        ("GET", [.., "files", id]) => describe(wire, id, ledger),
        (method, _) => Err((404, format!("The fake provider has no route for {method} {}.", head.uri.path()))),
    };
    outcome.unwrap_or_else(|(status, message)| wire.error_response(Failure::new(status, &message)))
}

fn upload(wire: Wire, head: &Parts, body: &Bytes, ledger: &mut Ledger) -> Outcome {
    let content_type = head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let boundary = content_type.and_then(|value| value.split_once("boundary=")).map(|(_, rest)| rest.trim_matches('"'));
    let fields = boundary.map(|boundary| form_fields(body, boundary)).unwrap_or_default();
    let field = |name: &str| {
        let found = fields.iter().find(|(field, _)| field == name).map(|(_, file)| file);
        found.ok_or_else(|| (400, format!("'{name}' is a required property")))
    };
    let file = field("file")?.clone();
    if wire == Wire::Responses {
        field("purpose")?;
    }
    let id = ledger.id(if wire == Wire::Anthropic { "file_" } else { "file-" }, "");
    ledger.uploads.push(Upload { id: id.clone(), wire, file });
    describe(wire, &id, ledger)
}

fn describe(wire: Wire, id: &str, ledger: &Ledger) -> Outcome {
    let produced = ledger.downloads.get(id).map(|download| &download.file);
    let uploaded = ledger.uploads.iter().find(|upload| upload.id == id).map(|upload| &upload.file);
    let file = produced.or(uploaded).ok_or_else(|| not_found(id))?;
    let metadata: Value = match wire {
        Wire::Anthropic => json!({
            "type": "file", "id": id, "filename": file.name, "mime_type": file.media_type,
            "size_bytes": file.bytes.len(), "created_at": CREATED_AT, "downloadable": produced.is_some(),
        }),
        _ => json!({
            "object": "file", "id": id, "filename": file.name, "bytes": file.bytes.len(),
            "created_at": CREATED, "purpose": "user_data", "status": "processed",
        }),
    };
    Ok(response(200, "application/json", Body::whole(metadata.to_string())))
}

/// One page of a container's files, as in OpenAI's reference for "List container files". Every upload counts as mounted.
fn list(container: &str, query: &str, ledger: &Ledger) -> Outcome {
    if ledger.has_expired(container) {
        return Err(expired());
    }
    let parameter = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let limit = parameter("limit").map_or(Some(20), |limit| limit.parse().ok()).filter(|it| (1..=100).contains(it));
    let limit: usize = limit.ok_or_else(|| (400, "Invalid 'limit': it must be from 1 to 100.".to_owned()))?;

    let uploads = ledger.uploads.iter().filter(|upload| upload.wire == Wire::Responses);
    let uploads = uploads.map(|upload| (upload.id.replace("file-", "cfile_"), &upload.file, "user"));
    let written = ledger.downloads.iter().filter(|(_, download)| download.container.as_deref() == Some(container));
    let mut files: Vec<_> = uploads.chain(written.map(|(id, it)| (id.clone(), &it.file, "assistant"))).collect();
    // Ids are issued in order.
    files.sort_by(|one, other| one.0.cmp(&other.0));
    if parameter("order") != Some("asc") {
        files.reverse();
    }
    if let Some(after) = parameter("after") {
        let place = files.iter().position(|(id, ..)| id == after).ok_or_else(|| not_found(after))?;
        files.drain(..=place);
    }
    let describe = |(id, file, source): &(String, &File, &str)| {
        json!({
            "object": "container.file", "id": id, "container_id": container, "created_at": CREATED,
            "path": format!("/mnt/data/{}", file.name), "bytes": file.bytes.len(), "source": source,
        })
    };
    let data: Vec<_> = files.iter().take(limit).map(describe).collect();
    let [first, last] = [data.first(), data.last()].map(|file| file.map(|file| &file["id"]));
    let page =
        json!({"object": "list", "data": data, "first_id": first, "last_id": last, "has_more": files.len() > limit});
    Ok(response(200, "application/json", Body::whole(page.to_string())))
}

fn download(container: Option<&str>, id: &str, ledger: &Ledger) -> Outcome {
    if ledger.uploads.iter().any(|upload| upload.id == id) {
        return Err((400, format!("File '{id}' is not downloadable")));
    }
    let found = ledger.downloads.get(id).filter(|download| download.container.as_deref() == container);
    let Download { file, .. } = found.ok_or_else(|| not_found(id))?;
    if container.is_some_and(|container| ledger.has_expired(container)) {
        return Err(expired());
    }
    let mut response = response(200, &file.media_type, Body::whole(file.bytes.clone()));
    response.headers_mut().insert(header::CONTENT_LENGTH, file.bytes.len().into());
    Ok(response)
}

fn expired() -> (u16, String) {
    (404, "Container is expired.".into())
}

fn not_found(id: &str) -> (u16, String) {
    (404, format!("File not found: {id}"))
}

/// The named fields of a `multipart/form-data` body (RFC 7578), up to the first malformed one.
pub(crate) fn form_fields(body: &Bytes, boundary: &str) -> Vec<(String, File)> {
    let delimiter = format!("\r\n--{boundary}");
    let mut rest = split(body, &delimiter[2..]).map(|(_, rest)| rest);
    std::iter::from_fn(|| {
        let (field, after) = split(&rest.take()?, &delimiter)?;
        rest = Some(after);
        let (head, bytes) = split(&field, "\r\n\r\n")?;
        let head = String::from_utf8_lossy(&head);
        let parameter = |name: &str| Some(head.split_once(&format!(" {name}=\""))?.1.split('"').next()?.to_owned());
        let mut headers = head.lines().filter_map(|line| line.split_once(':'));
        let media_type = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let media_type = media_type.map_or("application/octet-stream", |(_, value)| value.trim()).to_owned();
        Some((parameter("name")?, File { name: parameter("filename").unwrap_or_default(), media_type, bytes }))
    })
    .collect()
}

fn split(bytes: &Bytes, separator: &str) -> Option<(Bytes, Bytes)> {
    let at = bytes.windows(separator.len()).position(|window| window == separator.as_bytes())?;
    Some((bytes.slice(..at), bytes.slice(at + separator.len()..)))
}
