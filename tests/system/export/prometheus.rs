//! Debian's Prometheus, on loopback and with a folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::exporter::{body, get};
use crate::support::*;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let setup = Command::new(format!("{ROOT}/tests/lab/setup")).arg("prometheus").output().unwrap();
    assert!(setup.status.success(), "{setup:?}");
    String::from_utf8(setup.stdout).unwrap().trim().into()
});

pub fn promtool(words: &str) -> Command {
    let mut command = Command::new(PROGRAMS.join("promtool"));
    command.args(words.split(' '));
    command
}

/// It must parse, and follow Prometheus's conventions for names and units.
#[track_caller]
pub fn assert_well_formed(page: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, page).unwrap();
    let checked = promtool("check metrics").stdin(file.reopen().unwrap()).output().unwrap();
    assert!(checked.status.success() && !page.is_empty(), "{checked:?}");
}

/// The title and the query of each panel, with Grafana's variables filled in.
pub fn dashboard(window: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(format!("{ROOT}/assets/prometheus/dashboard.json")).unwrap();
    let text = text.replace("$__rate_interval", window).replace("$instance", ".*");
    let mut queries = Vec::new();
    for panel in serde_json::from_str::<Value>(&text).unwrap()["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().into_iter().flatten() {
            let [title, query] = [&panel["title"], &target["expr"]].map(|it| it.as_str().unwrap());
            queries.push((title.into(), query.into()));
        }
    }
    queries
}

pub struct Prometheus {
    address: String,
    _process: Running,
    _folder: TempDir,
}

impl Prometheus {
    pub fn scraping(target: &str) -> Self {
        let job = json!({
            "job_name": "pmcwatch",
            "scrape_interval": "1s",
            "static_configs": [{"targets": [target]}],
        });
        Self::start(TempDir::new().unwrap(), json!({"scrape_configs": [job]}))
    }

    /// Holds pages that were taken elsewhere, each at its time in seconds. It scrapes nothing.
    pub fn holding(pages: &[(f64, &str)]) -> Self {
        let (folder, mut samples) = (TempDir::new().unwrap(), String::new());
        for (time, page) in pages {
            for line in page.lines().filter(|line| !line.starts_with('#')) {
                samples += &format!("{line} {time:.3}\n");
            }
        }
        fs::write(folder.path().join("samples"), samples + "# EOF\n").unwrap();
        let mut import = promtool("tsdb create-blocks-from openmetrics samples data");
        import.current_dir(&folder).run().success();
        Self::start(folder, json!({}))
    }

    fn start(folder: TempDir, config: Value) -> Self {
        fs::write(folder.path().join("config"), config.to_string()).unwrap();
        let script = "exec \"$0\" --config.file=config --storage.tsdb.path=data \
                      --web.listen-address=127.0.0.1:0 2>&1";
        let process = shell(script).arg(PROGRAMS.join("prometheus")).current_dir(&folder).start();
        let (mut address, mut is_ready) = (None, false);
        while address.is_none() || !is_ready {
            let line = process.line();
            is_ready |= line.contains("Server is ready");
            if let Some((_, rest)) = line.split_once("\"Listening on\" address=") {
                address = Some(rest.to_string());
            }
        }
        Self { address: address.unwrap(), _process: process, _folder: folder }
    }

    /// Each series' labels and value, now or at `time`. NaN is no data.
    #[track_caller]
    pub fn query(&self, query: &str, time: Option<f64>) -> Vec<(Value, f64)> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let time = time.map_or(String::new(), |time| format!("&time={time}"));
        let response = get(&self.address, &format!("/api/v1/query?query={encoded}{time}")).unwrap();
        let answer: Value = serde_json::from_str(body(&response)).unwrap();
        let series = answer["data"]["result"].as_array().unwrap().iter().map(|series| {
            (series["metric"].clone(), series["value"][1].as_str().unwrap().parse::<f64>().unwrap())
        });
        series.filter(|(_, value)| value.is_finite()).collect()
    }
}
