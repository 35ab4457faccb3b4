//! Draws a table of CPU per turn as SVG. Each workload is scaled to its slowest client.

use std::io;

use crate::Result;

const COLOURS: [&str; 5] = ["#b4b9c0", "#0b6bcb", "#74b1f0", "#d9a441", "#c2654f"];
/// The columns before the clients': the workload, its events and its size.
const LEAD: usize = 3;
const ROW: usize = 15;
const LONGEST_BAR: f64 = 440.0;

/// Reads the table from standard input.
pub fn draw() -> Result<()> {
    let table = io::read_to_string(io::stdin())?;
    let mut rows = table.lines().map(|line| Vec::from_iter(line.trim_matches('|').split('|').map(str::trim)));
    let head = rows.next().ok_or("there is no table on standard input")?;
    let (mut shapes, mut y) = (Vec::new(), 0);
    for row in rows.skip(1).filter(|row| row.len() == head.len()) {
        y += 2 * ROW;
        shapes.push(format!(r#"<text x="12" y="{y}" font-weight="bold">{}</text>"#, row[0]));
        let times = Vec::from_iter(row[LEAD..].iter().map(|cell| cell.split(' ').next()?.parse::<f64>().ok()));
        let slowest = times.iter().flatten().copied().fold(0.0, f64::max);
        for ((client, time), colour) in head[LEAD..].iter().zip(times).zip(COLOURS) {
            y += ROW;
            let width = time.map_or(0.0, |ms| (LONGEST_BAR * ms / slowest).round());
            let label = time.map_or("fails".into(), |ms| format!("{ms} ms"));
            shapes.push(format!(r#"<text x="110" y="{y}" text-anchor="end">{client}</text>"#));
            shapes.push(format!(r#"<rect x="118" y="{}" width="{width}" height="11" fill="{colour}"/>"#, y - 10));
            shapes.push(format!(r#"<text x="{}" y="{y}">{label}</text>"#, width + 124.0));
        }
    }
    println!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{}" font-family="sans-serif" font-size="12">"#,
        y + ROW
    );
    println!("<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}\n</svg>", shapes.join("\n"));
    Ok(())
}
