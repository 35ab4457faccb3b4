//! Every server here is the test's own, on loopback. `127.0.0.1` stands for the public web, and `::1` for a blocked address.

use std::{
    io::Write,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    response::Response,
};
use flate2::{Compression, write::GzEncoder};
use futures_util::stream;
use lopdf::{Document, Stream, dictionary};
use tokio::net::TcpListener;

use super::*;
use crate::tool::search::Domains;

const OPEN: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const BLOCKED: IpAddr = IpAddr::V6(Ipv6Addr::LOCALHOST);

type Answer = dyn Fn(&str, u16) -> Response + Send + Sync;

/// A server that answers by the path and its own port, and keeps the heads of its requests.
#[derive(Clone)]
struct Site {
    port: u16,
    answer: Arc<Answer>,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Site {
    async fn start(answer: impl Fn(&str, u16) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((OPEN, 0)).await.unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), answer: Arc::new(answer), seen: Arc::default() };
        let handle = |State(site): State<Self>, request: Request| async move {
            site.seen.lock().unwrap().push(format!("{} {:?}", request.uri(), request.headers()));
            (site.answer)(request.uri().path(), site.port)
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(handle).with_state(site.clone())).into_future());
        site
    }

    fn wanted(&self, host: &str, path: &str) -> Fetch {
        Fetch::new(format!("http://{host}:{}{path}", self.port))
    }

    async fn fetch(&self, path: &str) -> Result<Page> {
        Ok(fetch_on(&network(), &self.wanted("site.test", path)).await?.pages.remove(0))
    }

    fn requests(&self) -> usize {
        self.seen.lock().unwrap().len()
    }
}

/// `changing.test` is open at its first look-up, and blocked from then on.
fn network() -> Network {
    let lookups = AtomicUsize::new(0);
    let resolve = move |name: String| -> futures_util::future::BoxFuture<'static, _> {
        let addresses = match &*name {
            "inside.test" => vec![BLOCKED],
            "both.test" => vec![OPEN, BLOCKED],
            "changing.test" if lookups.fetch_add(1, Ordering::Relaxed) > 0 => vec![BLOCKED],
            _ => vec![OPEN],
        };
        Box::pin(async { Ok(addresses) })
    };
    Network { resolve: Box::new(resolve), is_allowed: |address| address == OPEN }
}

fn page(media_type: &str, body: impl Into<Body>) -> Response {
    Response::builder().header("content-type", media_type).body(body.into()).unwrap()
}

fn redirect(location: &str) -> Response {
    let response = Response::builder().status(302).header("location", location).header("set-cookie", "id=secret");
    response.body(Body::empty()).unwrap()
}

fn gzipped(media_type: &str, bytes: &[u8], times: usize) -> Response {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    let mut response = page(media_type, encoder.finish().unwrap().repeat(times));
    response.headers_mut().insert("content-encoding", "gzip".parse().unwrap());
    response
}

/// A PDF with one page for each content stream, and these other objects.
fn pdf(contents: &[&[u8]], others: Vec<Stream>) -> Vec<u8> {
    let mut document = Document::with_version("1.5");
    let font =
        dictionary! {"Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Courier", "Encoding" => "WinAnsiEncoding"};
    let (tree, font) = (document.new_object_id(), document.add_object(font));
    let add_page = |content: &&[u8]| -> lopdf::Object {
        let content = document.add_object(compressed(dictionary! {}, content.to_vec()));
        let resources = dictionary! {"Font" => dictionary! {"F1" => font}};
        let page = dictionary! {"Type" => "Page", "Parent" => tree, "Contents" => content, "Resources" => resources};
        document.add_object(page).into()
    };
    let pages: Vec<_> = contents.iter().map(add_page).collect();
    let pages = dictionary! {"Type" => "Pages", "Count" => pages.len() as i64, "Kids" => pages};
    document.objects.insert(tree, pages.into());
    others.into_iter().for_each(|other| _ = document.add_object(other));
    let catalog = document.add_object(dictionary! {"Type" => "Catalog", "Pages" => tree});
    document.trailer.set("Root", catalog);
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}

fn compressed(dictionary: lopdf::Dictionary, content: Vec<u8>) -> Stream {
    let mut stream = Stream::new(dictionary, content);
    stream.compress().unwrap();
    stream
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::Rejected && format!("{error:#}").contains(words), "{error:?}");
}

#[tokio::test]
async fn a_page_gives_its_main_text_as_markdown() {
    let story = "<p>The tide rises twice a day, and falls as often, as the harbour's tables show.</p>".repeat(10);
    let html = format!(
        "<title>Tides</title><meta property='article:published_time' content='2026-03-01'><script>track()</script>\
         <nav><a href='/shop'>Shop</a></nav><article><h2>Why</h2>{story}<p>See <a href='../moon'>the moon</a> next.</p></article>"
    );
    let site = Site::start(move |path, _| match path {
        "/old" => redirect("sea/tides"),
        _ => gzipped("text/html", html.as_bytes(), 1),
    });
    let site = site.await;

    let Page { url, title, text, date, .. } = site.fetch("/old").await.unwrap();

    let (origin, text) = (site.wanted("site.test", "").url, text.unwrap());
    assert_eq!([url, title, date].map(Option::unwrap), [&format!("{origin}/sea/tides"), "Tides", "2026-03-01"]);
    assert!(text.starts_with("## Why") && text.contains(&format!("[the moon]({origin}/moon)")), "{text}");
    assert!(!text.contains("Shop") && !text.contains("track"), "{text}");
    let last = site.seen.lock().unwrap().pop().unwrap();
    assert!(last.contains("site.test") && !last.contains("secret"), "{last}");
}

#[tokio::test]
async fn text_and_pdf_are_read_and_nothing_else() {
    let site = Site::start(|path, _| match path {
        "/latin" => page("text/plain; charset=ISO-8859-1", &b"caf\xe9"[..]),
        "/bom" => page("text/csv", &b"\xef\xbb\xbfa,b"[..]),
        "/json" => page("application/ld+json", "{}"),
        "/pdf" => page("application/pdf", pdf(&[b"BT /F1 9 Tf (High tide) Tj ET", b"BT /F1 9 Tf (Low) Tj ET"], vec![])),
        "/broken" => page("application/pdf", "%PDF-1.5 and no more"),
        "/image" => page("image/png", "PNG"),
        _ => Response::builder().status(path[1..].parse::<u16>().unwrap()).body(Body::empty()).unwrap(),
    });
    let site = site.await;

    for (path, text) in [("/latin", "café"), ("/bom", "a,b"), ("/json", "{}"), ("/pdf", "High tide\n\n\nLow")] {
        assert_eq!(site.fetch(path).await.unwrap().text.unwrap().trim(), text);
    }
    for (path, words) in [("/broken", "not a PDF"), ("/image", "image/png"), ("/404", "404 Not Found")] {
        assert_refused(site.fetch(path).await, words);
    }
    assert_eq!(site.fetch("/403").await.unwrap_err().kind(), ErrorKind::Unavailable);
}

#[tokio::test]
async fn by_default_no_spelling_of_this_machine_is_fetched() {
    let site = Site::start(|_, _| page("text/plain", "Private.")).await;
    for host in ["127.0.0.1", "2130706433", "0x7f.1", "127.1", "[::ffff:127.0.0.1]"] {
        assert_refused(fetch(&site.wanted(host, "/"), false).await, "private or reserved address");
    }
    assert_eq!(site.requests(), 0);
    assert!(fetch(&site.wanted("127.0.0.1", "/"), true).await.is_ok());
}

#[tokio::test]
async fn each_redirect_is_checked_like_the_first_url() {
    let site = Site::start(|path, port| match path {
        "/loop" => redirect("/loop"),
        "/file" => redirect("file:///secrets.txt"),
        "/end" => page("text/plain", "Private."),
        host => redirect(&format!("http://{}:{port}/end", host[1..].replace("literal", "[::1]"))),
    });
    let site = site.await;

    let blocked = ["/inside.test", "/both.test", "/literal"].map(|path| (path, "private or reserved"));
    let others = [("/me:pw@site.test", "user name"), ("/file", "http://"), ("/loop", "more than 10")];
    for (path, words) in blocked.into_iter().chain(others) {
        assert_refused(site.fetch(path).await, words);
    }
    let wanted = Fetch { domains: Domains::new(["site.test"], []), ..site.wanted("site.test", "/other.test") };
    assert_refused(fetch_on(&network(), &wanted).await, "allowed domains");
    assert!(!site.seen.lock().unwrap().iter().any(|head| head.starts_with("/end")));
}

#[tokio::test]
async fn a_changed_dns_answer_is_never_connected_to() {
    let site = Site::start(|path, _| if path == "/again" { redirect("/") } else { page("text/plain", "Open.") }).await;

    // Only the first answer leads to the server, so this shows that the name was not looked up again.
    assert!(fetch_on(&network(), &site.wanted("changing.test", "/")).await.is_ok());
    assert_refused(fetch_on(&network(), &site.wanted("changing.test", "/again")).await, "private or reserved");
    assert_eq!(site.requests(), 2);
}

#[tokio::test]
async fn no_body_passes_the_size_cap() {
    let megabyte = || vec![b' '; 1 << 20];
    let site = Site::start(move |path, _| match path {
        "/endless" => {
            page("text/plain", Body::from_stream(stream::repeat_with(move || std::io::Result::Ok(megabyte()))))
        }
        "/gzip" => gzipped("text/plain", &megabyte(), 1_000),
        "/objects" => {
            // The library's writer would leave out a stream that had its real type.
            let objects = compressed(dictionary! {"Type" => "ObjXXX", "N" => 0, "First" => 0}, megabyte());
            let mut bytes = pdf(&[b"BT /F1 9 Tf (Hi) Tj ET"], vec![objects; 100]);
            for at in Vec::from_iter(memchr::memmem::find_iter(&bytes, "ObjXXX")) {
                bytes[at..at + 6].copy_from_slice(b"ObjStm");
            }
            page("application/pdf", bytes)
        }
        _ => page("application/pdf", pdf(&[b"BT /F1 9 Tf (Hi) Tj ET", &megabyte().repeat(5)], vec![])),
    });
    let site = site.await;

    for path in ["/endless", "/gzip", "/objects"] {
        assert_refused(site.fetch(path).await, "larger than 20 MiB");
    }
    assert_eq!(
        site.fetch("/page").await.unwrap().text.unwrap().trim(),
        "Hi\n\n\n[Part of this page could not be read.]"
    );
}

#[tokio::test]
async fn nesting_has_a_limit_that_the_libraries_can_take() {
    let site = Site::start(|path, _| {
        let (tag, depth) = path[1..].split_once('/').unwrap();
        page("text/html", format!("{}Deep, but some text.", format!("<{tag}>").repeat(depth.parse().unwrap())))
    });
    let site = site.await;

    for tag in ["div", "blockquote", "b", "ul"] {
        assert!(site.fetch(&format!("/{tag}/505")).await.unwrap().text.unwrap().contains("Deep"), "{tag}");
    }
    assert_refused(site.fetch("/div/1000000").await, "more than 512 deep");
}

#[tokio::test]
async fn a_body_that_never_ends_runs_out_of_time() {
    let site = Site::start(|_, _| page("text/plain", Body::from_stream(stream::pending::<std::io::Result<String>>())));
    let site = site.await;
    let skip_ahead = async {
        while site.requests() == 0 {
            tokio::task::yield_now().await;
        }
        tokio::time::pause();
    };

    let (fetched, ()) = tokio::join!(site.fetch("/"), skip_ahead);

    assert_eq!(fetched.unwrap_err().to_string(), "the page did not arrive within 30 seconds");
}
