//! Failures of the scheduler's commands, played by stand-ins, and Torque's replayed captures.
//! A real Slurm is in tests/live-cluster.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::site::{Ran, Site, causes, project};

const FIELDS: &str = r#"[ "$1" = -e ] && { echo JobID Submit Start End State NodeList User; exit; }"#;
const HEADER: &str = "echo 'JobID|Submit|Start|End|State|NodeList|User'";

fn stand_in(site: &Site, program: &str, script: &str) {
    let name = format!("bin/{program}");
    site.write(&name, format!("#!/bin/sh\nPATH=/usr/bin:/bin\necho \"{program} $*\" >> \"$HOME/asked\"\n{script}\n"));
    fs::set_permissions(site.path(&name), fs::Permissions::from_mode(0o755)).unwrap();
}

fn slurm(sacct: &str) -> Site {
    let site = Site::new();
    stand_in(&site, "sacct", &format!("{FIELDS}\n{sacct}"));
    stand_in(
        &site,
        "scontrol",
        r#"[ "$2" = config ] && printf 'ClusterName = north\nPrivateData = none\nSlurmctldLogFile = %s/log/ctld.log\n' "$HOME"; true"#,
    );
    stand_in(&site, "sacctmgr", "true");
    site
}

fn with_one_failure() -> String {
    format!("{HEADER}; echo '7|1772352000|1772352060|1772355600|NODE_FAIL|n1|u1'")
}

#[test]
fn each_way_that_sacct_fails_has_its_own_message() {
    let missing = slurm("");
    fs::remove_file(missing.path("bin/sacct")).unwrap();
    missing.run("explain 7").exits(1).says("sacct is not installed");
    slurm("echo 'Slurm accounting storage is disabled' >&2; exit 1").run("explain 7").exits(1).says("not configured");
    slurm("exec sleep 60").run("explain 7 --timeout 1").exits(1).says("sacct did not answer within 1 s");
    slurm("echo 'sacct: error: Connection refused' >&2; exit 1")
        .run("explain 7")
        .exits(1)
        .says("sacct failed: error: Connection refused");
}

#[test]
fn live_explain_writes_nothing_and_falls_back_to_what_is_stored() {
    let site = slurm(&with_one_failure());
    site.run("explain 7").exits(0).says("n1 failed");
    assert!(!site.path("db").exists());
    site.run("collect --since 1d").exits(0);
    stand_in(&site, "sacct", "exit 1");
    site.run("explain 7").exits(0).says("answering from the database").says("n1 failed");
}

#[test]
fn imported_files_are_not_mixed_with_live_data_unasked() {
    let site = slurm(&with_one_failure());
    site.import("JobID|State\n7|COMPLETED\n").exits(0);
    assert_eq!(
        [site.job("7")["state"].take(), site.json("explain 7 --live")["state"].take()],
        ["COMPLETED", "NODE_FAIL"]
    );
    site.run("explain 8").exits(1).says("add --live");
}

#[test]
fn what_the_site_hides_is_called_not_visible() {
    let site = slurm(&with_one_failure());
    stand_in(&site, "sacctmgr", "echo 'sacctmgr: error: Access/permission denied' >&2; exit 1");
    site.run("explain 7").exits(0).says("Not visible (sacctmgr-events)");
    site.run("collect --since 1d").exits(0);
}

#[test]
fn a_failed_window_is_asked_for_again_and_the_digest_tells_each_incident_once() {
    let site = slurm(&format!("{HEADER}; [ $(grep -c -- -S \"$HOME/asked\") -lt 4 ]"));
    site.run("collect --since 10d").exits(1).says("the next run takes up the rest");
    site.run("status --max-age 1h").exits(1);
    let failed_window = site.read("asked").lines().rfind(|line| line.contains("-S")).unwrap().to_owned();
    stand_in(&site, "sacct", &format!("{FIELDS}\n{}", with_one_failure()));
    site.write("asked", "").run("collect").exits(0).says("1 new incident on north").says("n1").says("u1");
    assert!(site.read("asked").contains(&failed_window));
    assert_eq!(site.run("collect").exits(0).out, "");
    site.run("status --max-age 1h").exits(0);
}

#[test]
fn a_window_that_is_too_wide_is_halved() {
    let site = slurm(&format!(
        "{HEADER}; [ $(grep -c -- -S \"$HOME/asked\") -gt 1 ] || {{ echo 'Too wide of a date range in query' >&2; exit 1; }}"
    ));
    site.run("collect --since 1d").exits(0);
    assert_eq!(site.read("asked").matches("-S").count(), 3);
}

#[test]
fn the_users_own_variables_do_not_reach_the_commands() {
    let site = slurm(&format!("env > \"$HOME/environment\"; {HEADER}"));
    Ran::of(
        site.command("collect --since 1h")
            .env("SACCT_FORMAT", "jobname")
            .env("SLURM_TIME_FORMAT", "relative")
            .env("TZ", "Asia/Tokyo"),
    )
    .exits(0);
    let seen = site.read("environment");
    assert!(!seen.contains("SACCT_FORMAT") && seen.contains("SLURM_TIME_FORMAT=%s") && seen.contains("TZ=UTC"));
    assert_eq!(site.column("status", "zone"), ["Asia/Tokyo"]);
}

#[test]
fn a_dry_run_only_prints_and_saved_output_imports_elsewhere() {
    let site = slurm(&with_one_failure());
    site.run("collect --dry-run --since 2d").exits(0).says("sacct -D -X -P");
    assert!(!site.path("db").exists() && !site.read("asked").contains("-S"));
    site.run("collect --since 1d --save saved").exits(0);
    site.run("--db other import saved").exits(0);
    assert_eq!(site.json("--db other incidents"), site.json("incidents"));
}

#[test]
fn the_log_is_followed_across_rotation_without_reading_it_again() {
    let site = slurm(HEADER);
    let line = |job| format!("[2026-03-01T09:00:0{job}.000] Requeuing JobId={job}\n");
    site.write("log/ctld.log", line(1) + "[2026-03-01T09:00:02.000] Requeuing Job").run("collect --since 1h").exits(0);
    site.write("log/ctld.log.1.zst", zstd::encode_all((line(1) + &line(2)).as_bytes(), 1).unwrap())
        .write("log/ctld.log", line(3))
        .run("collect")
        .exits(0);
    site.run("collect").exits(0);
    assert_eq!(site.column("jobs", "job"), ["1", "2", "3"]);
    assert_eq!(site.json("explain 2 --offline")["restarts"][0]["evidence"][0]["line"], 2);
    assert!(
        site.json("status")[0]["evidence"]
            .as_array()
            .unwrap()
            .iter()
            .any(|own| own["topic"] == "scheduler_log" && own["records"] == 3)
    );
}

#[test]
fn two_collections_do_not_collide() {
    let site = slurm(HEADER);
    site.run("collect --since 1h").exits(0);
    let lock = fs::File::open(site.path("db.lock")).unwrap();
    lock.lock().unwrap();
    site.run("collect").exits(1).says("another collection");
}

#[test]
fn a_torque_site_replayed() {
    let (site, capture) = (Site::new(), project("tests/data/torque/rerun-qrerun"));
    stand_in(
        &site,
        "qstat",
        &format!(
            "case $1 in -Q) cat '{capture}/qstat-Qf.txt';; -B) cat '{capture}/qstat-Bf.txt';; *) cat '{capture}/qstat-f.txt';; esac"
        ),
    );
    stand_in(&site, "pbsnodes", &format!("cat '{capture}/pbsnodes-a.txt'"));
    stand_in(&site, "tracejob", &format!("cat '{capture}/tracejob-49.txt'"));
    assert_eq!(causes(&site.job("49")), ["requeued.command"; 2]);
    Ran::of(site.command("collect --since 2000-01-01").env("PBS_HOME", &capture)).exits(0).says("new incidents");
    assert_eq!(site.json("explain 50 --offline")["restarts"][0]["cause"], json!("requeued.command"));
}

#[test]
fn the_cron_line_runs_from_an_empty_environment_whatever_the_paths() {
    let site = slurm(&with_one_failure().replace("$HOME", "."));
    let printed = site.run(r#"--db "it's 100% $odd/db" schedule cron"#).exits(0).out;
    let command = printed.lines().last().unwrap().splitn(6, ' ').last().unwrap();
    assert!(!command.replace("\\%", "").contains('%'));
    Ran::of(site.prepare("/bin/sh").env_clear().env("HOME", site.path("")).args(["-c", &command.replace("\\%", "%")]))
        .exits(0)
        .says("1 new incident");
    assert!(site.path("it's 100% $odd/db").exists());
}

#[test]
fn with_slurmdbd_down_the_controller_still_answers() {
    let site = slurm("");
    stand_in(&site, "sacct", "echo 'sacct: error: Problem talking to the database' >&2; exit 1");
    stand_in(
        &site,
        "scontrol",
        r#"[ "$3" = job ] && echo 'JobId=7 JobName=a UserId=u(1) JobState=PENDING Reason=JobHeldUser'; true"#,
    );
    site.run("explain 7").exits(0).says("user hold").says("Earlier runs are not visible");
}

#[test]
fn status_tells_of_a_failed_collection() {
    let site = slurm("exit 1");
    site.run("collect --since 1h").exits(1);
    site.run("status").says("The latest collection").says("failed");
}
