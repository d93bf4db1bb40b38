//! Drives a headless Chromium through chromedriver, on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, geteuid};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const LEFT: &str = "\u{e012}";
pub const RIGHT: &str = "\u{e014}";
pub const DOWN: &str = "\u{e015}";

const FLAGS: &[&str] = &[
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1280,900",
];
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

pub struct Browser {
    driver: Child,
    port: u16,
    session: String,
    home: TempDir,
}

impl Browser {
    pub fn open(page: &Path) -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut command = Command::new(test_support::tool("chromedriver").join("chromedriver"));
        command.arg("--port=0").env("HOME", home.path()).env("TMPDIR", home.path()).process_group(0);
        let mut driver = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = BufReader::new(driver.stdout.take().unwrap());
        let port_in = |line: String| line.split_once("successfully on port ")?.1.trim_end_matches('.').parse().ok();
        let port =
            output.by_ref().lines().map_while(Result::ok).find_map(port_in).expect("chromedriver names its port");
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        let mut browser = Self { driver, port, session: String::new(), home };

        let mut flags = Vec::from_iter(FLAGS.iter().map(ToString::to_string));
        flags.push(format!("--user-data-dir={}", browser.home.path().join("profile").display()));
        flags.extend(geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        let mut options = json!({"args": flags});
        if let Ok(binary) = env::var("CHROME_BIN") {
            options["binary"] = binary.into();
        }
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());
        browser.visit(page, "");
        browser
    }

    #[track_caller]
    fn post(&self, route: &str, body: Value) -> Value {
        let (body, mut socket) = (body.to_string(), TcpStream::connect(("127.0.0.1", self.port)).unwrap());
        let head = format!("POST /session{}{route} HTTP/1.1\r\nHost: 127.0.0.1", self.session);
        socket.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
        let mut reply = BufReader::new(socket);
        reply.by_ref().lines().find(|line| line.as_ref().unwrap().is_empty());
        let mut reply: Value = serde_json::Deserializer::from_reader(reply).into_iter().next().unwrap().unwrap();
        assert!(reply["value"]["error"].is_null(), "{route} {body}: {}", reply["value"]["message"]);
        reply["value"].take()
    }

    /// Loads the page anew, as a link from elsewhere would.
    pub fn visit(&self, page: &Path, fragment: &str) {
        self.post("/url", json!({"url": "about:blank"}));
        self.post("/url", json!({"url": format!("file://{}#{fragment}", page.display())}));
    }

    pub fn back(&self) {
        self.post("/back", json!({}));
    }

    pub fn devtools(&self, command: &str, parameters: Value) {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters}));
    }

    /// `all(selector)` is there as an array of elements.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = format!("const all = (selector) => [...document.querySelectorAll(selector)]; return {expression}");
        self.post("/execute/sync", json!({"script": script, "args": []}))
    }

    /// Waits until the expression has the value.
    #[track_caller]
    pub fn expect(&self, expression: &str, wanted: impl Into<Value>) {
        let (wanted, start) = (wanted.into(), Instant::now());
        loop {
            let found = self.evaluate(expression);
            if found == wanted {
                return;
            }
            assert!(start.elapsed() < PATIENCE, "{expression}\n is {found}\nnot {wanted}\n{:?}", self.console());
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Waits until the elements have these texts. Those of cells and other parts are joined by one space.
    #[track_caller]
    pub fn shows(&self, selector: &str, texts: &[&str]) {
        let parts = "(it.matches('tr, .line, .card, .banner') ? [...it.children] : [it])";
        let text = format!("{parts}.map((part) => part.textContent).join(' ').replace(/\\s+/g, ' ').trim()");
        self.expect(&format!("all({}).map((it) => {text})", json!(selector)), texts);
    }

    /// Clicks with the mouse on the first such element that holds the text.
    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) {
        let found = format!("all({}).find((it) => it.textContent.includes({}))", json!(selector), json!(text));
        self.expect(&format!("({found}?.scrollIntoView({{block: 'center'}}), Boolean({found}))"), true);
        let element = self.evaluate(&found);
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/click"), json!({}));
    }

    /// The second click of a double-click on the first such element. Real ones would depend on timing.
    pub fn double_click(&self, selector: &str) {
        let corner = self.evaluate(&format!("all({})[0].getBoundingClientRect()", json!(selector)));
        let [x, y] = ["left", "top"].map(|side| corner[side].as_f64().unwrap() + 5.0);
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 2});
            self.devtools("Input.dispatchMouseEvent", event);
        }
    }

    pub fn resize(&self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Presses keys, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}));
    }

    /// What the console has shown since it was last asked: exceptions, blocked requests and the like.
    fn console(&self) -> Value {
        self.post("/se/log", json!({"type": "browser"}))
    }

    #[track_caller]
    pub fn has_a_clean_console(&self) {
        assert_eq!(self.console(), json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        killpg(Pid::from_raw(self.driver.id() as i32), Signal::SIGKILL).ok();
        self.driver.wait().ok();
    }
}
