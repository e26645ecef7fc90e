//! Each form of input gives the same answers as the plain one.

use std::io::Write;

use serde_json::json;

use crate::simulation::formats::Format;
use crate::site::{Site, causes, dated, dump, project, simulated};

fn imported(bytes: impl AsRef<[u8]>) -> Site {
    let site = Site::new();
    site.write("input", bytes).run("import input").exits(0);
    site
}

/// Several chunks long in every format.
#[test]
fn every_slurm_format_finds_the_same_restarts() {
    let attempts = simulated(1, 9000);
    let restarts = |format| {
        let site = imported(dump(format, attempts.clone()));
        (
            site.column("jobs --restarted", "job"),
            site.column("jobs --restarted", "restart_count"),
            site.json("jobs").as_array().unwrap().len(),
        )
    };
    let plain = restarts(Format::Parsable);
    assert_eq!(plain.2, attempts.iter().filter(|own| own.is_last).count());
    assert!(plain.0.len() > 20);
    for format in [Format::AllFields, Format::FixedWidth, Format::Json, Format::SlurmctldLog] {
        assert_eq!(restarts(format), plain, "{format}");
    }
}

#[test]
fn rows_that_span_lines_survive_any_cut_between_chunks() {
    let rows: String = (1..=30_000)
        .map(|id| format!("{id}|first line {id}\nsecond | line\nthird|2026-03-01T08:00:00|COMPLETED\n"))
        .collect();
    let site = imported(format!("JobID|Comment|Submit|State\n{rows}JobID|State\n40000|FAILED\n"));
    assert_eq!(site.json("jobs").as_array().unwrap().len(), 30_001);
}

#[test]
fn compressed_and_re_encoded_copies_read_alike() {
    let plain = std::fs::read_to_string(project("sample-data/slurm/sacct.txt")).unwrap();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(plain.as_bytes()).unwrap();
    let utf16 = format!("\u{feff}Jobs of March\r\n\r\n{}", plain.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let expected = imported(&plain).answers();
    for bytes in [
        gzip.finish().unwrap(),
        zstd::encode_all(plain.as_bytes(), 1).unwrap(),
        liblzma::encode_all(plain.as_bytes(), 1).unwrap(),
        utf16,
    ] {
        assert_eq!(imported(bytes).answers(), expected);
    }
}

#[test]
fn a_cut_archive_keeps_what_came_before_the_cut() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&dump(Format::Parsable, simulated(1, 3000))).unwrap();
    let (site, bytes) = (Site::new(), gzip.finish().unwrap());
    site.write("cut.gz", &bytes[..bytes.len() / 2])
        .run("import cut.gz")
        .exits(3)
        .says("nothing after this point was read");
    assert!(site.json("jobs").as_array().unwrap().len() > 1000);
}

#[test]
fn every_log_time_format() {
    let prefixes = [
        "[2026-03-01T09:00:00.123] ",
        "[2026-03-01T10:00:00+01:00] ",
        "[Mar  1 09:00:00] ",
        "[Mar  1 09:00:00.1234   4711 srvcn 0x7f00] ",
        "Mar  1 09:00:00 head slurmctld[4711]: slurmctld: ",
        "2026-03-01T09:00:00+0000 head slurmctld[4711]: ",
        "Mar 01 09:00:05 head slurmctld[4711]: [2026-03-01T09:00:00.123] ",
    ];
    for prefix in prefixes {
        let site = Site::new();
        site.write("log-20260302", format!("{prefix}Requeuing JobId=7\n")).run("import log-20260302").exits(0);
        assert_eq!(site.job("7")["restarts"][0]["at"], "2026-03-01T09:00:00+00:00", "{prefix}");
    }
}

#[test]
fn a_spreadsheets_quotes_are_undone() {
    let site = Site::with(
        "\"Job ID\",\"JobName\",\"NodeList\",\"State\"\n\"1\",\"a, \"\"b\"\"\",\"n[1,3]\",\"RUNNING\"\n,,,\n",
    );
    assert_eq!(
        (&site.job("1")["name"], &site.job("1")["attempts"][0]["nodes"]),
        (&json!("a, \"b\""), &json!(["n1", "n3"]))
    );
}

#[test]
fn the_completion_log_calls_a_requeued_run_pending() {
    let line = |state, submit, end| {
        format!(
            "JobId=5 UserId=u1(7) GroupId=g(7) Name=a b JobState={state} Partition=p TimeLimit=5 StartTime=@{submit} EndTime=@{end} NodeList=n1 NodeCnt=1 ProcCnt=2 SubmitTime=@{submit}\n"
        )
    };
    let told = Site::with(&(line("PENDING", "08:00", "09:00") + &line("COMPLETED", "09:00", "10:00"))).job("5");
    assert_eq!((causes(&told), &told["lost_cpu_hours"]), (vec![json!("requeued")], &json!(2.0)));
}

#[test]
fn only_slurms_notices_are_kept_from_a_jobs_output() {
    let site = Site::new();
    let output = dated(
        "password=hunter2\nJobID|State\n99|FAILED\nslurmstepd: error: *** JOB 5 ON n1 CANCELLED AT @09:00 DUE TO PREEMPTION ***\n",
    );
    site.write("slurm-5.out", output).run("import slurm-5.out").exits(0);
    site.import("JobID|Submit|Start|End|State\n5|@09:00|@09:03|@10:00|COMPLETED\n").exits(0);
    assert_eq!(site.column("jobs", "job"), ["5"]);
    assert_eq!(causes(&site.job("slurm-5.out")), ["preempted"]);
}

#[test]
fn a_paste_may_have_non_breaking_spaces_and_extra_blank_lines() {
    let ticket = std::fs::read_to_string(project("sample-data/ticket.txt")).unwrap();
    assert_eq!(imported(ticket.replace(' ', "\u{a0}").replace('\n', "\n\n")).answers(), imported(&ticket).answers());
}

#[test]
fn stray_files_fail_only_when_named() {
    let site = Site::new();
    site.write("folder/notes.md", "Remember the milk.\n").write("folder/a.txt", "JobID|State\n1|FAILED\n");
    site.run("import folder").exits(0).says("Nothing to import in: folder/notes.md");
    site.run("import folder/notes.md").exits(3).says("no scheduler output");
    site.run("import nowhere").exits(1).says("nowhere");
}

#[test]
fn an_unknown_job_is_told_what_the_database_covers() {
    Site::sample().run("explain 5").exits(1).says("It covers larch from 2027-01-02").says("sacct -D -X -P -j 5");
}

#[test]
fn status_shows_the_hole_between_two_dumps() {
    let site = Site::with("JobID|Submit|End|State\n1|@08:00|@09:00|FAILED\n");
    site.import("JobID|Submit|State\n2|2026-03-09T08:00:00|RUNNING\n").exits(0);
    site.run("status").says("No accounting from 2026-03-01 09:00:00 to 2026-03-09 08:00:00");
    site.run("status --max-age 36h").exits(1);
}

#[test]
fn ids_that_a_spreadsheet_made_numbers_of_are_not_taken_for_steps() {
    assert_eq!(Site::with("JobID|JobIDRaw|State\n7|7.0|FAILED\n7.0|7.0|FAILED\n").json("jobs")[0]["job"], "7");
    let ran = Site::new().import("JobID|State\n9.75E+06|FAILED\n").exits(3);
    assert!(ran.err.contains("spreadsheet"), "{}", ran.err);
}

#[test]
fn a_job_and_its_first_step_stay_apart_when_both_are_saved_as_numbers() {
    let site = Site::with("JobID,User,State,Restarts\n7.0,u1,FAILED,2.0\n");
    assert_eq!((&site.job("7")["state"], &site.job("7")["restart_count"]), (&json!("FAILED"), &json!(2)));
    let site = Site::with("JobID,User,Submit,State\n7,u1,@08:00,TIMEOUT\n7.batch,,@08:01,FAILED\n7,,@08:02,FAILED\n");
    assert_eq!(site.column("jobs", "state"), ["TIMEOUT"]);
    Site::new().import("JobID;User;State\n9.746;u1;FAILED\n").exits(3).says("spreadsheet");
    Site::new().import("JobID,State\n7.0,FAILED\n").exits(3).says("in.txt:2: every id reads as a step");
}

#[test]
fn colours_and_padding_in_a_paste_change_nothing() {
    let files = ["ticket.txt", "slurm/slurmctld.log", "torque/maxnode/qstat-f.txt", "torque/maxnode/pbsnodes-a.txt"];
    for file in files {
        let plain = std::fs::read_to_string(project(&format!("sample-data/{file}"))).unwrap();
        let dressed: String = plain.lines().map(|line| format!("\x1b[01;31m\x1b[K{line}\x1b[m  \n")).collect();
        assert_eq!(imported(dressed).answers(), imported(plain).answers(), "{file}");
    }
}

#[test]
fn json_is_read_with_its_numbers_quoted_and_inside_a_paste() {
    let site = Site::with(
        "Here it is:\n{\n\"jobs\": [\n{\"job_id\": \"7\", \"job_state\": \"RUNNING\", \"restart_cnt\": \"2\"}\n]}\n",
    );
    assert_eq!(site.job("7")["restart_count"], 2);
}

#[test]
fn letter_case_and_ruled_lines_change_nothing() {
    let site = Site::with("Cluster|JobID|State\nnorth|1|FAILED\n---|---|---\nNORTH|2|FAILED\n");
    assert_eq!(site.column("jobs", "cluster"), ["NORTH", "NORTH"]);
    let job = "JobId=5 JobName=a UserId=u(1) QOS=q JobState=PENDING Reason=QOSGrpCpuLimit\n\n";
    Site::with(&format!("{job}NAME|GRP TRES\nq|cpu=4\n")).run("explain 5").says("(cpu=4)");
}

#[test]
fn a_paste_survives_being_quoted_and_wrapped_by_a_mail_program() {
    let ticket = std::fs::read_to_string(project("sample-data/ticket.txt")).unwrap();
    for width in [64, 72, 78, 100] {
        let options = textwrap::Options::new(width).initial_indent("> > ").subsequent_indent("> > ").break_words(false);
        let mailed = textwrap::fill(&ticket, options.word_splitter(textwrap::WordSplitter::NoHyphenation));
        assert_eq!(imported(mailed).answers(), imported(&ticket).answers(), "{width}");
    }
}

#[test]
fn the_job_id_may_follow_the_files() {
    let ticket = project("sample-data/ticket.txt");
    Site::new()
        .run(&format!("explain --from '{ticket}' 880412"))
        .exits(0)
        .says("34 times")
        .says("add the file to --from");
}
