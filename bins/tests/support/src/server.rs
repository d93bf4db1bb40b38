//! An HTTP server on loopback that records what it is asked.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub url: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub arrived: Instant,
}

impl Request {
    pub fn query(&self, key: &str) -> Option<&str> {
        self.url.split_once('?')?.1.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
}

pub fn reply(status: u16, body: impl ToString) -> Reply {
    Reply { status, headers: Vec::new(), body: body.to_string().into_bytes() }
}

pub fn reply_with_file(path: &std::path::Path) -> Reply {
    std::fs::read(path).map_or_else(|error| reply(404, error), |body| Reply { body, ..reply(200, "") })
}

impl Reply {
    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    listener: Arc<tiny_http::Server>,
}

impl Server {
    pub fn start(mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let server = Self {
            url: format!("http://{}", listener.server_addr()),
            requests: requests.clone(),
            listener: listener.clone(),
        };
        thread::spawn(move || {
            for mut incoming in listener.incoming_requests() {
                let mut body = String::new();
                incoming.as_reader().read_to_string(&mut body).unwrap();
                let headers =
                    incoming.headers().iter().map(|it| (it.field.to_string().to_lowercase(), it.value.to_string()));
                let (method, url) = (incoming.method().to_string(), incoming.url().to_owned());
                let request = Request { method, url, headers: headers.collect(), body, arrived: Instant::now() };
                let reply = answer(&request);
                requests.lock().unwrap().push(request);
                let mut response = tiny_http::Response::from_data(reply.body).with_status_code(reply.status);
                for (name, value) in reply.headers {
                    response.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
                }
                let _ = incoming.respond(response);
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn methods(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.method).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.listener.unblock();
    }
}
