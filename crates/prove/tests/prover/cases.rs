//! The programs in `tests/cases`. A line of `// ---` separates two programs.
//!
//! Every check must be proved and every loop bounded, but where a line ends in a comment:
//!
//! | Comment | What must be true of the line |
//! |---|---|
//! | `//! fails` | A check is not proved, and has a witness that replays |
//! | `//! open` | A check is inconclusive |
//! | `//! coarse`, `//! normal`, `//! deep` | Its checks are proved, and this is the highest tier |
//! | `//! passes N`, `//! unbounded` | Its loop has exactly this bound, or none |

use std::collections::BTreeMap;

use plimsoll_prove::{Facts, Tier, Verdict, find_witnesses, prove};

use crate::oracle::Oracle;

/// What the prover says of each line, in the words of the comments.
fn findings(module: &plimsoll_ir::Module, facts: &Facts) -> BTreeMap<u32, Vec<String>> {
    let (mut lines, mut tiers) =
        (BTreeMap::<u32, Vec<String>>::new(), BTreeMap::<u32, Tier>::new());
    for function in facts.functions.values() {
        for obligation in &function.obligations {
            let location = module.interface.sites[obligation.site].location;
            let line = if location.file == 0 { location.line } else { 0 };
            match &obligation.verdict {
                Verdict::Proved => drop(tiers.insert(
                    line,
                    obligation.tier.max(tiers.get(&line).copied().unwrap_or_default()),
                )),
                Verdict::Inconclusive(_) => lines.entry(line).or_default().push("open".into()),
                Verdict::Fails(witness) => {
                    assert_eq!(witness.replay(module), Some(obligation.site));
                    lines.entry(line).or_default().push("fails".into());
                }
            }
        }
        for fact in function.loops.iter().filter(|fact| fact.location.file == 0) {
            let word = fact.passes.map_or("unbounded".into(), |passes| format!("passes {passes}"));
            lines.entry(fact.location.line).or_default().push(word);
        }
    }
    tiers
        .into_iter()
        .for_each(|(line, tier)| lines.entry(line).or_default().push(tier.name().into()));
    lines
}

/// `text` is padded so that its lines have the numbers that they have in the file.
fn complaints(text: &str) -> Vec<String> {
    let module = match crate::try_lower(text) {
        Ok(module) => module,
        Err(messages) => return vec![messages],
    };
    let mut facts = prove(&module);
    let oracle = Oracle::new(&module, &facts);
    let mut complaints: Vec<String> =
        oracle.exhaust(16).and_then(|()| oracle.sample(1, 10, 30)).err().into_iter().collect();
    find_witnesses(&module, &mut facts);
    let found = findings(&module, &facts);
    for (number, line) in (0..).zip(["(an imported module)"].into_iter().chain(text.lines())) {
        let wanted = line.split_once("//! ").map(|it| it.1);
        let found = found.get(&number).map_or(&[][..], Vec::as_slice);
        let is_problem = |word: &str| ["fails", "open", "unbounded"].contains(&word);
        let is_as_wanted = wanted.is_none_or(|wanted| found.iter().any(|word| word == wanted));
        if !is_as_wanted
            || (!wanted.is_some_and(is_problem) && found.iter().any(|word| is_problem(word)))
        {
            complaints.push(format!("line {number}: {found:?}: {}", line.trim()));
        }
    }
    complaints
}

fn check(file: &str) {
    let (mut all, mut skipped) = (Vec::new(), 0);
    for program in file.split("// ---") {
        all.extend(complaints(&("\n".repeat(skipped) + program)));
        skipped += program.matches('\n').count();
    }
    assert!(all.is_empty(), "\n{}", all.join("\n"));
}

macro_rules! cases {
    ($($name:ident)*) => {
        pub const FILES: &[&str] = &[$(include_str!(concat!("../cases/", stringify!($name), ".plim"))),*];
        $(
            #[test]
            fn $name() {
                check(include_str!(concat!("../cases/", stringify!($name), ".plim")));
            }
        )*
    };
}

cases! {
    algorithms calls data exclusivity firmware floats idioms library loops memory near_misses paths
    ranges routines
}
