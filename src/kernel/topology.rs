//! Which CPUs share a core, a cache, a die, a socket or a NUMA node, under perf's names.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use super::sysfs::{Sysfs, read_text};
use crate::analysis::rows::{CpuSet, Sharing};

/// The online CPUs, by what they share. None if sysfs knows no such cache.
pub fn cpu_sets(sysfs: &Sysfs, sharing: Sharing) -> Option<Vec<CpuSet>> {
    let mut sets: BTreeMap<Vec<(&str, u32)>, Vec<u32>> = BTreeMap::new();
    for cpu in sysfs.online_cpus() {
        sets.entry(address(sysfs, cpu, sharing)?).or_default().push(cpu);
    }
    let named = sets.into_iter().map(|(address, cpus)| {
        let parts: Vec<String> = address.iter().map(|(kind, id)| format!("{kind}{id}")).collect();
        CpuSet { name: parts.join("-"), cpus }
    });
    Some(named.collect())
}

/// The parts of a name such as `S0-D0-C3`.
fn address(sysfs: &Sysfs, cpu: u32, sharing: Sharing) -> Option<Vec<(&'static str, u32)>> {
    // A level that the machine lacks has no file, or -1 in it.
    let id = |file| sysfs.topology(cpu, file).unwrap_or(0);
    let (socket, die) = (("S", id("physical_package_id")), ("D", id("die_id")));
    Some(match sharing {
        Sharing::Socket => vec![socket],
        Sharing::Die => vec![socket, die],
        Sharing::Cluster => vec![socket, die, ("CLS", id("cluster_id"))],
        Sharing::Core => vec![socket, die, ("C", sysfs.topology(cpu, "core_id").unwrap_or(cpu))],
        Sharing::Cache { level } => {
            let (level, id) = cache(sysfs, cpu, level)?;
            vec![socket, die, ("L", level), ("ID", id)]
        }
        Sharing::Node => {
            let node = numbered(sysfs, cpu, "", "node").next();
            vec![("N", node.map_or(0, |(number, _)| number))]
        }
    })
}

/// The level of the CPU's last cache, or the `wanted` one, and the first CPU that shares it.
fn cache(sysfs: &Sysfs, cpu: u32, wanted: Option<u32>) -> Option<(u32, u32)> {
    let caches = numbered(sysfs, cpu, "cache", "index").filter_map(|(_, directory)| {
        let level: u32 = read_text(directory.join("level"))?.parse().ok()?;
        let sharers = read_text(directory.join("shared_cpu_list"))?;
        Some((level, sharers.split([',', '-']).next()?.parse().ok()?))
    });
    caches.filter(|(level, _)| wanted.is_none_or(|wanted| wanted == *level)).max()
}

/// The entries such as `node0` in a directory of the CPU, with their numbers.
fn numbered(
    sysfs: &Sysfs,
    cpu: u32,
    directory: &str,
    prefix: &'static str,
) -> impl Iterator<Item = (u32, PathBuf)> {
    let directory = sysfs.root().join(format!("sys/devices/system/cpu/cpu{cpu}/{directory}"));
    fs::read_dir(directory).into_iter().flatten().flatten().filter_map(move |entry| {
        let number = entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?;
        Some((number, entry.path()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_sockets_of_two_cores_have_perfs_names() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: String, text: String| {
            let path = root.path().join("sys/devices/system/cpu").join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text + "\n").unwrap();
        };
        write("online".into(), "0-3".into());
        for cpu in 0..4 {
            let (socket, first) = (cpu / 2, cpu / 2 * 2);
            for (file, text) in [
                ("topology/physical_package_id", socket.to_string()),
                ("topology/die_id", "-1".into()),
                ("topology/core_id", (cpu % 2 * 8 + 2).to_string()),
                ("cache/index2/level", "2".into()),
                ("cache/index2/shared_cpu_list", cpu.to_string()),
                ("cache/index3/level", "3".into()),
                ("cache/index3/shared_cpu_list", format!("{first}-{}", first + 1)),
                (&format!("node{socket}/cpulist"), String::new()),
            ] {
                write(format!("cpu{cpu}/{file}"), text);
            }
        }
        let sysfs = Sysfs::at(root.path());
        let names = |sharing| {
            let sets = cpu_sets(&sysfs, sharing).unwrap_or_default();
            let words = sets.iter().map(|set| format!("{}{:?}", set.name, set.cpus));
            words.collect::<Vec<_>>().join(" ")
        };
        assert_eq!(names(Sharing::Core), "S0-D0-C2[0] S0-D0-C10[1] S1-D0-C2[2] S1-D0-C10[3]");
        assert_eq!(names(Sharing::Die), "S0-D0[0, 1] S1-D0[2, 3]");
        assert_eq!(names(Sharing::Node), "N0[0, 1] N1[2, 3]");
        assert_eq!(names(Sharing::Cache { level: None }), "S0-D0-L3-ID0[0, 1] S1-D0-L3-ID2[2, 3]");
        assert!(names(Sharing::Cache { level: Some(2) }).ends_with("S1-D0-L2-ID3[3]"));
        assert_eq!(names(Sharing::Cache { level: Some(4) }), "");
    }
}
