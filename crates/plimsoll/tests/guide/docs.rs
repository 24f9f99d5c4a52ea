//! Runs every Plimsoll example in the README and the docs, and follows every link.
//!
//! A `plimsoll` block must pass `check`, and a `plimsoll,refused` block must not. It is saved as
//! `example.plim`, or under the name in a first line such as `// pid.plim`, in a directory that its
//! page shares. The next block, if there is one, may put it to use:
//!
//! - a `console` block whose commands all call `plimsoll` or `printf` is run, and what it prints is compared;
//!   `...` stands for any text;
//! - a `c` block that includes its header and has a `main` is linked with it, and must exit with 0.

use std::fs;
use std::path::PathBuf;

use crate::{Folder, link, repository, stdout_of};

struct Block {
    language: String,
    line: usize,
    text: String,
}

fn fenced_blocks(page: &str) -> Vec<Block> {
    let mut lines = page.lines().zip(1..);
    let mut blocks = Vec::new();
    while let Some((language, line)) =
        lines.find_map(|(text, line)| Some((text.trim().strip_prefix("```")?, line)))
    {
        let body = lines.by_ref().map(|(text, _)| text).take_while(|text| text.trim() != "```");
        blocks.push(Block {
            language: language.to_owned(),
            line,
            text: body.flat_map(|text| [text, "\n"]).collect(),
        });
    }
    blocks
}

fn fits(printed: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("...") else {
        return printed.trim_end() == pattern.trim_end();
    };
    let rest = if start.is_empty() || start.ends_with('\n') {
        rest.strip_prefix('\n').unwrap_or(rest)
    } else {
        rest
    };
    let Some(printed) = printed.strip_prefix(start) else { return false };
    (0..=printed.len()).filter_map(|skipped| printed.get(skipped..)).any(|tail| fits(tail, rest))
}

fn run_session(session: &str, folder: &Folder) -> Result<(), String> {
    let session = format!("\n{session}");
    let steps =
        session.split("\n$ ").skip(1).map(|step| step.split_once('\n').unwrap_or((step, "")));
    if steps.clone().all(|(command, _)| {
        command.starts_with("plimsoll ")
            || command.starts_with("printf ")
            || command.contains("| plimsoll ")
    }) {
        for (command, expected) in steps {
            let printed = folder.shell(&format!("exec 2>&1; {command}")).stdout;
            if !fits(&printed, expected) {
                return Err(format!("`{command}` printed\n{printed}instead of\n{expected}"));
            }
        }
    }
    Ok(())
}

fn run_example(example: &Block, next: Option<&Block>, folder: &Folder) -> Result<(), String> {
    let named =
        example.text.lines().next().and_then(|line| line.strip_prefix("// ")?.rsplit_once('.'));
    let (name, extension) =
        named.filter(|it| matches!(it.1, "plim" | "kel")).unwrap_or(("example", "plim"));
    let file = format!("{name}.{extension}");
    fs::write(folder.path(&file), &example.text).unwrap();

    let crate::Outcome { code, stderr: printed, .. } =
        folder.shell(&format!("plimsoll check {file}"));
    if code != i32::from(example.language == "plimsoll,refused") {
        return Err(format!("`check` exited with {code:?}\n{printed}"));
    }
    match next {
        Some(next) if next.language == "console" => return run_session(&next.text, folder),
        Some(next)
            if next.text.contains(&format!("#include \"{name}.h\""))
                && next.text.contains("int main") =>
        {
            let host = folder.path("host.c");
            fs::write(&host, &next.text).unwrap();
            folder.stdout(&format!("plimsoll build {file} -o ."));
            stdout_of(&mut link(&host, &folder.path(""), name));
        }
        _ => {}
    }
    Ok(())
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let folders = ["", "docs", "examples"].map(|it| repository().join(it));
    let files = folders.into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    files.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref()))
}

/// What a link calls the heading on this line.
fn anchor(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
    Some(
        title
            .replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "")
            .replace(' ', "-"),
    )
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose = text.split("```").step_by(2).flat_map(|it| it.split("](").skip(1));
        for (link, _) in
            prose.filter_map(|it| it.split_once(')')).filter(|it| !it.0.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading =
                |text: String| text.lines().filter_map(anchor).any(|it| it == heading);
            links += 1;
            if !path.exists()
                || !heading.is_empty() && !fs::read_to_string(path).is_ok_and(has_heading)
            {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(links > 100 && broken.is_empty(), "of {links} links: {broken:#?}");
}

#[test]
fn every_example_does_what_its_page_says() {
    let (mut examples, mut failures) = (0, Vec::new());
    for page in pages() {
        let folder = Folder::with(&[]);
        let blocks = fenced_blocks(&fs::read_to_string(&page).unwrap());
        for (index, block) in
            blocks.iter().enumerate().filter(|(_, block)| block.language.starts_with("plim"))
        {
            examples += 1;
            if let Err(failure) = run_example(block, blocks.get(index + 1), &folder) {
                failures.push(format!("{}:{}: {failure}", page.display(), block.line));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(examples >= 25, "only {examples} examples were found");
}

#[test]
fn only_dots_stand_for_other_text() {
    assert!(
        fits("a\nb\nc\n", "a\n...\nc\n")
            && fits("a\nc\n", "a\n...\nc\n")
            && fits("x: b at 3\n", "...b...\n")
    );
    assert!(!fits("a\nb\n", "a\n") && !fits("a\nb\n", "a\n...\nc\n") && !fits("1", ""));
}
