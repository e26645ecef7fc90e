//! What must hold for any order, split or repetition of the evidence. Seeded.

use std::collections::HashMap;

use serde_json::Value;

use crate::simulation::formats::{Format, HEADER};
use crate::site::{Site, dump, project, simulated};

#[test]
fn any_order_and_repetition_of_the_files_gives_the_same_answers() {
    for (folder, zone, job) in [
        ("sample-data/slurm", "Europe/Berlin", "9746084"),
        ("tests/data/slurm-22.05", "Asia/Hong_Kong", "9122"),
        ("tests/data/torque/rerun-qrerun", "UTC", "49"),
    ] {
        let whole = Site::of(&[folder], zone);
        let files = walkdir::WalkDir::new(project(folder))
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        let mut files: Vec<_> = files.map(|entry| entry.path().display().to_string()).collect();
        files.push(files[1].clone());
        for seed in 0..3 {
            fastrand::Rng::with_seed(seed).shuffle(&mut files);
            let site = Site::new();
            files.iter().for_each(|file| drop(site.run(&format!("import --tz {zone} '{file}'"))));
            assert_eq!((site.answers(), site.job(job)), (whole.answers(), whole.job(job)), "{files:?}");
        }
    }
}

#[test]
fn any_split_of_the_rows_gives_the_same_answers() {
    for (seed, with_earlier_rows) in [(1, true), (2, false), (3, false)] {
        let text = String::from_utf8(dump(
            Format::Parsable,
            simulated(seed, 6000).into_iter().filter(|own| with_earlier_rows || own.is_last),
        ))
        .unwrap();
        let mut rows: Vec<_> = text.lines().skip(1).collect();
        let mut rng = fastrand::Rng::with_seed(seed);
        if seed < 3 {
            rng.shuffle(&mut rows);
        }
        let mut parts: Vec<_> = rows.chunks(rng.usize(700..1500)).collect();
        rng.shuffle(&mut parts);
        let site = Site::new();
        parts.iter().for_each(|part| drop(site.import(&format!("{HEADER}\n{}\n", part.join("\n"))).exits(0)));
        assert_eq!(site.answers(), Site::with(&text).answers(), "seed {seed}");
    }
}

#[test]
fn more_evidence_never_lowers_a_count_that_was_right() {
    let counts = |site: &Site| -> HashMap<String, Value> {
        site.column("jobs --restarted", "job")
            .iter()
            .map(Value::to_string)
            .zip(site.column("jobs --restarted", "restart_count"))
            .collect()
    };
    let truth = counts(&Site::of(&["tests/data/slurm-22.05"], "Asia/Hong_Kong"));
    let mut files =
        ["sacct-nodup.txt", "sacct-table-dup.txt", "slurmctld.log", "sacctmgr-events.txt", "sacct-epoch.txt"];
    for seed in 0..4 {
        fastrand::Rng::with_seed(seed).shuffle(&mut files);
        let (site, mut before) = (Site::new(), HashMap::new());
        for file in files {
            site.run(&format!("import --tz Asia/Hong_Kong '{}'", project(&format!("tests/data/slurm-22.05/{file}"))))
                .exits(0);
            let after = counts(&site);
            before
                .iter()
                .filter(|(job, count)| truth.get(*job) == Some(count))
                .for_each(|(job, count)| assert_eq!(after.get(job), Some(count), "{job} in {files:?}"));
            before = after;
        }
    }
}

/// A database in memory is worked through on one thread, and one on disk on several.
#[test]
fn several_threads_conclude_what_one_does() {
    let site = Site::new();
    site.write("dump", dump(Format::Parsable, simulated(3, 40_000))).run("import dump").exits(0);
    let restarted = site.json("jobs --restarted");
    let all = site.json("jobs");
    let in_full_list: Vec<_> =
        all.as_array().unwrap().iter().filter(|job| job["restart_count"] != 0).cloned().collect();
    assert!(in_full_list.len() > 600, "{}", in_full_list.len());
    assert_eq!(restarted.as_array().unwrap(), &in_full_list);
    let on_one_thread = site.json("explain --from dump");
    assert!(on_one_thread.as_array().unwrap().iter().all(|job| in_full_list.contains(job)));
}
