//! Lines are not in a saved profile. Its viewer asks the server of `samply load`, and so do we.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::profile::{Library, Place};
use crate::process::Process;
use crate::text::excerpt;
use crate::{Failure, Workdir};

/// samply takes the first free port from here, and prints which.
const PORTS: &str = "23000+";

/// The file and the line at each place that has one.
pub(super) type Lines = HashMap<Place, (Vec<u8>, u32)>;

/// Dropping it ends it.
pub(super) struct Server {
    _process: Process,
    port: u16,
    /// Every request's path starts with it.
    token: String,
    time_limit: Duration,
}

pub(super) fn start(dir: &Workdir, samply: &Path, profile: &str) -> Result<Server, Failure> {
    let mut command = Command::new(samply);
    command.args(["load", "--no-open", "--address", "127.0.0.1", "--port", PORTS, profile]);
    let mut process = dir.start("samply load", &mut command)?;
    let link = process.first_line()?;
    let (port, token) = port_and_token(&link)
        .ok_or_else(|| format!("samply load printed `{}`, and not its address", excerpt(&link)))?;
    Ok(Server { _process: process, port, token: token.into(), time_limit: dir.time_limit() })
}

fn port_and_token(link: &str) -> Option<(u16, &str)> {
    let (_, rest) = link.split_once("symbolServer=http%3A%2F%2F127.0.0.1%3A")?;
    let (port, token) = rest.split_once("%2F")?;
    Some((port.parse().ok()?, token))
}

impl Server {
    pub(super) fn look_up(
        &self,
        libraries: &[Library],
        places: &BTreeSet<Place>,
    ) -> Result<Lines, String> {
        #[derive(Deserialize)]
        struct Answer {
            results: [Job; 1],
        }
        #[derive(Deserialize)]
        struct Job {
            stacks: [Vec<Source>; 1],
        }
        #[derive(Deserialize)]
        struct Source {
            file: Option<String>,
            line: Option<u32>,
        }

        let modules: Vec<_> =
            libraries.iter().map(|it| [&it.debug_name, &it.breakpad_id]).collect();
        let question = json!({ "jobs": [{ "memoryMap": modules, "stacks": [places] }] });
        let answer = (self.post("symbolicate/v5", &question.to_string()))
            .map_err(|error| format!("samply load did not answer: {error}"))?;
        let body = answer.split_once("\r\n\r\n").map_or("", |(_, body)| body);
        let Answer { results: [Job { stacks: [sources] }] } =
            serde_json::from_str(body).map_err(|_| {
                format!("samply load's answer is not understood: `{}`", excerpt(&answer))
            })?;
        let line = |(&place, Source { file, line })| {
            Some((place, (file?.into_bytes(), line.filter(|&line| line != 0)?)))
        };
        Ok(places.iter().zip(sources).filter_map(line).collect())
    }

    /// In HTTP/1.0 the answer is all that comes before the connection closes.
    fn post(&self, path: &str, body: &str) -> io::Result<String> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
        stream.set_read_timeout(Some(self.time_limit))?;
        stream.set_write_timeout(Some(self.time_limit))?;
        let (token, length) = (&self.token, body.len());
        let request =
            format!("POST /{token}/{path} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n{body}");
        stream.write_all(request.as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).map(|_| answer)
    }
}
