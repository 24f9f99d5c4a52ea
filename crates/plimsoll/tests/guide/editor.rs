//! Neovim, with no screen, drives the language server through `editor.lua`.

use std::io::BufReader;
use std::process::{Command, Stdio};

use lsp_server::Message;
use serde_json::{Value, json};

use crate::{Folder, PLIMSOLL};

const SHAPES: &str = "pub struct Point { x: i32, y: i32 }

// Steps along both axes.
pub fn size(p: Point) -> i32 { p.x + p.y }
fn hidden() {}
";

const MAIN: &str = "import shapes;
trait Area { fn area(self) -> i32; }
impl Area for shapes::Point { fn area(self) -> i32 { self.x * self.y } }
enum Mode { Idle, Run }
fn sign(0) -> Word { 0 }
fn sign(n) -> Word { 1 }
fn main(x: i32) -> i32 {
    /* 🦀 */ let point = shapes::Point { x, y: 2 };
    let mode = Mode::Run;
    let other = sign(3);
    shapes::size(point) + point.area()
}
";

#[test]
fn neovim_gets_every_answer() {
    let script = include_str!("editor.lua");
    let folder =
        Folder::with(&[("shapes.plim", SHAPES), ("my main.plim", MAIN), ("editor.lua", script)]);
    let homes = "HOME=$PWD XDG_CACHE_HOME=$PWD XDG_STATE_HOME=$PWD";
    let command = format!(
        "{homes} SERVER='{PLIMSOLL}' timeout 120 nvim --headless --clean -n 'my main.plim' -c 'luafile editor.lua' -c cquit"
    );
    assert_eq!(folder.stdout(&command), "passed");
}

#[test]
fn a_lens_has_the_figures_that_build_gives_for_a_32_bit_target() {
    let source = "fn main(x: u8) -> u8 {\r    ((x as Word * 1000 + 7) / (x as Word + 3)) as saturating u8\r}";
    let document =
        json!({ "textDocument": { "uri": "untitled:a", "text": format!("\r{source}") } });
    let messages = [
        json!({ "id": 1, "method": "initialize", "params": { "capabilities": {} } }),
        json!({ "method": "initialized", "params": {} }),
        json!({ "method": "textDocument/didOpen", "params": document }),
        json!({ "id": 2, "method": "textDocument/codeLens", "params": document }),
    ];
    let mut server = Command::new(PLIMSOLL);
    server.args(["lsp", "--target", "picorv32"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = server.stderr(Stdio::null()).spawn().unwrap();
    for message in messages {
        let message: Message = serde_json::from_value(message).unwrap();
        message.write(server.stdin.as_mut().unwrap()).unwrap();
    }
    let mut answers = BufReader::new(server.stdout.take().unwrap());
    let mut answers =
        std::iter::from_fn(|| Message::read(&mut answers).unwrap()).map(|it| json!(it));
    let lens = &answers.find(|it| it["id"] == 2).unwrap()["result"][0];
    server.wait().unwrap();

    let built = Folder::with(&[("a.plim", source)])
        .stdout("plimsoll build a.plim --target picorv32 --json");
    let cycles = &serde_json::from_str::<Value>(&built).unwrap()["entries"][0]["cycles"];
    assert!(
        lens["command"]["title"].as_str().unwrap().ends_with(&format!(" {cycles} cycles")),
        "{lens}"
    );
    assert_eq!(lens["range"]["start"], json!({ "line": 1, "character": 3 }));
}
