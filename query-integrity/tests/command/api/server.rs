//! A small HTTP server on loopback, whose every reply a test decides.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;
use url::Url;

#[derive(Clone)]
pub(super) struct Request {
    pub(super) method: String,
    pub(super) url: Url,
    /// With their names in lower case.
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Value,
    pub(super) at: Instant,
}

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: String,
    /// The body is sent again and again, with this pause.
    pub(super) for_ever: Option<Duration>,
}

pub(super) struct Server {
    pub(super) url: String,
    pub(super) requests: Arc<Mutex<Vec<Request>>>,
    /// The most requests that were under way at once.
    pub(super) most_at_once: Arc<AtomicUsize>,
}

impl Request {
    pub(super) fn all(&self, name: &str) -> Vec<String> {
        let pairs = self.url.query_pairs().filter(|(own, _)| own == name);
        pairs.map(|(_, value)| value.into_owned()).collect()
    }

    pub(super) fn get(&self, name: &str) -> Option<String> {
        self.all(name).pop()
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        let header = self.headers.iter().find(|(own, _)| own == name);
        header.map(|(_, value)| value.as_str())
    }
}

impl Reply {
    pub(super) fn json(body: Value) -> Self {
        Self::text(200, &body.to_string())
    }

    pub(super) fn text(status: u16, body: &str) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.to_owned(),
            for_ever: None,
        }
    }

    pub(super) fn with(mut self, header: &'static str, value: impl ToString) -> Self {
        self.headers.push((header, value.to_string()));
        self
    }
}

impl Server {
    pub(super) fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
            most_at_once: Arc::default(),
        };
        let (requests, most, under_way) = (
            server.requests.clone(),
            server.most_at_once.clone(),
            AtomicUsize::new(0),
        );
        let answer = Arc::new(move |request: Request| {
            most.fetch_max(
                under_way.fetch_add(1, Ordering::SeqCst) + 1,
                Ordering::SeqCst,
            );
            requests.lock().unwrap().push(request.clone());
            let reply = answer(&request);
            under_way.fetch_sub(1, Ordering::SeqCst);
            reply
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let answer = answer.clone();
                std::thread::spawn(move || serve(stream, &*answer));
            }
        });
        server
    }

    pub(super) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(mut stream: TcpStream, answer: &dyn Fn(Request) -> Reply) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    loop {
        let mut lines = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let header = |line: String| {
            line.split_once(": ")
                .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let headers = Vec::from_iter(lines.filter_map(header));
        let [method, target, _] = first.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let url = Url::parse(&format!("http://{}{target}", stream.local_addr().ok()?)).ok()?;
        let mut request = Request {
            method: method.to_owned(),
            url,
            headers,
            body: Value::Null,
            at: Instant::now(),
        };
        let mut body = vec![
            0;
            request
                .header("content-length")
                .map_or(0, |it| it.parse().unwrap())
        ];
        reader.read_exact(&mut body).ok()?;
        request.body = serde_json::from_slice(&body).unwrap_or_default();

        let mut reply = answer(request);
        if reply.for_ever.is_none() {
            reply
                .headers
                .push(("content-length", reply.body.len().to_string()));
        }
        let headers = String::from_iter(
            reply
                .headers
                .iter()
                .map(|(name, value)| format!("{name}: {value}\r\n")),
        );
        let body = if method == "HEAD" { "" } else { &reply.body };
        stream
            .write_all(format!("HTTP/1.1 {} -\r\n{headers}\r\n{body}", reply.status).as_bytes())
            .ok()?;
        while let Some(pause) = reply.for_ever {
            std::thread::sleep(pause);
            stream.write_all(body.as_bytes()).ok()?;
        }
    }
}
