//! Near misses made by machine: each written case, with one number or operator changed. The proofs
//! of the case lie close by, so this is where a wrong one would show.

use fastrand::Rng;
use plimsoll_prove::prove;

use crate::oracle::Oracle;

const SWAPS: [[&str; 2]; 9] = [
    [" < ", " <= "],
    [" > ", " >= "],
    [" == ", " != "],
    [" == ", " > "],
    [" + ", " - "],
    [" += ", " -= "],
    [" and ", " or "],
    ["true", "false"],
    [".min(", ".max("],
];

fn mutant(text: &str, random: &mut Rng) -> Option<String> {
    let swaps = SWAPS.into_iter().flat_map(|[a, b]| [(a, b), (b, a)]);
    let mut edits: Vec<(usize, usize, String)> = swaps
        .flat_map(|(old, new)| text.match_indices(old).map(move |it| (it.0, old.len(), new.into())))
        .collect();
    let mut start = 0;
    for word in text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_') {
        let nearby =
            word.parse::<u64>().into_iter().flat_map(|it| [it.checked_sub(1), it.checked_add(1)]);
        edits.extend(nearby.flatten().map(|number| (start, word.len(), number.to_string())));
        start += word.len() + 1;
    }
    let (start, length, new) = random.choice(edits)?;
    Some([&text[..start], &new, &text[start + length..]].concat())
}

#[test]
fn no_fact_about_a_mutant_is_false() {
    let without_comments = |program: &str| -> String {
        program.lines().flat_map(|line| [line.split("//").next().unwrap_or(line), "\n"]).collect()
    };
    let programs = crate::cases::FILES.iter().flat_map(|file| file.split("// ---"));
    let programs: Vec<String> = programs.map(without_comments).collect();
    let (seeds, mut accepted) = (crate::seeds(120), 0);
    for seed in seeds.clone() {
        let program = &programs[seed as usize % programs.len()];
        let Some(text) = mutant(program, &mut Rng::with_seed(seed)) else { continue };
        let Ok(mut module) = crate::try_lower(&text) else { continue };
        if seed % 3 == 0 {
            crate::scatter(&mut module);
        }
        accepted += 1;
        let outcome = Oracle::new(&module, &prove(&module)).sample(seed, 2, 150);
        outcome.unwrap_or_else(|why| panic!("{text}\nseed {seed}: {why}"));
    }
    assert!(accepted * 2 > seeds.count(), "only {accepted} mutants compile");
}
