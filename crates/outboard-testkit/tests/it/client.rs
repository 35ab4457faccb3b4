//! A bare client that keeps one request body, for tests to grow and to break.

use futures_util::{FutureExt, StreamExt};
use outboard_testkit::{Fake, Reply};
use serde_json::Value;

pub(crate) struct Client {
    pub(crate) fake: Fake,
    pub(crate) path: String,
    pub(crate) headers: Vec<(&'static str, &'static str)>,
    pub(crate) body: Value,
}

impl Client {
    pub(crate) fn new(path: &str, body: Value) -> Self {
        let headers = vec![("authorization", "Bearer one"), ("anthropic-version", "2023-06-01")];
        Self { fake: Fake::new(), path: path.into(), headers, body }
    }

    /// Sends the body, which must be accepted, and returns the response.
    #[track_caller]
    pub(crate) fn ask(&self, reply: Reply) -> Value {
        self.fake.push(reply);
        let (status, response) = post(&self.fake, &self.path, &self.headers, &self.body);
        assert_eq!(status, 200, "{}", String::from_utf8_lossy(&response));
        serde_json::from_slice(&response).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_accepted(&self) {
        self.ask(Reply::say("Fine."));
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, rule: &str, fragment: &str) {
        let (status, response) = post(&self.fake, &self.path, &self.headers, &self.body);
        let rejection = self.fake.rejections().pop().expect("the request was accepted");
        assert_eq!((rejection.rule(), rejection.status()), (rule, status), "{rejection}");
        assert!(String::from_utf8_lossy(&response).contains(fragment), "{rejection}");
    }

    /// The value at a JSON pointer, whose last key is created if need be.
    pub(crate) fn at(&mut self, pointer: &str) -> &mut Value {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        let parent = self.body.pointer_mut(parent).unwrap();
        match key.parse::<usize>() {
            Ok(index) => &mut parent[index],
            Err(_) => &mut parent[key],
        }
    }

    pub(crate) fn set(&mut self, pointer: &str, value: impl Into<Value>) -> &mut Self {
        *self.at(pointer) = value.into();
        self
    }

    pub(crate) fn list(&mut self, pointer: &str) -> &mut Vec<Value> {
        self.at(pointer).as_array_mut().unwrap()
    }

    pub(crate) fn push(&mut self, pointer: &str, value: Value) -> &mut Self {
        self.list(pointer).push(value);
        self
    }

    pub(crate) fn remove(&mut self, pointer: &str) -> &mut Self {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match self.body.pointer_mut(parent).unwrap() {
            Value::Array(items) => items.remove(key.parse().unwrap()),
            object => object.as_object_mut().unwrap().remove(key).unwrap(),
        };
        self
    }

    pub(crate) fn use_path(&mut self, path: &str) -> &mut Self {
        self.path = path.into();
        self
    }

    pub(crate) fn use_other_key(&mut self) -> &mut Self {
        self.headers[0].1 = "Bearer two";
        self
    }
}

/// For replies that take no time.
pub(crate) fn post(fake: &Fake, path: &str, headers: &[(&str, &str)], body: &Value) -> (u16, Vec<u8>) {
    let request =
        headers.iter().fold(http::Request::post(path), |request, (name, value)| request.header(*name, *value));
    let response = fake.handle(request.body(body.to_string().into()).unwrap()).now_or_never().unwrap();
    let status = response.status().as_u16();
    (status, response.into_body().map(|chunk| chunk.unwrap().to_vec()).concat().now_or_never().unwrap())
}

/// One test for each way to break a valid request: the change, then the rule and a fragment of the error.
macro_rules! refusals {
    ($valid:ident, $client:ident; $($name:ident: $change:expr => $rule:literal, $fragment:literal;)+) => {$(
        #[test]
        fn $name() {
            let mut $client = $valid();
            $client.assert_accepted();
            let $client = &mut $client;
            $change;
            $client.assert_refused($rule, $fragment);
        }
    )+};
}

pub(crate) use refusals;
