//! Sends requests to one server, one at a time, and within the limits that make that safe.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use ureq::http::{self, HeaderMap};
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

use super::list::Row;
use super::params::{decode, name_of, pairs_of, with_query};
use super::place::Pointer;
use super::secrets::{self, Part, hide, shell_word};
use crate::interrupt;
use crate::subject::{Fault, Hindrance, Result};

const LARGEST_REPLY: u64 = 4 << 20;
const LONGEST_REPLY: Duration = Duration::from_secs(15);
/// A `Retry-After` beyond this, and beyond the time that the command has left, ends the run.
const LONGEST_WAIT: Duration = Duration::from_secs(50);
const MOST_REDIRECTS: usize = 5;
/// How often a request is sent while the server says that it is busy, and while it fails.
const TRIES_WHILE_BUSY: u32 = 6;
const TRIES_WHILE_FAILING: u32 = 3;
/// The size of the reply cache, counted in the replies' text. Parsed, they take about twenty times
/// as much memory.
const MOST_KEPT_BYTES: usize = 2 << 20;
const QUOTED_CHARACTERS: usize = 200;

/// The HTTP client of an [`Api`](super::Api). It is the system that the closures of `.data` and
/// `.writes` receive, so that they can [`send`](Self::send) requests of their own.
#[derive(Clone)]
pub struct Client {
    pub(super) line: Rc<Line>,
    pub(super) base: Url,
    /// Each login's name and headers, including those that all logins share.
    pub(super) logins: Rc<Vec<(String, Headers)>>,
}

pub(super) type Headers = Vec<(String, String)>;

/// The connection to a server, which all of its lists share.
pub(crate) struct Line {
    agent: ureq::Agent,
    /// The least time from one request to the next.
    pause: Cell<Duration>,
    next_request: Cell<Instant>,
    /// Why the server must be sent nothing more.
    refusal: OnceCell<Fault>,
    pub(crate) sent: Cell<u64>,
    /// No request is sent once `sent` has reached it.
    pub(crate) most_requests: Cell<u64>,
    /// The reply cache. `None` in a test, which may load new data at any time.
    kept: Option<RefCell<Kept>>,
    /// Bypass the cache: send every request, and store the new reply.
    pub(crate) is_afresh: Cell<bool>,
    /// Requests that failed, and succeeded when sent again.
    pub(crate) hiccups: RefCell<Vec<String>>,
}

#[derive(Default)]
struct Kept {
    replies: HashMap<Request, Rc<Reply>>,
    bytes: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub(super) method: String,
    pub(super) url: Url,
    pub(super) headers: Headers,
    pub(super) body: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Effect {
    Reads,
    MayWrite,
}

pub(super) struct Reply {
    pub(super) status: http::StatusCode,
    /// Where it came from, after any redirects.
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) json: Option<Value>,
    /// All of a body that is not JSON.
    pub(super) text: String,
    /// The rows last extracted from this reply, and the pointer that they were found at.
    pub(super) rows: RefCell<Option<(Pointer, Rc<[Row]>)>>,
    bytes: usize,
}

impl Client {
    /// Sends a request of your own to `path` on the same server, with the first login's headers and
    /// with `body` as JSON. Returns the reply's JSON, or null if it has none. A status other than
    /// 2xx is an error.
    pub fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value> {
        let request = Request {
            method: method.to_ascii_uppercase(),
            url: self.with_our_secrets(&self.on_our_server(&self.base, path)?),
            headers: self.headers("").clone(),
            body: body.map(Value::to_string),
        };
        let reply = self.line.follow(&request, Effect::MayWrite)?;
        match reply.status.is_success() {
            true => Ok(reply.json.unwrap_or_default()),
            false => Err(format!("{}\n{request}", reply.complaint()).into()),
        }
    }

    pub(super) fn headers(&self, login: &str) -> &Headers {
        let named = self.logins.iter().find(|(name, _)| name == login);
        &named.unwrap_or(&self.logins[0]).1
    }

    /// Resolves `link` against `from`, and puts its path and query on our own server. Its host is
    /// ignored, because a server behind a proxy often names another one in its links.
    pub(super) fn on_our_server(&self, from: &Url, link: &str) -> Result<Url, String> {
        let named = (from.join(link).ok().filter(|url| !url.cannot_be_a_base()))
            .ok_or_else(|| hide(&format!("{link:?} is not a link")))?;
        let mut url = self.base.clone();
        url.set_path(named.path());
        url.set_query(named.query());
        Ok(url)
    }

    /// `url` with the secret parameters of the list's own URL, such as an API key.
    pub(super) fn with_our_secrets(&self, url: &Url) -> Url {
        let is_missing = |pair: &&str| {
            secrets::is_secret_parameter(&name_of(pair))
                && pairs_of(url).all(|own| name_of(own) != name_of(pair))
        };
        let pairs = pairs_of(url).chain(pairs_of(&self.base).filter(is_missing));
        with_query(url, pairs.map(str::to_owned))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

impl Line {
    pub(crate) fn new(keeps_replies: bool, pause: Duration) -> Rc<Self> {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("query-integrity/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build());
        Rc::new(Self {
            agent: config.build().into(),
            pause: pause.into(),
            next_request: Instant::now().into(),
            refusal: OnceCell::new(),
            sent: Cell::new(0),
            most_requests: u64::MAX.into(),
            kept: keeps_replies.then(RefCell::default),
            is_afresh: false.into(),
            hiccups: RefCell::default(),
        })
    }

    /// Whether the requests or the time are used up.
    pub(crate) fn is_spent(&self) -> bool {
        self.sent.get() >= self.most_requests.get() || interrupt::is_requested()
    }

    pub(crate) fn forget(&self) {
        self.kept.iter().for_each(|kept| drop(kept.take()));
    }

    pub(crate) fn afresh<T>(&self, ask: impl FnOnce() -> T) -> T {
        let before = self.is_afresh.replace(true);
        let answer = ask();
        self.is_afresh.set(before);
        answer
    }

    /// Sends a request that only reads, or answers it from the cache.
    ///
    /// A server error is retried, and counts only if it comes every time, since another client's
    /// write may cause one. It is not retried for a guess of the probe, where an error is no
    /// finding.
    pub(super) fn read(&self, request: &Request, is_a_guess: bool) -> Result<Rc<Reply>, Fault> {
        let kept = self.kept.as_ref().filter(|_| !self.is_afresh.get());
        if let Some(reply) = kept.and_then(|kept| kept.borrow().replies.get(request).cloned()) {
            return Ok(reply);
        }
        let has_failed = |reply: &Result<Reply, Fault>| match reply {
            Ok(reply) => reply.status.is_server_error() && !is_a_guess,
            Err(fault) => matches!(fault, Fault::Unknown(_)),
        };
        let mut reply = self.follow(request, Effect::Reads);
        for _ in 1..TRIES_WHILE_FAILING {
            if has_failed(&reply) {
                let failed = std::mem::replace(&mut reply, self.follow(request, Effect::Reads));
                if let (Ok(failed), false) = (failed, has_failed(&reply) || reply.is_err()) {
                    (self.hiccups.borrow_mut()).push(format!("{}\n{request}", failed.complaint()));
                }
            }
        }
        let reply = Rc::new(reply?);
        if let Some(kept) = &self.kept
            && !(is_a_guess && reply.status.is_server_error())
        {
            let mut kept = kept.borrow_mut();
            if kept.bytes + reply.bytes > MOST_KEPT_BYTES {
                *kept = Kept::default();
            }
            kept.bytes += reply.bytes;
            let earlier = kept.replies.insert(request.clone(), reply.clone());
            kept.bytes -= earlier.map_or(0, |reply| reply.bytes);
        }
        Ok(reply)
    }

    /// Follows redirects within the request's origin.
    pub(super) fn follow(&self, request: &Request, effect: Effect) -> Result<Reply, Fault> {
        let mut request = request.clone();
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.when_ready(&request, effect)?;
            let location = reply
                .headers
                .get("location")
                .and_then(|it| it.to_str().ok());
            let location = location.and_then(|location| request.url.join(location).ok());
            let Some(next) = location.filter(|_| reply.status.is_redirection()) else {
                return Ok(reply);
            };
            if next.origin() != request.url.origin() {
                return Err(Fault::Refused(hide(&format!(
                    "the server redirects to another origin, {}, where no request is sent. If that is the API, give its URL",
                    next.origin().ascii_serialization()
                ))));
            }
            request.url.set_path(next.path());
            request.url.set_query(next.query());
            if reply.status == http::StatusCode::SEE_OTHER {
                (request.method, request.body) = ("GET".to_owned(), None);
            }
        }
        Err(Fault::Refused(format!(
            "the server redirects more than {MOST_REDIRECTS} times"
        )))
    }

    /// Sends the request, and retries after a wait while the server says that it is busy.
    fn when_ready(&self, request: &Request, effect: Effect) -> Result<Reply, Fault> {
        for tries in 0..TRIES_WHILE_BUSY {
            let reply = self.once(request)?;
            // A gateway may say 503 of a write that has taken effect behind it.
            let is_busy = matches!(
                (reply.status.as_u16(), effect),
                (429, _) | (503, Effect::Reads)
            );
            let guess = is_busy.then(|| Duration::from_millis(250) * 2u32.pow(tries));
            let Some(wait) = reply.retry_after().or(guess) else {
                return Ok(reply);
            };
            let time_left = Some(interrupt::time_left()).filter(|time| *time < Duration::MAX);
            if wait > LONGEST_WAIT.max(time_left.unwrap_or_default()) {
                return Err(self.give_up(format!(
                    "the server asks for a wait of {} seconds",
                    wait.as_secs()
                )));
            }
            self.next_request
                .set(self.next_request.get().max(Instant::now() + wait));
            if !is_busy && reply.status != http::StatusCode::FORBIDDEN {
                return Ok(reply);
            }
        }
        Err(self.give_up(format!(
            "the server has said {TRIES_WHILE_BUSY} times that it is busy"
        )))
    }

    fn give_up(&self, why: String) -> Fault {
        let fault = || {
            Fault::Lost(format!(
                "{why}. Try again later, or more slowly, as with `--rate`"
            ))
        };
        self.refusal.get_or_init(fault).clone()
    }

    fn once(&self, request: &Request) -> Result<Reply, Fault> {
        self.refusal.get().cloned().map_or(Ok(()), Err)?;
        while let Some(wait) = self
            .next_request
            .get()
            .checked_duration_since(Instant::now())
            && !self.is_spent()
        {
            std::thread::sleep(wait.min(Duration::from_millis(50)));
        }
        if self.is_spent() {
            return Err(Fault::Lost("the time or the requests ran out".to_owned()));
        }
        self.sent.set(self.sent.get() + 1);
        self.next_request.set(Instant::now() + self.pause.get());
        self.exchange(request).map_err(|error| match error {
            ureq::Error::Timeout(_) if self.is_spent() => {
                Fault::Lost("the time ran out before the reply had ended".to_owned())
            }
            ureq::Error::Timeout(_) => Fault::Hindered(
                Hindrance::TimeLimit,
                format!(
                    "the reply has not ended after {} seconds",
                    LONGEST_REPLY.as_secs()
                ),
            ),
            ureq::Error::BodyExceedsLimit(_) => Fault::Hindered(
                Hindrance::Resources,
                format!("the reply is larger than {} MB", LARGEST_REPLY >> 20),
            ),
            ureq::Error::Protocol(_) => {
                Fault::Unknown(hide(&format!("the reply is not HTTP: {error}")))
            }
            ureq::Error::Io(error) if has_hung_up(&error) => {
                Fault::Unknown(format!("the server hung up: {error}"))
            }
            error => Fault::Lost(hide(&format!(
                "cannot reach {}: {error}",
                request.url.origin().ascii_serialization()
            ))),
        })
    }

    fn exchange(&self, request: &Request) -> Result<Reply, ureq::Error> {
        let (url, login) = request.without_login();
        let mut sent = http::Request::builder()
            .method(&*request.method)
            .uri(url.as_str());
        let usual = [
            // After somebody's write, a stale reply from an HTTP cache would look like a bug.
            Some(("cache-control", "no-cache".to_owned())),
            (request.body.as_ref()).map(|_| ("content-type", "application/json".to_owned())),
            login.map(|login| {
                (
                    "authorization",
                    format!("Basic {}", BASE64_STANDARD.encode(login)),
                )
            }),
        ];
        for (name, value) in usual
            .into_iter()
            .flatten()
            .filter(|(name, _)| !request.has(name))
        {
            sent = sent.header(name, value);
        }
        for (name, value) in &request.headers {
            sent = sent.header(name, value);
        }
        let mut response = match &request.body {
            Some(body) => self.run(sent.body(body)?),
            None => self.run(sent.body(())?),
        }?;
        let body = response
            .body_mut()
            .with_config()
            .limit(LARGEST_REPLY)
            .read_to_vec()?;
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        let json = serde_json::from_slice(body).ok();
        Ok(Reply {
            status: response.status(),
            url: request.url.clone(),
            headers: response.into_parts().0.headers,
            text: String::from_utf8_lossy(if json.is_some() { &[] } else { body }).into_owned(),
            json,
            rows: RefCell::default(),
            bytes: body.len(),
        })
    }

    fn run(
        &self,
        request: http::Request<impl ureq::AsSendBody>,
    ) -> Result<http::Response<ureq::Body>, ureq::Error> {
        let limit = Some(LONGEST_REPLY.min(interrupt::time_left()));
        (self.agent).run(
            self.agent
                .configure_request(request)
                .timeout_global(limit)
                .build(),
        )
    }
}

fn has_hung_up(error: &std::io::Error) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};

    [
        BrokenPipe,
        ConnectionAborted,
        ConnectionReset,
        UnexpectedEof,
    ]
    .contains(&error.kind())
}

/// Hides the `Authorization` header that the login in a URL becomes, should a server echo it.
pub(super) fn hide_login(url: &Url) {
    if let Some(login) = login(url) {
        secrets::add(
            "AUTHORIZATION",
            &BASE64_STANDARD.encode(login),
            Part::Header,
        );
    }
}

fn login(url: &Url) -> Option<String> {
    let (user, password) = (
        decode(url.username()),
        decode(url.password().unwrap_or_default()),
    );
    (!user.is_empty() || !password.is_empty()).then(|| format!("{user}:{password}"))
}

impl Request {
    fn has(&self, header: &str) -> bool {
        (self.headers.iter()).any(|(name, _)| name.eq_ignore_ascii_case(header))
    }

    fn without_login(&self) -> (Url, Option<String>) {
        let mut url = self.url.clone();
        let _ = (url.set_username(""), url.set_password(None));
        url.set_fragment(None);
        (url, login(&self.url))
    }
}

/// As a `curl` line.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (url, login) = self.without_login();
        // Without `-g`, curl takes brackets and braces for a pattern.
        let globs = url.as_str().contains(['[', '{']);
        write!(f, "curl {}", if globs { "-g " } else { "" })?;
        match (&*self.method, &self.body) {
            ("GET", None) | ("POST", Some(_)) => {}
            ("HEAD", _) => write!(f, "-I ")?,
            (method, _) => write!(f, "-X {} ", shell_word(method, Part::Header))?,
        }
        f.write_str(&shell_word(url.as_str(), Part::Url))?;
        if let Some(login) = login {
            write!(f, " -u {}", shell_word(&login, Part::Url))?;
        }
        for (name, value) in &self.headers {
            write!(
                f,
                " -H {}",
                shell_word(&format!("{name}: {value}"), Part::Header)
            )?;
        }
        match &self.body {
            Some(body) => write!(f, " --json {}", shell_word(body, Part::Body)),
            None => Ok(()),
        }
    }
}

impl Reply {
    fn retry_after(&self) -> Option<Duration> {
        let when = self.headers.get("retry-after")?.to_str().ok()?.trim();
        let at_a_date = || {
            let date = SystemTime::from(chrono::DateTime::parse_from_rfc2822(when).ok()?);
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        };
        when.parse()
            .ok()
            .map(Duration::from_secs)
            .or_else(at_a_date)
    }

    /// The status, and how the body starts.
    pub(super) fn complaint(&self) -> String {
        let body = hide(
            &self
                .json
                .as_ref()
                .map_or(self.text.clone(), Value::to_string),
        );
        let words = body
            .split_whitespace()
            .flat_map(|word| word.chars().chain([' ']));
        let start = String::from_iter(words.take(QUOTED_CHARACTERS));
        let text = format!("status {}: {start}", self.status);
        crate::text::printable(text.trim_end_matches([' ', ':']))
    }
}
