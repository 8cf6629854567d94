//! Headless Chromium, driven by its DevTools protocol over a pair of pipes. It adds no script to a page.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Only so that a browser that hangs fails its test.
const PATIENCE: Duration = Duration::from_secs(180);
const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic \
    --no-first-run --disable-background-networking --disable-component-update --disable-sync";

pub(crate) struct Browser {
    process: Child,
    messages: Receiver<Value>,
    /// All that the browser has said unasked.
    pub(crate) events: Vec<Value>,
    session: Option<Value>,
    last_id: u64,
    /// What is typed when the page asks.
    answer: String,
    document: Value,
    _home: TempDir,
}

impl Browser {
    pub(crate) fn open(page: &Path) -> Self {
        let home = tempfile::tempdir().unwrap();
        let is_root = fs::metadata(&home).unwrap().uid() == 0;
        let lacks_sandbox = is_root || env::var_os("JITPROOF_CHROMIUM_NO_SANDBOX").is_some();
        let mut process = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#, "sh"])
            .args(FLAGS.split_whitespace())
            .arg(format!("--user-data-dir={}", home.path().display()))
            .args(lacks_sandbox.then_some("--no-sandbox"))
            .envs([("HOME", home.path()), ("TMPDIR", home.path())])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (sender, messages) = mpsc::channel();
        let said = BufReader::new(process.stdout.take().unwrap()).split(0).map_while(Result::ok);
        let mut said = said.map_while(|bytes| serde_json::from_slice(&bytes).ok());
        thread::spawn(move || said.try_for_each(|message| sender.send(message)));

        let (events, session, last_id, answer, document) = Default::default();
        let mut browser =
            Self { process, messages, events, session, last_id, answer, document, _home: home };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Network", "Log", "DOM", "CSS"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1280, 800);
        browser.load("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        browser
    }

    pub(crate) fn reload(&mut self) {
        self.load("Page.reload", json!({}));
    }

    fn load(&mut self, method: &str, params: Value) {
        self.events.clear();
        self.call(method, params);
        while !self.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            self.events.push(self.messages.recv_timeout(PATIENCE).unwrap());
        }
        self.document = self.call("DOM.getDocument", json!({}))["root"]["nodeId"].take();
    }

    /// Back if `steps` is negative, and otherwise forward.
    pub(crate) fn go(&mut self, steps: i64) {
        let entry = self.history_entry(steps);
        self.call("Page.navigateToHistoryEntry", json!({"entryId": entry["id"]}));
    }

    /// What follows `#` in the address bar.
    pub(crate) fn fragment(&mut self) -> String {
        let entry = self.history_entry(0);
        entry["url"].as_str().unwrap().split_once('#').unwrap_or_default().1.into()
    }

    fn history_entry(&mut self, steps: i64) -> Value {
        let mut history = self.call("Page.getNavigationHistory", json!({}));
        let at = history["currentIndex"].as_i64().unwrap() + steps;
        history["entries"][usize::try_from(at).unwrap()].take()
    }

    #[track_caller]
    pub(crate) fn wait_until(&mut self, holds: impl Fn(&mut Self) -> bool) {
        let start = Instant::now();
        while !holds(self) {
            assert!(start.elapsed() < PATIENCE, "it never came about:\n{}", self.text());
            thread::sleep(Duration::from_millis(20));
        }
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": params});
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        write!(self.process.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        loop {
            let mut message = self.messages.recv_timeout(PATIENCE).expect("Chromium answers");
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{request}: {message}");
                return message["result"].take();
            }
            if message["method"] == "Page.javascriptDialogOpening" {
                let answer = json!({"id": 0, "sessionId": self.session, "method": "Page.handleJavaScriptDialog",
                    "params": {"accept": true, "promptText": self.answer}});
                write!(self.process.stdin.as_ref().unwrap(), "{answer}\0").unwrap();
            }
            self.events.push(message);
        }
    }

    pub(crate) fn answer_prompts_with(&mut self, text: &str) {
        self.answer = text.into();
    }

    pub(crate) fn resize(&mut self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    pub(crate) fn count(&mut self, selector: &str) -> usize {
        self.all(selector).len()
    }

    /// The left, top, right and bottom of the first match, in the window.
    pub(crate) fn edges(&mut self, selector: &str) -> [f64; 4] {
        let node = self.first(selector);
        let corners = &self.call("DOM.getBoxModel", node)["model"]["border"];
        [0, 1, 4, 5].map(|index| corners[index].as_f64().unwrap())
    }

    pub(crate) fn style(&mut self, selector: &str, property: &str) -> String {
        let node = self.first(selector);
        let all = self.call("CSS.getComputedStyleForNode", node);
        let mut all = all["computedStyle"].as_array().unwrap().iter();
        all.find(|it| it["name"] == property).unwrap()["value"].as_str().unwrap().into()
    }

    /// What a screen reader would find on the page now.
    pub(crate) fn text(&mut self) -> String {
        let tree = self.call("Accessibility.getFullAXTree", json!({}));
        let nodes = tree["nodes"].as_array().unwrap().iter();
        let texts = nodes.filter(|node| node["role"]["value"] == "StaticText");
        texts.filter_map(|node| node["name"]["value"].as_str()).collect::<Vec<_>>().join("\n")
    }

    /// The window as a PNG, in base 64.
    pub(crate) fn screenshot(&mut self) -> Value {
        self.call("Page.captureScreenshot", json!({}))["data"].take()
    }

    pub(crate) fn remove(&mut self, selector: &str) {
        for node in self.all(selector) {
            self.call("DOM.removeNode", json!({"nodeId": node}));
        }
    }

    pub(crate) fn click(&mut self, selector: &str) {
        let node = self.first(selector);
        self.call("DOM.scrollIntoViewIfNeeded", node);
        let [left, top, right, bottom] = self.edges(selector);
        let (x, y) = (left.midpoint(right), top.midpoint(bottom));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub(crate) fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            "End" => (35, ""),
            "Home" => (36, ""),
            "ArrowLeft" => (37, ""),
            "ArrowUp" => (38, ""),
            "ArrowRight" => (39, ""),
            "ArrowDown" => (40, ""),
            _ => panic!("{key} is not on this keyboard"),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    pub(crate) fn focus(&mut self, selector: &str) {
        let node = self.first(selector);
        self.call("DOM.focus", node);
    }

    /// Picks an option of a `select` with the keyboard.
    pub(crate) fn choose(&mut self, select: &str, value: &str) {
        self.focus(select);
        self.press("Home");
        for _ in 0..self.count(&format!("{select} option")) {
            if self.count(&format!("{select} [value='{value}']:checked")) == 1 {
                return;
            }
            self.press("ArrowDown");
        }
        panic!("{select} has no option {value}");
    }

    /// Whether a click on each edge of the first match would reach it.
    pub(crate) fn is_uncovered(&mut self, selector: &str) -> bool {
        let (node, [left, top, right, bottom]) = (self.first(selector), self.edges(selector));
        let (x, y) = (left.midpoint(right), top.midpoint(bottom));
        let view = self.call("Page.getLayoutMetrics", json!({}))["cssLayoutViewport"].take();
        let [page_x, page_y, width, height] =
            ["pageX", "pageY", "clientWidth", "clientHeight"].map(|it| view[it].as_f64().unwrap());
        let points = [(left + 2.0, y), (right - 2.0, y), (x, top + 2.0), (x, bottom - 2.0)];
        points.into_iter().all(|(x, y)| {
            let place = json!({"x": (x + page_x) as i64, "y": (y + page_y) as i64});
            (0.0..width).contains(&x)
                && (0.0..height).contains(&y)
                && self.call("DOM.getNodeForLocation", place)["nodeId"] == node["nodeId"]
        })
    }

    fn all(&mut self, selector: &str) -> Vec<Value> {
        let query = json!({"nodeId": self.document, "selector": selector});
        self.call("DOM.querySelectorAll", query)["nodeIds"].as_array().unwrap().clone()
    }

    fn first(&mut self, selector: &str) -> Value {
        let nodes = self.all(selector);
        json!({"nodeId": nodes.first().unwrap_or_else(|| panic!("nothing matches {selector}"))})
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium ends when its pipe closes, and its own pipe closes when it has ended.
        drop(self.process.stdin.take());
        while self.messages.recv_timeout(PATIENCE).is_ok() {}
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
