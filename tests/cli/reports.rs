//! Reports, statistics and exports.

use std::fs;

use polars_io::SerReader;
use serde_json::{Value, json};

use crate::site::{Site, field_of, project};

/// Two runs end NODE_FAIL: 4 cores for 2 h, and 32 cores and 2 GPUs on two nodes for 1 h. One is preempted: 2 cores for 3 h.
const KNOWN: &str = "JobID|JobName|User|Account|NodeList|Submit|Start|End|State|AllocTRES
1|=cmd()|u1|p1|n1|@00:00|@00:00|@02:00|NODE_FAIL|cpu=4,node=1,billing=4
1|=cmd()|u1|p1|n2|@02:00|@03:00|@09:00|COMPLETED|cpu=4,node=1,billing=4
2|<img src=x>|u2|p1|n[3-4]|@00:00|@04:00|@05:00|NODE_FAIL|cpu=32,node=2,gres/gpu=2,billing=64
3|\x1b[2Jx|u2|p2|n5|@00:00|@00:00|@03:00|PREEMPTED|cpu=2,node=1,billing=2
3|\x1b[2Jx|u2|p2|n5|@03:00|@04:00|@15:00|COMPLETED|cpu=2,node=1,billing=2
NodeName|TimeStart|TimeEnd|State|Reason|User
n1|@02:00|@03:00|DOWN|u2 filled /scratch/u2/run7 for p2|ops(9)
n3|@05:00|@08:00|DOWN*|Not responding|slurm(5)
";

fn sum(values: &[Value]) -> f64 {
    values.iter().filter_map(Value::as_f64).sum()
}

fn pages(site: &Site) -> String {
    fs::read_dir(site.path("reports"))
        .unwrap()
        .flatten()
        .flat_map(|file| {
            [
                file.file_name().into_string().unwrap(),
                String::from_utf8(fs::read(file.path()).unwrap()).unwrap_or_default(),
            ]
        })
        .collect()
}

#[test]
fn the_statistics_match_values_worked_out_by_hand() {
    let losses = Site::with(KNOWN).json("losses --by user");
    let row = |index: usize| {
        ["key", "lost_cpu_hours", "site_fault_cpu_hours", "preempted_cpu_hours", "lost_gpu_hours", "lost_billing_hours"]
            .map(|field| losses["rows"][index][field].clone())
    };
    assert_eq!(json!([row(0), row(1)]), json!([["u2", 38.0, 32.0, 6.0, 2.0, 70.0], ["u1", 8.0, 8.0, 0.0, 0.0, 8.0]]));
    // 2 + 6 + 2 + 3 + 11 node-hours are one node-day; 8 + 24 + 32 + 6 + 22 CPU-hours ran and 46 were lost.
    let own = &losses["reliability"][0];
    assert_eq!(
        json!([
            own["node_days"],
            own["failures_per_1000_node_days"],
            own["share_not_lost"],
            own["mean_hours_to_repair"]
        ]),
        json!([1.0, 2000.0, 0.5, 2.0])
    );
    // The exact Poisson interval for a count of 2 is 0.2422 to 7.2247.
    assert!(
        (own["failure_rate_interval"][0].as_f64().unwrap() - 242.2).abs() < 0.5
            && (own["failure_rate_interval"][1].as_f64().unwrap() - 7224.7).abs() < 0.5
    );
    assert_eq!(
        (field_of(&own["by_size"], "mean_hours_to_failure"), field_of(&own["by_size"], "checkpoint_hours")),
        (vec![json!(22.0), json!(1.0)], vec![json!(null); 2])
    );
}

#[test]
fn the_checkpoint_interval_follows_young() {
    // Ten one-node runs of ten days each end in a failure: the root of 2 x 300 s x 10 days is 6.32 h.
    let rows: String = (0..10)
        .map(|job| {
            format!(
                "{}|n{job}|1770000000|{}|{}|NODE_FAIL\n",
                job + 1,
                1_770_000_000 + job * 60,
                1_770_864_000 + job * 60
            )
        })
        .collect();
    let own = Site::with(&format!("JobID|NodeList|Submit|Start|End|State\n{rows}")).json("losses")["reliability"][0]["by_size"][0].take();
    assert!((own["checkpoint_hours"].as_f64().unwrap() - 6.3246).abs() < 0.001);
}

#[test]
fn the_totals_agree_everywhere() {
    let site = Site::with(KNOWN);
    for by in ["user", "account", "partition", "node", "cause", "week"] {
        assert_eq!(sum(&field_of(&site.json(&format!("losses --by {by}"))["rows"], "lost_cpu_hours")), 46.0, "{by}");
    }
    assert_eq!(sum(&site.column("incidents", "lost_cpu_hours")), 46.0);
    site.run("report").exits(0);
    assert!(site.read("reports/index.html").contains("<b>46.0</b>CPU-hours lost"));
    site.run("export --format csv --out csv").exits(0);
    site.run("export --format parquet --out parquet").exits(0);
    for table in ["restarts", "incidents"] {
        let rows = csv::Reader::from_path(site.path(&format!("csv/{table}.csv")))
            .unwrap()
            .into_deserialize::<std::collections::HashMap<String, String>>();
        assert_eq!(rows.map(|row| row.unwrap()["lost_cpu_hours"].parse::<f64>().unwrap()).sum::<f64>(), 46.0);
        let file =
            fs::File::open(site.path(&format!("parquet/{table}/cluster=slurm/month=2026-03/part-00001.parquet")))
                .unwrap();
        let table = polars_io::parquet::read::ParquetReader::new(file).finish().unwrap();
        assert_eq!(table.column("lost_cpu_hours").unwrap().f64().unwrap().iter().flatten().sum::<f64>(), 46.0);
    }
}

#[test]
fn users_text_stays_text() {
    let site = Site::with(KNOWN);
    site.run("report").exits(0);
    assert!(pages(&site).contains("&lt;img src=x&gt;") && !pages(&site).contains("<img"));
    site.run("export --format csv --out csv").exits(0);
    assert!(site.read("csv/attempts.csv").contains(",'=cmd(),"));
    for question in ["explain 3", "jobs"] {
        let shown = crate::site::Ran::of(site.command(question).env("CLICOLOR_FORCE", "1")).out;
        assert!(shown.contains("\\u{1b}[2Jx") && !shown.contains("\x1b[2J"));
    }
}

#[test]
fn a_masked_report_names_nobody_even_over_an_earlier_one() {
    let site = Site::with(
        &KNOWN.replace("u1", "hazel").replace("u2", "rowan").replace("p2", "geodesy").replace("ops", "keeper"),
    );
    site.run("report").exits(0);
    assert!(pages(&site).contains("rowan filled"));
    site.run("report --user hazel").exits(0);
    assert!(
        pages(&site).contains("hazel")
            && ["rowan", "keeper", "img src", "job-slurm-2"].iter().all(|word| !pages(&site).contains(word))
    );
    site.run("report --redact").exits(0);
    for word in ["hazel", "rowan", "keeper", "geodesy", "cmd()", "img src", "/scratch"] {
        assert!(!pages(&site).contains(word), "{word}");
    }
}

#[test]
fn a_report_never_replaces_someone_elses_page() {
    let site = Site::with(KNOWN);
    site.write("reports/index.html", "mine").run("report").exits(1).says("is not jobtrace's");
    assert_eq!(site.read("reports/index.html"), "mine");
}

#[test]
fn one_job_as_a_page_and_a_picture() {
    let site = Site::with(KNOWN);
    site.run("explain 1 --html job.html --png job.png").exits(0);
    assert!(site.read("job.html").contains("<svg") && fs::read(site.path("job.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn the_example_report_is_current() {
    let site = Site::sample();
    site.run("report --incident 20270102-162153-node-cn001").exits(0);
    let pages = |folder: &std::path::Path| {
        let files = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().flatten();
        // The bytes of a PNG depend on the compressor; its chart is in the page too.
        files
            .map(|file| (file.file_name().to_owned(), fs::read_to_string(file.path()).unwrap_or_default()))
            .collect::<Vec<_>>()
    };
    assert!(pages(&site.path("reports")) == pages(project("reports/example").as_ref()), "run scripts/example-report");
}
