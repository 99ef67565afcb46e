//! A page in Prometheus's text format, which a scrape and node_exporter's textfiles both take.

use std::collections::BTreeMap;
use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

pub use prometheus_text::CONTENT_TYPE;

/// A metric, whatever its labels.
#[derive(Debug, Clone, Copy)]
pub struct Family {
    /// What stands between `pmcwatch_` and the name, such as `cgroup_`.
    prefix: &'static str,
    /// Without a counter's `_total`.
    name: &'static str,
    kind: MetricType,
    help: &'static str,
}

impl Family {
    pub const fn counter(name: &'static str, help: &'static str) -> Self {
        Self { prefix: "", name, kind: MetricType::Counter, help }
    }

    pub const fn gauge(name: &'static str, help: &'static str) -> Self {
        Self { prefix: "", name, kind: MetricType::Gauge, help }
    }

    pub const fn under(self, prefix: &'static str) -> Self {
        Self { prefix, ..self }
    }
}

pub type Label<'a> = (&'static str, &'a str);

#[derive(Debug)]
struct Series {
    labels: Vec<(&'static str, String)>,
    value: f64,
}

/// Series may be added in any order. A family without any is left out.
#[derive(Debug, Default)]
pub struct Page(BTreeMap<(&'static str, &'static str), (Family, Vec<Series>)>);

impl Page {
    pub fn add(&mut self, family: Family, labels: &[Label<'_>], value: f64) {
        let labels = labels.iter().map(|(name, text)| (*name, text.to_string())).collect();
        let (_, all) = self.0.entry((family.prefix, family.name)).or_insert((family, Vec::new()));
        all.push(Series { labels, value });
    }

    pub fn into_text(self) -> String {
        let (mut registry, mut text) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self));
        prometheus_text::encode(&mut text, &registry).expect("a String takes any text");
        text
    }
}

impl Collector for Page {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for (family, all) in self.0.values() {
            let name = format!("pmcwatch_{}{}", family.prefix, family.name);
            let mut encoder = encoder.encode_descriptor(&name, family.help, None, family.kind)?;
            for series in all {
                let encoder = encoder.encode_family(&series.labels)?;
                match family.kind {
                    MetricType::Counter => ConstCounter::new(series.value).encode(encoder)?,
                    _ => ConstGauge::new(series.value).encode(encoder)?,
                }
            }
        }
        Ok(())
    }
}
