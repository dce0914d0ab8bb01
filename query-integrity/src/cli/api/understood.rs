//! Prints what is known of a list, before it is checked.

use serde_json::json;

use crate::api::{Survey, hide};
use crate::cli::console::Console;
use crate::report::counted;

const WIDTH: usize = 100;

pub(super) fn print(survey: &Survey, console: &Console) {
    let (description, title) = (&survey.list.description, survey.list.title());
    let paging = &description.paging;
    let place = |pointer: String| {
        if pointer.is_empty() {
            "the top".to_owned()
        } else {
            pointer
        }
    };
    let rows = format!(
        "{}{} at {}, {}",
        if survey.is_whole { "" } else { "the first " },
        counted(survey.rows.len() as u64, "row"),
        place(description.rows.to_string()),
        match description.id.to_string() {
            id if id.is_empty() => "told apart by all that they hold".to_owned(),
            id => format!("each with an id at {id}"),
        }
    );
    let ways = [
        paging
            .size
            .as_ref()
            .map(|size| format!("{size} up to {}", paging.largest.unwrap_or_default())),
        paging
            .offset
            .as_ref()
            .map(|offset| format!("{offset} as an offset")),
        paging
            .page
            .as_ref()
            .map(|page| format!("{page} from {}", paging.first_page.unwrap_or(1))),
        paging.next.as_ref().map(|next| {
            format!(
                "{} at {next}",
                paging.cursor.as_deref().unwrap_or("the next link")
            )
        }),
        paging
            .previous
            .as_ref()
            .map(|previous| format!("the way back at {previous}")),
        paging
            .whole
            .then(|| "none: each reply has all of its rows".to_owned()),
    ];
    let count = description
        .count
        .iter()
        .map(|count| format!("at {}, by its own request", count.total));
    let filters = description.filters.iter().map(|filter| match filter.means {
        Some(means) if filter.name.is_some() => format!("{} ({})", filter.title(), means.word()),
        Some(_) => filter.title(),
        None if filter.field.is_some() => format!("{} (unclear)", filter.title()),
        None => filter.title(),
    });
    let language =
        (description.language.iter()).map(|it| format!("with the conditions in {}", it.name));
    let mut sorts = Vec::from_iter(description.single_sorts().iter().map(|sort| {
        let own = &description.sorts[sort[0].0];
        let is_unclear = own.collated || own.field.is_none();
        description.sort_title(sort) + if is_unclear { " (unclear)" } else { "" }
    }));
    sorts.extend(description.two_sorts.map(|_| "and any two".to_owned()));
    let lines: [(&str, Vec<String>); 7] = [
        ("rows", vec![rows]),
        ("paging", ways.into_iter().flatten().collect()),
        (
            "total",
            description
                .total
                .iter()
                .map(|total| format!("at {total}"))
                .chain(count)
                .collect(),
        ),
        ("sorts", sorts),
        ("filters", filters.chain(language).collect()),
        (
            "shapes",
            description
                .shapes
                .iter()
                .map(|shape| shape.name.clone())
                .collect(),
        ),
        (
            "facets",
            description
                .facets
                .iter()
                .map(|facet| facet.filter.clone())
                .collect(),
        ),
    ];
    let mut text = title.clone();
    for (at, (name, items)) in lines.iter().enumerate() {
        match &items[..] {
            [] if at < 5 => text += &format!("\n  {name:8} none found"),
            [] => {}
            items => text += &wrapped(name, items),
        }
    }
    text.extend(
        description
            .notes
            .iter()
            .map(|note| format!("\n  note     {note}")),
    );
    console.say(
        &hide(&text),
        json!({ "type": "description", "list": title, "toml": survey.list.to_toml() }),
    );
}

fn wrapped(name: &str, items: &[String]) -> String {
    let mut lines = vec![format!("\n  {name:8}")];
    for (at, item) in items.iter().enumerate() {
        if at > 0
            && lines
                .last()
                .is_some_and(|line| line.len() + item.len() > WIDTH)
        {
            lines.push(format!("\n  {:8}", ""));
        }
        let comma = if at + 1 < items.len() { "," } else { "" };
        lines
            .last_mut()
            .into_iter()
            .for_each(|line| *line += &format!(" {}{comma}", item.replace('\n', " ")));
    }
    lines.concat()
}
