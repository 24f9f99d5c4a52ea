//! How much stack a linker script has set aside.

use crate::Room;
use crate::image::Image;

/// The symbols that common scripts put at the top of the stack, and at its bottom.
const TOPS: &str = "__StackTop _stack_start _estack __stack __stack_top _stack_top __stack_end__ __stack_end _stack_end _sp";
const BOTTOMS: &str = "__StackLimit _stack_end _sstack __stack_limit __stack_bottom _stack_bottom __stack_start__ __stack_start __heap_end";
const SIZES: &str =
    "_Min_Stack_Size __stack_size __stack_size__ _stack_size __STACK_SIZE STACK_SIZE __StackSize";
/// Variables further below the stack than this are in another memory.
const LARGEST_MEMORY: u64 = 1 << 24;

fn marks<'a>(
    image: &'a Image,
    names: &'static str,
) -> impl Iterator<Item = (&'static str, u64)> + 'a {
    names.split(' ').filter_map(|name| Some((name, *image.marks.get(name)?)))
}

pub fn has_stack_symbols(image: &Image) -> bool {
    marks(image, TOPS).chain(marks(image, SIZES)).next().is_some()
}

/// The size of the main stack, whose top the code may have told.
pub fn main_stack(image: &Image, top: Option<u64>) -> Option<Room> {
    let top = top.or_else(|| Some(marks(image, TOPS).next()?.1));
    let below =
        |bottom: u64| top?.checked_sub(bottom).filter(|size| (1..=LARGEST_MEMORY).contains(size));
    let room = |bytes, source: String| Some(Room { bytes, source });
    let by_bottom =
        marks(image, BOTTOMS).find_map(|(name, at)| room(below(at)?, format!("down to `{name}`")));
    let by_size = || {
        marks(image, SIZES)
            .filter(|it| it.1 > 0)
            .find_map(|(name, bytes)| room(bytes, format!("`{name}`")))
    };
    let by_array = || {
        let array =
            image.object_around(top?.checked_sub(1)?).filter(|array| Some(array.end) == top)?;
        room(array.end - array.start, "the array that it starts at the end of".into())
    };
    let by_sections = || {
        let lower = image.variables.iter().filter(|it| Some(it.1.start) < top && !it.1.is_empty());
        match lower.max_by_key(|section| section.1.end)? {
            (name, extent) if name.contains("stack") => {
                room(below(extent.start)?, format!("down to the start of `{name}`"))
            }
            (name, extent) => room(below(extent.end)?, format!("down to the end of `{name}`")),
        }
    };
    by_bottom.or_else(by_size).or_else(by_array).or_else(by_sections)
}
