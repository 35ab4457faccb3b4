use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::json;

use crate::harness::{World, answer, on_each_store};

on_each_store!(
    an_upload_reaches_the_model_and_only_its_own_session,
    a_produced_file_outlives_its_provider_and_is_served_inert,
    a_large_produced_file_is_kept_in_chunks_and_goes_with_a_fork,
);

async fn an_upload_reaches_the_model_and_only_its_own_session(world: World) {
    let server = world.start().await;
    let peer = world.peer(&server).await;
    world.fake.push(Reply::say("A picture."));
    let (session, other) = (server.session("assistant").await, server.session("assistant").await);
    let upload = server.request(Method::POST, &format!("{session}/files?name=dot.png")).body(&b"\x89PNG\0"[..]);
    let (status, file) = answer(upload.header("content-type", "application/x-www-form-urlencoded")).await;
    assert_eq!((status, &file["mediaType"], &file["size"]), (201, &json!("image/png"), &json!(5)));

    let message = json!({"text": "", "files": [file["id"]]});
    assert_eq!(peer.post(&format!("{other}/messages"), message.clone()).await.0, 422);
    assert_eq!(peer.post(&format!("{session}/messages"), message).await.0, 202);
    let mut stream = peer.follow(&session).await;
    assert_eq!(stream.status().await, "done");
    assert!(world.fake.requests()[0].body().to_string().contains("iVBORwA="));

    for id in [&file["id"], &stream.seen[0]["files"][0]["id"]].map(|id| id.as_str().unwrap()) {
        let download = peer.request(Method::GET, &format!("{session}/files/{id}")).send().await.unwrap();
        assert_eq!(download.bytes().await.unwrap(), &b"\x89PNG\0"[..]);
        assert_eq!(peer.get(&format!("{other}/files/{id}")).await.0, 404);
    }
}

async fn a_produced_file_outlives_its_provider_and_is_served_inert(world: World) {
    let mut server = world.start().await;
    let page = "<script>alert(1)</script>";
    world.fake.push(Reply::new().code("write()", "").file("../é\"; x=\r\n.html", "text/html", page).text("Written."));
    let session = server.session("assistant").await;
    server.say(&session, "Write a page.").await;
    let turn = server.follow(&session).await.until("turn.completed").await;
    server.stop().await.unwrap();

    let world = world.with_another_provider().await;
    let server = world.start().await;
    let path = format!("{session}/files/{}", turn["files"][0]["id"].as_str().unwrap());
    let download = server.request(Method::GET, &path).send().await.unwrap();
    let header = |name| download.headers()[name].to_str().unwrap();
    let disposition = "attachment; filename=\"___ x___.html\"; filename*=UTF-8''%C3%A9%22%3B%20x%3D%0D%0A%2Ehtml";
    assert_eq!(header("content-disposition"), disposition);
    assert_eq!(header("content-security-policy"), "sandbox; default-src 'none'");
    assert_eq!(header("x-content-type-options"), "nosniff");
    assert_eq!(download.text().await.unwrap(), page);
}

async fn a_large_produced_file_is_kept_in_chunks_and_goes_with_a_fork(world: World) {
    let mut server = world.start().await;
    let bytes = Vec::from_iter((0..(5 << 19) + 1).map(|place: u32| (place % 251) as u8));
    world
        .fake
        .push(Reply::new().code("write()", "").file("data.bin", "application/octet-stream", &bytes).text("Done."));
    let session = server.session("assistant").await;
    server.ask(&session, json!({"text": "Write it."})).await;
    let file = server.follow(&session).await.until("turn.completed").await["files"][0]["id"].take();
    assert_eq!(server.post(&format!("{session}/fork"), json!({"id": "copy"})).await.0, 201);
    assert_eq!(server.delete(&session).await.0, 204);
    server.stop().await.unwrap();

    let world = world.with_another_provider().await;
    let server = world.start().await;
    let path = format!("/v1/sessions/copy/files/{}", file.as_str().unwrap());
    let download = server.request(Method::GET, &path).send().await.unwrap();
    assert_eq!(download.content_length(), Some(bytes.len() as u64));
    assert!(download.bytes().await.unwrap() == bytes);
}
