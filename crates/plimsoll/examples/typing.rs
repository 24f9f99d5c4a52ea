//! How soon the language server's diagnostics follow an edit to a file of 5,000 lines.
//!
//! `cargo run --release -p plimsoll --example typing -- target/release/plimsoll`

use std::error::Error;
use std::io::BufReader;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use lsp_server::{Message, Notification, Request};
use plimsoll::measure::Spread;
use serde_json::json;

const EDITS: usize = 21;
const FUNCTIONS: usize = 333;

/// Fifteen lines of code for each function, with a loop, checks and state, and then `last`.
fn program(last: &str) -> String {
    let stage = |n: usize| {
        format!(
            "fn stage{n}(x: i16, mode: u8) -> i16 {{
    let mut total: i32 = {n};
    for i in 0..16 {{
        total += memory.taps[i] as i32;
    }}
    let scaled = match mode {{
        0 => total / 16,
        1 => total - x as i32,
        _ => x as i32 * {n},
    }};
    memory.taps[memory.next] = x;
    memory.next = (memory.next + 1) % 16;
    scaled as saturating i16
}}
"
        )
    };
    let stages: String = (0..FUNCTIONS).map(stage).collect();
    let calls: String = (0..FUNCTIONS).map(|n| format!("    x = stage{n}(x, mode);\n")).collect();
    format!(
        "private data memory {{ taps: [i16; 16], next: u8 }}\n{stages}\
         fn main(mode: u8, n: i64) -> i16 {{\n    let mut x: i16 = 0;\n{calls}    {last}\n    x\n}}\n"
    )
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of `plimsoll`")?;
    let mut server =
        Command::new(path).arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut to, from) = server.stdin.take().zip(server.stdout.take()).ok_or("it has no pipes")?;
    let mut from = BufReader::new(from);
    Message::from(Request::new(0.into(), "initialize".into(), json!({ "capabilities": {} })))
        .write(&mut to)?;
    let mut notify = |method: &str, parameters| {
        Message::from(Notification::new(method.into(), parameters)).write(&mut to)
    };
    let document = json!({ "uri": "untitled:typing", "text": program("") });
    notify("initialized", json!({}))?;
    notify("textDocument/didOpen", json!({ "textDocument": document }))?;

    let mistakes =
        [("syntax", "let = ;"), ("type", "x = true;"), ("loop bound", "for i in 0..n { x = 1; }")];
    println!("{} lines", program("").lines().count());
    for (name, mistake) in mistakes {
        let mut times = Vec::new();
        for edit in 0..EDITS {
            std::thread::sleep(Duration::from_millis(200));
            // Each edit moves the mistake, so that no earlier answer passes for its own.
            let text = program(&format!("{}{mistake}", "\n".repeat(edit % 2)));
            let line = text.lines().position(|it| it.contains(mistake));
            let change = json!({ "textDocument": { "uri": document["uri"] }, "contentChanges": [{ "text": text }] });
            let start = Instant::now();
            notify("textDocument/didChange", change)?;
            loop {
                if let Message::Notification(it) = Message::read(&mut from)?.ok_or("it ended")?
                    && it.params["diagnostics"][0]["range"]["start"]["line"] == json!(line)
                {
                    break times.push(start.elapsed().as_secs_f64() * 1e3);
                }
            }
        }
        println!("{name} error, in ms: {}", Spread::of(times).ok_or("no edit was made")?);
    }
    Ok(server.kill()?)
}
