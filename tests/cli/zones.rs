//! Time zones, daylight saving, and dates that lack something.

use crate::site::{Site, causes, field_of, project};

#[test]
fn attempts_in_the_repeated_hour_keep_their_true_order() {
    let rows = [
        "02:10:00|02:20:00|02:50:00|NODE_FAIL",
        "02:50:00|02:05:00|02:15:00|PREEMPTED",
        "02:15:00|02:30:00|04:00:00|COMPLETED",
    ];
    let time = regex::Regex::new(r"\d\d:\d\d:00").unwrap();
    for order in [[0, 1, 2], [2, 0, 1]] {
        let text: String =
            order.map(|index| format!("7|{}\n", time.replace_all(rows[index], "2025-10-26T$0"))).concat();
        let site = Site::new();
        site.write("in.txt", format!("JobID|Submit|Start|End|State\n{text}"))
            .run("import --tz Europe/Berlin in.txt")
            .exits(0);
        let told = site.job("7");
        assert_eq!(field_of(&told["restarts"], "at"), ["2025-10-26T02:50:00+02:00", "2025-10-26T02:15:00+01:00"]);
        assert_eq!(causes(&told), ["node", "preempted"]);
    }
}

#[test]
fn a_log_runs_on_through_the_repeated_hour() {
    let site = Site::new();
    site.write("log", "[2025-10-26T02:50:00.000] sched: Allocate JobId=7 NodeList=a #CPUs=1\n[2025-10-26T02:10:00.000] Requeuing JobId=7\n").run("import --tz Europe/Berlin log").exits(0);
    assert_eq!(field_of(&site.job("7")["restarts"], "at"), ["2025-10-26T02:10:00+01:00"]);
}

#[test]
fn a_time_in_the_skipped_hour_shows_a_wrong_zone() {
    Site::new()
        .write("in.txt", "JobID|Submit|State\n7|2026-03-29T02:30:00|RUNNING\n")
        .run("import --tz Europe/Berlin in.txt")
        .exits(3)
        .says("does not exist in Europe/Berlin")
        .says("--tz");
}

#[test]
fn a_wrong_zone_never_becomes_a_restart_and_can_be_corrected() {
    let right = Site::of(&["tests/data/slurm-22.05/sacct-epoch.txt"], "Asia/Hong_Kong");
    let files = ["sacct-epoch.txt", "sacct-dup.txt"].map(|name| project(&format!("tests/data/slurm-22.05/{name}")));
    for [first, second] in [[&files[0], &files[1]], [&files[1], &files[0]]] {
        let site = Site::new();
        site.run(&format!("import '{first}'")).exits(0);
        site.run(&format!("import '{second}'")).exits(0).says("import it again with --tz Asia/Shanghai");
        assert_eq!(site.json("jobs"), right.json("jobs"));
        assert_eq!(site.run(&format!("import --tz Asia/Hong_Kong '{}'", files[1])).exits(0).err, "");
        assert_eq!(site.answers(), right.answers());
    }
}

#[test]
fn day_and_month_are_never_guessed() {
    let site = Site::new();
    site.import("JobID,Submit,State\n1,01/02/2026 08:00:00,RUNNING\n").exits(3).says("--date-order");
    site.run("import --date-order dmy in.txt").exits(0);
    site.import("JobID,Submit,State\n2,01/02/2026 08:00:00,RUNNING\n3,01/13/2026 08:00:00,RUNNING\n").exits(0);
    assert_eq!(
        ["1", "2"].map(|id| site.job(id)["attempts"][0]["submit"].take()),
        ["2026-02-01T08:00:00+00:00", "2026-01-02T08:00:00+00:00"]
    );
}

#[test]
fn a_copy_that_lost_its_seconds_is_the_same_run() {
    let site = Site::with("JobID|Submit|Start|End|State\n1|@08:00:41|@08:01:07|@09:00:59|NODE_FAIL\n");
    site.import("JobID;Submit;Start;End;State\n1;01.03.2026 08:00;01.03.2026 08:01;01.03.2026 09:00;NODE_FAIL\n")
        .exits(0);
    assert_eq!(site.column("jobs", "restart_count"), [0]);
}

#[test]
fn a_log_without_years_takes_them_from_the_jobs_other_records() {
    let site = Site::with(
        "Mar  1 09:00:00 head slurmctld[9]: requeue job JobId=1 due to failure of node a\nMar  1 09:00:00 head slurmctld[9]: Requeuing JobId=1\n",
    );
    site.import(
        "JobID|Submit|Start|End|State\n1|2019-03-01T08:00:00|2019-03-01T08:01:00|2019-03-01T09:00:00|NODE_FAIL\n",
    )
    .exits(0);
    assert_eq!(field_of(&site.job("1")["restarts"], "at"), ["2019-03-01T09:00:00+00:00"]);
}
