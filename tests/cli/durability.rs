//! The database under kills, full disks, other processes and foreign files.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use rusqlite::Connection;

use crate::simulation::formats::Format;
use crate::site::{JOBTRACE, Ran, Site, dump, project, simulated};

const EARLIER: &str =
    "JobID|Submit|Start|End|State\n71|@08:00|@08:01|@09:00|NODE_FAIL\n71|@09:00|@09:03|@11:00|COMPLETED\n";

fn is_sound(site: &Site) -> bool {
    Connection::open(site.path("db"))
        .unwrap()
        .query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0))
        .unwrap()
        == "ok"
}

/// A limit on file size stops the import in the middle of a write: with a kill, or with an error if the signal is ignored.
#[test]
fn an_import_that_is_killed_or_runs_out_of_disk_loses_nothing() {
    let bytes = dump(Format::Parsable, simulated(1, 20_000));
    let unbroken = Site::with(EARLIER);
    unbroken.write("dump", &bytes).run("import dump").exits(0);
    let blocks = unbroken.path("db").metadata().unwrap().len() / 512;
    for (limit, trap) in [
        (20, ""),
        (blocks / 3, ""),
        (blocks * 2 / 3, "trap '' XFSZ;"),
        (blocks - 40, ""),
        (blocks - 17, "trap '' XFSZ;"),
    ] {
        let site = Site::with(EARLIER);
        site.write("dump", &bytes);
        let stopped = Ran::of(site.prepare("/bin/sh").args([
            "-c",
            &format!("{trap} ulimit -c 0; ulimit -f {limit}; exec \"$0\" import dump"),
            JOBTRACE,
        ]));
        if trap.is_empty() {
            assert_eq!(stopped.code, None)
        } else {
            drop(stopped.exits(1).says("disk is full"))
        }
        assert_eq!(site.job("71")["restart_count"], 1);
        assert!(is_sound(&site));
        site.run("import dump").exits(0);
        assert_eq!(site.answers(), unbroken.answers(), "stopped at {limit} blocks");
    }
}

#[test]
fn during_an_import_readers_get_answers_a_second_writer_waits_and_ctrl_c_stops_it() {
    let site = Site::with(EARLIER);
    let mut first = site.command("import -").stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so it is reading by the time that this returns.
    first.stdin.as_mut().unwrap().write_all(&dump(Format::Parsable, simulated(1, 2000))).unwrap();
    assert_eq!(site.job("71")["restart_count"], 1);
    let mut second = site
        .write("more", "JobID|State\n5|FAILED\n")
        .command("import more")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(
        BufReader::new(second.stderr.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap()
            .contains("waiting for another jobtrace")
    );
    rustix::process::kill_process(rustix::process::Pid::from_child(&first), rustix::process::Signal::INT).unwrap();
    assert_eq!(first.wait().unwrap().signal(), Some(2));
    assert!(second.wait().unwrap().success());
    assert_eq!(site.column("jobs", "job"), ["5", "71"]);
}

#[test]
fn the_database_is_private_until_its_owner_shares_it() {
    let site = Site::with(EARLIER);
    let mode = |name| site.path(name).metadata().unwrap().mode() & 0o777;
    site.run("report").exits(0);
    assert_eq!([mode("db"), mode("reports/index.html")], [0o600; 2]);
    fs::set_permissions(site.path("db"), fs::Permissions::from_mode(0o644)).unwrap();
    site.import(EARLIER).exits(0);
    site.run("report").exits(0);
    assert_eq!([mode("db"), mode("reports/index.html")], [0o644; 2]);
}

#[test]
fn a_read_only_file_in_a_read_only_folder_opens() {
    let site = Site::with(EARLIER);
    // A link, since another user may not reach the build folder; a copy where the two lie on different disks.
    fs::hard_link(JOBTRACE, site.path("jobtrace"))
        .or_else(|_| fs::copy(JOBTRACE, site.path("jobtrace")).map(drop))
        .unwrap();
    [("db", 0o444), ("", 0o555)]
        .iter()
        .for_each(|(name, mode)| fs::set_permissions(site.path(name), fs::Permissions::from_mode(*mode)).unwrap());
    let mut reader = site.prepare(site.path("jobtrace").to_str().unwrap());
    if rustix::process::geteuid().is_root() {
        reader.uid(65534);
    }
    Ran::of(reader.args(["explain", "71"])).exits(0).says("restarted");
    fs::set_permissions(site.path(""), fs::Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn newer_damaged_and_foreign_files_are_refused_untouched() {
    type Spoiler = fn(&Site);
    let spoilers: [(Spoiler, &str); 4] = [
        (
            |site| Connection::open(site.path("db")).unwrap().execute_batch("PRAGMA user_version = 99").unwrap(),
            "format 99",
        ),
        (
            |site| Connection::open(site.path("db")).unwrap().execute_batch("PRAGMA application_id = 0").unwrap(),
            "not a jobtrace database",
        ),
        (|site| _ = site.write("db", "my thesis ".repeat(100)), "not a jobtrace database"),
        (|site| _ = site.write("db", &fs::read(site.path("db")).unwrap()[..20_000]), "damaged"),
    ];
    for (spoil, message) in spoilers {
        let site = Site::with(EARLIER);
        spoil(&site);
        let before = fs::read(site.path("db")).unwrap();
        site.run("jobs").exits(1).says(message);
        site.import(EARLIER).exits(1).says(message);
        assert!(fs::read(site.path("db")).unwrap() == before);
    }
}

/// The fixture is never made again: every later version must open it as it is.
#[test]
fn a_database_of_the_first_format_opens_whole() {
    let site = Site::new();
    site.write("db", zstd::decode_all(fs::File::open(project("tests/data/format-1.db.zst")).unwrap()).unwrap());
    site.write("nothing.txt", "JobID|State\n").run("import nothing.txt").exits(0);
    let fresh = Site::sample();
    fresh.run(&format!("import --tz Europe/Berlin '{}'", project("tests/data/torque/rerun-qrerun"))).exits(0);
    assert_eq!(
        (site.json("jobs"), site.job("9746084"), site.job("49")),
        (fresh.json("jobs"), fresh.job("9746084"), fresh.job("49"))
    );
}

#[test]
fn the_views_agree_with_the_commands() {
    let site = Site::sample();
    let count = |view: &str| {
        Connection::open(site.path("db"))
            .unwrap()
            .query_row(&format!("SELECT count(*) FROM {view}"), [], |row| row.get::<_, u32>(0))
            .unwrap() as usize
    };
    assert_eq!(
        [count("restarted_jobs"), count("incidents")],
        ["jobs --restarted", "incidents"].map(|list| site.column(list, "cluster").len())
    );
    assert!(["interruptions", "node_events", "sources"].iter().all(|view| count(view) > 5));
}

#[test]
fn prune_asks_first_and_never_cuts_a_chain() {
    let site = Site::with(
        "JobID|User|Submit|Start|End|State\n1|gone|@01:00|@01:00|@02:00|NODE_FAIL\n2|kept|@01:00|@01:00|@03:00|NODE_FAIL\n2|kept|@03:00|@03:03|@09:00|COMPLETED\n3|leaver|@08:00|@08:00|@08:30|NODE_FAIL\n",
    );
    site.run("prune --before 2026-03-01T05:00").exits(1).says("will remove 1 job").says("--yes");
    site.run("prune --before 2026-03-01T05:00 --yes").exits(0);
    site.run("prune --user leaver --yes").exits(0);
    assert_eq!(
        (site.column("jobs", "restart_count"), site.column("incidents", "requeued")),
        (vec![1.into()], vec![serde_json::json!(["2"])])
    );
    assert!(!String::from_utf8_lossy(&fs::read(site.path("db")).unwrap()).contains("leaver"));
    site.run("import in.txt").says("2 new");
}

#[test]
fn a_closed_pipe_is_no_error_and_colour_follows_the_terminal() {
    let site = Site::new();
    site.write("dump", dump(Format::Parsable, simulated(1, 5000))).run("import dump").exits(0);
    for question in ["jobs", "jobs --json", "incidents --json", "losses --csv"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Ran::of(site.command(question).stdout(writer)).exits(0).err, "");
    }
    let is_coloured = |variables: &[&str]| {
        Ran::of(site.command("status").envs(variables.iter().map(|name| (name, "1")))).out.contains('\x1b')
    };
    assert_eq!(
        [is_coloured(&[]), is_coloured(&["CLICOLOR_FORCE"]), is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"])],
        [false, true, false]
    );
}

#[test]
fn another_programs_files_are_not_even_tidied() {
    let site = Site::new();
    let other = Connection::open(site.path("open")).unwrap();
    other.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t (x)").unwrap();
    for ending in ["", "-wal"] {
        fs::copy(site.path(&format!("open{ending}")), site.path(&format!("db{ending}"))).unwrap();
    }
    site.run("status").exits(1).says("not a jobtrace database");
    assert!(site.path("db-wal").exists());
    site.write("db", "x").import(EARLIER).exits(1).says("not a jobtrace database");
}

#[test]
fn a_database_path_is_only_a_path_and_has_one_lock() {
    let site = Site::with(EARLIER);
    site.run("--db :memory: import in.txt").exits(0);
    assert_eq!(site.json("--db :memory: jobs"), site.json("jobs"));
    std::os::unix::fs::symlink("db", site.path("link")).unwrap();
    fs::set_permissions(site.path("db"), fs::Permissions::from_mode(0o664)).unwrap();
    site.run("--db link import in.txt").exits(0);
    assert!(!site.path("link.lock").exists());
    assert_eq!(site.path("db.lock").metadata().unwrap().mode() & 0o777, 0o660);
}

#[test]
fn prune_keeps_the_node_events_that_explain_a_job_that_stays() {
    let events = "NodeName|TimeStart|TimeEnd|State|Reason\nn1|@09:00|@09:30|DOWN*|Not responding\nn2|@07:00|@07:30|DOWN*|Not responding\n";
    let site = Site::with(&format!(
        "JobID|Submit|Start|End|State|NodeList\n7|@08:00|@08:01|@09:00|NODE_FAIL|n1\n7|@09:00|@09:03|Unknown|RUNNING|n3\n{events}"
    ));
    site.run("prune --before 2026-03-02 --yes").exits(0);
    assert_eq!(site.column("incidents", "nodes"), [serde_json::json!(["n1"])]);
    assert_eq!(site.job("7")["restarts"][0]["cause"], "node.unresponsive");
    site.run("prune --user nobody").exits(0).says("nothing to remove");
}
