//! `bitstrata history`

use crate::cli::output::Format;
use crate::cli::source::Source;
use crate::cli::values::parse_date;
use crate::cli::{Cell, Exit};
use crate::{Date, Series};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// A name, for the keys NAME:%Y%m%d, or a pattern such as 'seen_%Y-%-m-%-d'
    #[arg(value_parser = Series::new)]
    series: Series,
    /// The id, as `query --ids` prints it
    #[arg(allow_negative_numbers = true)]
    id: String,
    /// The day on which the current streak ends [default: the last of the data]
    #[arg(long, value_name = "DATE", value_parser = parse_date)]
    on: Option<Date>,
    /// Let the current streak end on the day before, for an id that has yet to come
    #[arg(long)]
    grace: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let view = args.source.open()?.view();
    let found = match args.grace {
        true => crate::history_with_grace(&view, &args.series, &args.id, args.on)?,
        false => crate::history(&view, &args.series, &args.id, args.on)?,
    };
    let dates =
        [found.first, found.last].map(|d| d.map_or(Cell::Empty, |d| Cell::text(d.to_string())));
    let counts = [found.days, found.current_streak, found.longest_streak].map(Cell::Number);
    let columns = ["first", "last", "days", "current_streak", "longest_streak"];
    args.format.print(&columns, [Ok(dates.into_iter().chain(counts).collect())])?;
    Ok(Exit::SUCCESS)
}
