//! An exporter on a free port of loopback, and its pages.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

pub struct Exporter {
    pub process: Running,
    pub address: String,
}

impl Exporter {
    /// Counting has begun when it returns.
    #[track_caller]
    pub fn start(words: &str) -> Self {
        Self::of(shell(&format!("exec pmcwatch export --listen 0 {words} 2>&1")).start())
    }

    /// `process` has the exporter's remarks on stdout.
    #[track_caller]
    pub fn of(process: Running) -> Self {
        let line = process.line();
        let url =
            line.strip_prefix("pmcwatch: serving http://").unwrap_or_else(|| panic!("{line}"));
        let address = url.trim_end_matches("/metrics").to_string();
        assert!(address.starts_with("127.0.0.1:"), "{address}");
        Self { process, address }
    }

    #[track_caller]
    pub fn scrape(&self) -> String {
        body(&get(&self.address, "/metrics").unwrap()).into()
    }
}

pub fn connect(address: &str) -> std::io::Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    Ok(stream)
}

/// The whole response.
pub fn send(address: &str, request: &str) -> std::io::Result<String> {
    let (mut stream, mut response) = (connect(address)?, String::new());
    stream.write_all(request.as_bytes())?;
    stream.read_to_string(&mut response)?;
    Ok(response)
}

pub fn get(address: &str, path: &str) -> std::io::Result<String> {
    send(address, &format!("GET {path} HTTP/1.0\r\n\r\n"))
}

#[track_caller]
pub fn body(response: &str) -> &str {
    assert!(response.starts_with("HTTP/1.0 200"), "{response}");
    response.split_once("\r\n\r\n").unwrap().1
}

/// `series` is spelled as in the page, without `pmcwatch_`.
#[track_caller]
pub fn value(page: &str, series: &str) -> f64 {
    let start = format!("pmcwatch_{series} ");
    let found = page.lines().find_map(|line| line.strip_prefix(&start));
    found.unwrap_or_else(|| panic!("no {series} in:\n{page}")).parse().unwrap()
}
