//! An explanation as one page of HTML that needs no other file.
//!
//! Source text and symbols reach the page only as JSON, which its script puts into text nodes, and
//! as escaped text. Its policy forbids every request.

use serde_json::Value;

use super::Explanation;

/// JavaScript's numbers are exact up to here.
const LARGEST_EXACT: u64 = 1 << 53;

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Turns each number that JavaScript would round into its digits.
fn keep_exact(value: &mut Value) {
    match value {
        Value::Number(number) if number.as_u64() > Some(LARGEST_EXACT) => {
            *value = number.to_string().into();
        }
        Value::Array(items) => items.iter_mut().for_each(keep_exact),
        Value::Object(members) => members.values_mut().for_each(keep_exact),
        _ => {}
    }
}

impl Explanation {
    pub fn to_html(&self) -> String {
        let mut data = self.to_json();
        keep_exact(&mut data);
        format!(
            include_str!("page.html"),
            name = escaped(&self.name),
            style = include_str!("page.css"),
            text = escaped(&self.to_string()),
            // With no `<`, nothing in it can end its element.
            data = data.to_string().replace('<', "\\u003c"),
            script = concat!(
                include_str!("elements.js"),
                include_str!("figures.js"),
                include_str!("flame.js"),
                include_str!("list.js"),
                include_str!("listing.js"),
                include_str!("main.js"),
            ),
        )
    }
}
