//! Each file under `cases/` holds programs, parted by `// ---`, that say what they must do.
//!
//! | Line | Meaning |
//! |---|---|
//! | `// run: ARGS => REPLY` | A call on a fresh instance |
//! | `// then: ARGS => REPLY` | A call on the instance as the line before left it |
//! | `// fault: ARGS => KIND LINE` | A call that faults; `+N` is a line below this one |
//! | `// steps: IN; IN => REPLY; REPLY` | Steps of a fresh stream |
//! | `// check: proved` | No check is left at run time |
//! | `CODE // error: E0604` | The program is refused, with this code on this line |
//!
//! A call goes to `--entry NAME`, or else to the next entry below its line. A reply is a value,
//! `done VALUE` or a fault's kind. Then come `leaving` and the `&mut` arguments, if there are any,
//! and `after` and the values that `host::log` was given, if it was called.

use std::fmt::Write;
use std::path::Path;

use libtest_mimic::Trial;
use plimsoll::ir::Native;
use plimsoll::{CallError, Instance, Options, Source, Value, value};

use crate::engines;

pub fn trials() -> Vec<Trial> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/cases");
    let mut trials = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let (file, mut line) = (Source::read(&path).unwrap(), 0);
        for text in file.text.split("// ---") {
            let name = format!("{}:{}", path.file_name().unwrap().display(), line + 1);
            let source = Source { text: "\n".repeat(line) + text, ..file.clone() };
            trials.push(crate::trial(name, move || check(&source)));
            line += text.matches('\n').count();
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    trials
}

/// The lines that have `// word: rest`, by number.
fn directives<'a>(source: &'a Source, words: &[&str]) -> Vec<(u32, &'a str, &'a str)> {
    let parsed = (1..).zip(source.text.lines()).filter_map(|(number, line)| {
        let (word, rest) = line.split_once("// ")?.1.split_once(':')?;
        words.contains(&word).then_some((number, word, rest.trim()))
    });
    parsed.collect()
}

fn check(source: &Source) {
    let errors = directives(source, &["error"]);
    let calls = directives(source, &["run", "then", "fault", "steps"]);
    assert_ne!(errors.is_empty(), calls.is_empty(), "a program is either run or refused");

    let deny_faults = directives(source, &["check"]).iter().any(|it| it.2 == "proved");
    if deny_faults || !errors.is_empty() {
        let analysis =
            plimsoll::analyse(source.clone(), &Options { deny_faults, ..Options::default() });
        let found = analysis.diagnostics.iter().filter(|it| it.is_error());
        let found = found.map(|it| (analysis.sources.position(it.span).line, "error", it.code));
        assert_eq!(found.collect::<Vec<_>>(), errors, "\n{analysis}");
    }
    if calls.is_empty() {
        return;
    }

    let mut wrong = String::new();
    engines::on_each(source, |engine| {
        for &(line, word, rest) in &calls {
            if word != "then" {
                engine.reset();
            }
            let (inputs, wanted) = rest.split_once("=>").expect("a call has `=>`");
            let (inputs, wanted) = (inputs.trim(), wanted.trim());
            let found =
                replies(&mut engine.instance, source, line, word, inputs, wanted.contains('+'));
            if found != wanted {
                writeln!(wrong, "line {line} on {}: {found}, not {wanted}", engine.name).unwrap();
            }
        }
    });
    assert!(wrong.is_empty(), "\n{wrong}");
}

fn replies(
    instance: &mut Instance,
    source: &Source,
    line: u32,
    word: &str,
    inputs: &str,
    relative: bool,
) -> String {
    let (entry, inputs) = match inputs.strip_prefix("--entry ") {
        Some(rest) => rest.split_once(' ').unwrap_or((rest, "")),
        None => (entry_below(source, line), inputs),
    };
    let position = |at: u32| match word {
        "fault" if relative => format!(" +{}", i64::from(at) - i64::from(line)),
        "fault" => format!(" {at}"),
        _ => String::new(),
    };
    let calls = if word == "steps" { inputs.split(';').collect() } else { vec![inputs] };
    let replies = calls.into_iter().map(|arguments| reply(instance, entry, arguments, position));
    replies.collect::<Vec<_>>().join("; ")
}

fn entry_below(source: &Source, line: u32) -> &str {
    let mut below = source.text.lines().skip(line as usize);
    let head = below.find(|it| it.starts_with("export fn ") || it.contains(" main("));
    head.and_then(|head| head.split('(').next()?.split(' ').next_back()).expect("an entry follows")
}

fn reply(
    instance: &mut Instance,
    entry: &str,
    arguments: &str,
    position: impl Fn(u32) -> String,
) -> String {
    let interface = instance.interface();
    let entry = interface.entry_named(entry).expect("the entry exists");
    let parameters = &interface.entries[entry].signature.parameters;
    let values =
        words(arguments).zip(parameters).map(|(text, it)| value::parse(text, it, interface));
    let mut values: Vec<_> = values.collect::<Result<_, _>>().unwrap();

    let mut log = Vec::new();
    let mut host = |native: &Native, arguments: &mut [Value]| natives(&mut log, native, arguments);
    let mut reply = match instance.call(entry, &mut values, &mut host) {
        Ok(reply) if reply.done => format!("done {}", reply.value),
        Ok(reply) => reply.value.to_string(),
        Err(CallError::Fault(fault)) => {
            fault.kind.name().to_owned() + &position(fault.location.line)
        }
        Err(error) => format!("error: {error}"),
    };
    let lent = parameters.iter().zip(&values).filter(|(it, _)| it.passing.is_mutable());
    for (word, values) in [("leaving", lent.map(|(_, it)| it.clone()).collect()), ("after", log)] {
        if !values.is_empty() {
            let values: Vec<_> = values.iter().map(Value::to_string).collect();
            write!(reply, " {word} {}", values.join(" ")).unwrap();
        }
    }
    reply
}

/// Splits at the spaces that are outside brackets and quotes, and not after a struct's name.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quoted) = (0, false);
    let mut after = text.chars().skip(1);
    let parts = text.split(move |character| {
        let opens_struct = after.next() == Some('{');
        match character {
            '"' => quoted = !quoted,
            '(' | '[' | '{' if !quoted => depth += 1,
            ')' | ']' | '}' if !quoted => depth -= 1,
            _ => {}
        }
        character == ' ' && depth == 0 && !quoted && !opens_struct
    });
    parts.filter(|part| !part.is_empty())
}

/// `log` and `echo` give their argument back, `fail` makes its argument the error code, and
/// `reverse` reverses a slice. A name may go on after these words.
fn natives(log: &mut Vec<Value>, native: &Native, arguments: &mut [Value]) -> Result<Value, i32> {
    let is = |name: &str| native.name.starts_with(&format!("host::{name}"));
    match arguments {
        [value] if is("log") => log.push(value.clone()),
        [Value::Int(code @ 1..)] if is("fail") => return Err(*code as i32),
        [Value::Array(elements)] if is("reverse") => elements.reverse(),
        _ => {}
    }
    Ok(arguments.first().cloned().unwrap_or(Value::Unit))
}
