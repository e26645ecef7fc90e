//! The static report. Every page stands alone, with its style, script and charts inside it, and maud escapes all text.

mod incident;
mod job;
mod overview;
mod parts;

use std::collections::BTreeSet;

use maud::Markup;

use super::chart::{self, Chart};
use crate::analysis::Overview;
use crate::model::{Cluster, Explanation, IncidentStory};

/// Incidents that also get their chart as a PNG file.
const PICTURES: usize = 10;

/// The files of a report, by their paths inside its folder.
#[derive(Default)]
pub struct Site {
    pub files: Vec<(String, Vec<u8>)>,
    /// The pages that will exist, so that no link leads nowhere.
    pages: BTreeSet<String>,
    pictures_left: usize,
}

/// A name that is safe in a path and a link, and differs for different jobs.
fn file_name(kind: &str, cluster: &Cluster, id: &str) -> String {
    let name = format!("{kind}-{}-{id}", cluster.name);
    let safe = |c: char| {
        if c.is_ascii_alphanumeric() || "._-".contains(c) { c.to_string() } else { format!("~{:x}", c as u32) }
    };
    name.chars().take(120).map(safe).collect::<String>() + ".html"
}

impl Site {
    fn plan(&mut self, stories: &[IncidentStory], jobs: &[Explanation]) {
        self.pages.extend(stories.iter().map(|story| file_name("incident", &story.cluster, &story.incident.id)));
        self.pages.extend(jobs.iter().map(|told| file_name("job", &told.cluster, &told.job.label)));
    }

    fn link(&self, kind: &str, cluster: &Cluster, id: &str) -> Markup {
        let page = file_name(kind, cluster, id);
        maud::html! { @if self.pages.contains(&page) { a href=(page) { (id) } } @else { (id) } }
    }

    /// The chart as inline SVG and, when it is given a name, as a PNG file beside the page.
    fn figure(&mut self, chart: Option<Chart>, picture: Option<String>) -> Result<Markup, chart::Error> {
        let Some(chart) = chart else { return Ok(Markup::default()) };
        if let Some(name) = &picture {
            self.files.push((name.clone(), chart.png()?));
        }
        Ok(parts::figure(&chart.title, &chart.svg()?, picture.as_deref()))
    }

    fn add_pages(&mut self, stories: &[IncidentStory], jobs: &[Explanation]) -> Result<(), chart::Error> {
        for story in stories {
            let page = self.incident_page(story, true)?;
            self.files.push((file_name("incident", &story.cluster, &story.incident.id), page.into_bytes()));
        }
        for told in jobs {
            let page = self.job_page(told, true)?;
            self.files.push((file_name("job", &told.cluster, &told.job.label), page.into_bytes()));
        }
        Ok(())
    }

    pub fn of_clusters(overviews: &[Overview], for_user: Option<&str>) -> Result<Site, chart::Error> {
        let mut site = Site::default();
        overviews.iter().for_each(|overview| site.plan(&overview.stories, &overview.jobs));
        let index = site.overview_page(overviews, for_user)?;
        for overview in overviews {
            site.pictures_left = PICTURES;
            site.add_pages(&overview.stories, &overview.jobs)?;
        }
        site.files.push(("index.html".into(), index.into_bytes()));
        Ok(site)
    }

    pub fn of_incident(story: &IncidentStory, jobs: &[Explanation]) -> Result<Site, chart::Error> {
        let mut site = Site { pictures_left: 1, ..Site::default() };
        site.plan(&[], jobs);
        let index = site.incident_page(story, false)?;
        site.add_pages(&[], jobs)?;
        site.files.push(("index.html".into(), index.into_bytes()));
        Ok(site)
    }
}

/// One job's page, with no links to others.
pub fn job_page(told: &Explanation) -> Result<String, chart::Error> {
    Site::default().job_page(told, false)
}
