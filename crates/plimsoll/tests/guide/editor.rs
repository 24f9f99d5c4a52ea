//! Neovim, with no screen, drives the language server through `editor.lua`.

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
