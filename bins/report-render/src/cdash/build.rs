//! The site, name and stamp by which CDash knows that files are of one build.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use lib_common::text;
use quick_xml::events::Event;
use quick_xml::{Reader, XmlVersion};

use super::columns::{self, fitted};
use super::site;
use crate::cli::CdashArgs;
use crate::clock;
use crate::model::Report;
use crate::xml::Attribute;

/// The files of ctest's that are sent with ours.
pub const CTEST_FILES: [&str; 2] = ["Configure.xml", "Build.xml"];

pub const MAX_XML_BYTES: u64 = 1 << 30;
const DEFAULT_GROUP: &str = "Experimental";

pub struct Build {
    pub site: String,
    pub name: String,
    /// `YYYYMMDD-HHMM-Group`.
    pub stamp: String,
    /// What else ctest said of the machine.
    details: BTreeMap<String, String>,
}

impl Build {
    /// The directory for the files, and the build that they belong to.
    /// What the user did not name comes from ctest's files, else from the stream.
    pub fn find(dir: &Path, args: &CdashArgs, report: &Report) -> Result<(PathBuf, Self)> {
        let (folder, tagged_stamp) = current_tag(dir)?.map_or((dir.to_owned(), None), |(it, stamp)| (it, Some(stamp)));
        let mut details = match CTEST_FILES.iter().map(|name| folder.join(name)).find(|path| path.is_file()) {
            Some(path) => {
                let xml = text::read_string(&path, MAX_XML_BYTES)?;
                site_element(&xml).with_context(|| path.display().to_string())?.1
            }
            None => report.runs.first().map(|run| site::attributes(&run.run)).unwrap_or_default(),
        };
        let mut take = |key: &str| details.remove(key).filter(|value| !value.is_empty() && value != "(empty)");
        let (site, name, stamp) = (take("Name"), take("BuildName"), take("BuildStamp").or(tagged_stamp));
        details.retain(|key, _| key != "Generator" && key != "Append");
        for (key, value) in &mut details {
            *value = fitted(value, if key == "ChangeId" { columns::CHANGE_ID } else { columns::NAME }).into_owned();
        }

        let hosts =
            report.runs.iter().map(|it| &it.run.hostname).chain(report.machines.iter().map(|it| &it.node.hostname));
        let host = || hosts.into_iter().find(|host| !host.is_empty()).cloned();
        let family = report.runs.iter().find_map(|run| run.run.family.as_ref());
        let default_name = || family.map_or_else(|| "Linux".to_owned(), |family| format!("Linux-{family}"));
        let stamp =
            stamp.unwrap_or_else(|| clock::formatted(columns::time(report.timestamp), "%Y%m%d-%H%M-") + DEFAULT_GROUP);
        let tag = stamp.splitn(3, '-').take(2).collect::<Vec<_>>().join("-");
        let build = Self {
            site: identifier(&args.cdash_site.clone().or(site).or_else(host).unwrap_or_else(|| "unknown".to_owned())),
            name: identifier(&args.cdash_build_name.clone().or(name).unwrap_or_else(default_name)),
            stamp: identifier(&args.cdash_group.as_ref().map_or(stamp, |group| format!("{tag}-{group}"))),
            details,
        };
        Ok((folder, build))
    }

    pub fn site_tag(&self, generator: &str) -> String {
        let own =
            [("BuildName", &*self.name), ("BuildStamp", &self.stamp), ("Name", &self.site), ("Generator", generator)];
        let all = own.into_iter().chain(self.details.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        format!("<Site{}>", all.map(|(key, value)| format!(" {key}=\"{}\"", Attribute(value))).collect::<String>())
    }

    /// One of ctest's files under this build's names, without which CDash would show two builds.
    pub fn adopt(&self, mut xml: String) -> Result<String> {
        let (place, found) = site_element(&xml)?;
        let names = [("Name", &self.site), ("BuildName", &self.name), ("BuildStamp", &self.stamp)];
        let is_resized = |(key, value): (&String, &String)| self.details.get(key).is_some_and(|own| own != value);
        if names.iter().any(|(key, value)| found.get(*key) != Some(value)) || found.iter().any(is_resized) {
            xml.replace_range(place, &self.site_tag(found.get("Generator").map_or("ctest", String::as_str)));
        }
        Ok(xml)
    }
}

/// A name that fits its column, and reads the same in a URL, in an attribute and in Update.xml.
fn identifier(name: &str) -> String {
    fitted(&name.replace(char::is_control, " ").replace("]]>", "]] >"), columns::NAME).into_owned()
}

/// The directory and the stamp that `Testing/TAG` names, if `dir` is or contains such a `Testing` directory.
pub fn current_tag(dir: &Path) -> Result<Option<(PathBuf, String)>> {
    let Some(testing) = [dir.to_owned(), dir.join("Testing")].into_iter().find(|it| it.join("TAG").is_file()) else {
        return Ok(None);
    };
    let path = testing.join("TAG");
    let text = text::read_string(&path, text::MAX_SETTINGS_BYTES)?;
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let tag = lines.next().unwrap_or("");
    let is_tag = !tag.is_empty() && tag.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    ensure!(is_tag, "{} does not begin with a tag such as 20260131-0900; run `ctest -T Start` again", path.display());
    Ok(Some((testing.join(tag), format!("{tag}-{}", lines.next().unwrap_or(DEFAULT_GROUP)))))
}

/// Where the opening `Site` tag lies, and its attributes.
fn site_element(xml: &str) -> Result<(Range<usize>, BTreeMap<String, String>)> {
    let mut reader = Reader::from_str(xml);
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event() {
            Ok(Event::Start(element)) if element.name().0 == "Site" => {
                let mut attributes = BTreeMap::new();
                for attribute in element.attributes() {
                    let attribute = attribute?;
                    let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
                    attributes.insert(attribute.key.0.to_owned(), value.into_owned());
                }
                return Ok((start..reader.buffer_position() as usize, attributes));
            }
            Ok(Event::Start(_) | Event::Eof) | Err(_) => {
                bail!("it does not begin with ctest's `Site` element; run that step of ctest again, or remove the file")
            }
            Ok(_) => {}
        }
    }
}
