//! Uploading attachments, and downloading any file of a session.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::IntoResponse;
use outboard::Attachment;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use utoipa::IntoParams;
use uuid::Uuid;

use super::guard::SessionId;
use super::openapi::Binary;
use crate::app::App;
use crate::database::StoredFile;
use crate::extract::read_body;
use crate::problem::{Problem, Result};
use crate::{limits, produced};

const MAX_NAME_BYTES: usize = 255;
/// What clients send when they were not told the type.
const UNINFORMED: [&str; 3] = ["", "application/octet-stream", "application/x-www-form-urlencoded"];

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Upload {
    /// The file's name. Unless `Content-Type` says more than `application/octet-stream`, it gives the media type.
    #[param(min_length = 1, max_length = 255)]
    name: String,
}

/// Upload an attachment
///
/// The body is the file itself. Pass the `id` in a message's `files`.
#[utoipa::path(post, path = "/v1/sessions/{id}/files", tag = "files", params(("id" = String, Path), Upload),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses(
        (status = 201, description = "It is stored.", body = StoredFile),
        (status = 404, description = "There is no such session."),
        (status = 409, description = "The server cannot run this session's agent."),
        (status = 415, description = "The body is a multipart form."),
    ),
)]
pub(super) async fn upload_file(
    State(app): State<Arc<App>>,
    SessionId(id): SessionId,
    Query(Upload { name }): Query<Upload>,
    request: Request,
) -> Result<(StatusCode, Json<StoredFile>)> {
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Err(Problem::bad_request(format!("a file's `name` must be 1 to {MAX_NAME_BYTES} bytes long")));
    }
    let stated = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    let stated = stated.unwrap_or_default().trim().to_ascii_lowercase();
    if stated == "multipart/form-data" {
        let detail = "send the file itself as the body, as with `curl --data-binary @FILE`";
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
    }
    app.info(&id).await?;
    app.session(&id).await?;
    let mut attachment = Attachment::new(name, read_body(request, limits::UPLOAD_BYTES).await?);
    if !UNINFORMED.contains(&stated.as_str()) {
        attachment = attachment.with_media_type(stated);
    }
    let file = StoredFile::new(format!("upload_{}", Uuid::now_v7().simple()), &attachment);
    app.database.add_file(&id, &file, attachment.data()).await?;
    Ok((StatusCode::CREATED, Json(file)))
}

/// Download a file
#[utoipa::path(get, path = "/v1/sessions/{id}/files/{fileId}", tag = "files",
    params(
        ("id" = String, Path),
        ("fileId" = String, Path, description = "From an upload, or from the `files` of one of the session's events."),
    ),
    responses(
        (status = 200, description = "The file, as an attachment.", body = Binary, content_type = "*/*"),
        (status = 404, description = "There is no such session, or it has no such file."),
        (status = 409, description = "The file is not in the store, and the server cannot run this session's agent."),
        (status = 502, description = "The file is not in the store, and the provider did not give it."),
    ),
)]
pub(super) async fn download_file(
    State(app): State<Arc<App>>,
    SessionId(id): SessionId,
    Path((_, file_id)): Path<(String, String)>,
) -> Result<impl IntoResponse> {
    app.info(&id).await?;
    let (file, length, data) = match app.database.describe_file(&id, &file_id).await? {
        Some(file) => {
            let (length, chunks) = ([(header::CONTENT_LENGTH, file.size)], app.database.chunks(&id, &file));
            (file, Some(length), Body::from_stream(chunks))
        }
        // It is an attachment in the log, or its copy is still being made.
        None => {
            let (file, chunks) = produced::open(&app.session(&id).await?.0, &file_id).await?;
            (file, None, Body::from_stream(chunks))
        }
    };
    let media_type = HeaderValue::try_from(file.media_type);
    let media_type =
        [(header::CONTENT_TYPE, media_type.unwrap_or(HeaderValue::from_static("application/octet-stream")))];
    // A model wrote the file and chose its name, so a browser must never run it in this origin.
    let inert = [
        (header::CONTENT_DISPOSITION, disposition(&file.name)),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".into()),
    ];
    Ok((media_type, length, inert, data))
}

/// As in RFC 6266: the last part of the name, and an ASCII form of it for clients such as curl.
fn disposition(name: &str) -> String {
    let name: String = name.rsplit(['/', '\\']).next().unwrap_or(name).chars().take(MAX_NAME_BYTES).collect();
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && !".-_ ".contains(c), "_");
    let (plain, exact) = (plain.trim_start_matches('.'), utf8_percent_encode(&name, NON_ALPHANUMERIC));
    format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}")
}
