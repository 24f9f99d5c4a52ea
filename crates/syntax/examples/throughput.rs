//! Parses the files named on the command line, shows their mistakes and reports the speed.

use std::time::Instant;

use plimsoll_syntax::{Sources, ast::Ast, parse};

fn main() -> std::io::Result<()> {
    let mut sources = Sources::new();
    for path in std::env::args().skip(1) {
        sources.add(&path, std::fs::read_to_string(&path)?);
    }
    let mut diagnostics = Vec::new();
    let start = Instant::now();
    for file in sources.files() {
        parse(&sources, file, &mut Ast::default(), &mut diagnostics);
    }
    let seconds = start.elapsed().as_secs_f64();
    for diagnostic in &diagnostics {
        eprintln!("{}\n", diagnostic.render(&sources, false));
    }
    let lines: usize = sources.files().map(|file| sources.text(file).lines().count()).sum();
    println!("{lines} lines in {seconds:.3} s: {:.0} lines a second", lines as f64 / seconds);
    Ok(())
}
