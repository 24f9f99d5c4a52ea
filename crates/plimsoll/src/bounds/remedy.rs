//! What to do about each obstacle, with the lines to put in a facts file.

use plimsoll_machine::{Obstacle, Place, Reason, demangle};

/// A name as TOML quotes it. A Rust symbol loses its hash, which changes from build to build.
fn quoted(symbol: &str) -> String {
    serde_json::Value::from(demangle(symbol)).to_string()
}

fn key(place: &Place) -> String {
    quoted(&Place { function: demangle(&place.function), ..place.clone() }.name())
}

/// One obstacle for all the unresolved calls in each function, and every other as it is.
pub fn grouped<'a>(obstacles: impl Iterator<Item = &'a Obstacle>) -> Vec<(Obstacle, usize)> {
    let mut groups: Vec<(Obstacle, usize)> = Vec::new();
    for obstacle in obstacles {
        let function = |it: &Obstacle| {
            it.place
                .as_ref()
                .filter(|_| it.reason == Reason::UnresolvedCall)
                .map(|place| place.function.clone())
        };
        match groups
            .last_mut()
            .filter(|last| function(obstacle).is_some() && function(&last.0) == function(obstacle))
        {
            Some((first, count)) => {
                let new: Vec<String> = obstacle
                    .candidates
                    .iter()
                    .filter(|it| !first.candidates.contains(it))
                    .cloned()
                    .collect();
                first.candidates.extend(new);
                *count += 1;
            }
            None => groups.push((obstacle.clone(), 1)),
        }
    }
    groups
}

/// One sentence, and then any lines of facts, in which `N` stands for a number.
pub fn remedy(obstacle: &Obstacle) -> Option<String> {
    let place = obstacle.place.as_ref()?;
    let candidates: Vec<String> = obstacle.candidates.iter().map(|it| quoted(it)).collect();
    let first = candidates.first().map_or("HANDLER", String::as_str);
    let cost = format!("[functions.{}]\nstack_bytes = N", quoted(&place.function));
    let more = if obstacle.has_more_candidates { "  # and more" } else { "" };
    Some(match obstacle.reason {
        Reason::UnresolvedCall => format!(
            "state in a facts file where the unresolved calls in that function can go; these are candidates:\n[calls]\n{} = [{}]{more}",
            quoted(&place.function),
            candidates.join(", ")
        ),
        Reason::Recursion => format!(
            "state in a facts file how many calls can be under way at once:\n[recursion]\n{first} = N"
        ),
        Reason::UnboundedLoop => format!(
            "state in a facts file the most passes that it makes:\n[loops]\n{} = N",
            key(place)
        ),
        Reason::UnknownHandlers => {
            "name each handler in a facts file:\n[interrupts.HANDLER]".into()
        }
        Reason::UnnamedTasks => {
            "name each task's function in a facts file, with the size of its stack:\n[tasks.TASK]\nstack_bytes = N".into()
        }
        Reason::Reentrant => format!(
            "state in a facts file how deep it can nest:\n[interrupts.{first}]\nmost_active = N"
        ),
        Reason::DynamicStack => format!(
            "give an `alloca` or an array a fixed size, or state in a facts file the most that the function and its callees take:\n{cost}"
        ),
        Reason::UnresolvedJump
        | Reason::UnknownInstruction
        | Reason::NotCode
        | Reason::UnbalancedReturn
        | Reason::BreaksConvention
        | Reason::TooComplex => {
            format!(
                "state in a facts file the most that the function and its callees take:\n{cost}"
            )
        }
        Reason::RecursiveTime | Reason::Untimed => {
            format!(
                "state in a facts file the most that the function and its callees take:\n{cost}\ninstructions = N\ncycles = N"
            )
        }
        Reason::Overflow | Reason::NoTimingModel => return None,
    })
}
