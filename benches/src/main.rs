//! Measures what a turn costs the client. `docs/performance.md` has the method and the figures.

mod chart;
mod client;
mod command;
mod limits;
mod meter;
#[cfg(feature = "peers")]
mod peers;
mod recording;
mod server;
mod turns;
mod workload;

use workload::Suite::{Generated, Recorded};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: outboard-benches [turns [WORKLOAD] | tenfold [WORKLOAD] | recorded FOLDER | peaks \
                     | memory | limits | chart | command BINARY | repeat WORKLOAD CLIENT]";

#[tokio::main(flavor = "local")]
async fn main() -> Result<()> {
    // As a task, like a server's handler. The runtime asks the kernel for events each time that `main` itself waits.
    tokio::task::spawn_local(run()).await?
}

async fn run() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => {
            turns::cpu(Generated(1), "").await?;
            turns::memory()?;
            limits::all().await
        }
        ["turns"] => turns::cpu(Generated(1), "").await,
        ["turns", workload] => turns::cpu(Generated(1), workload).await,
        ["recorded", folder] => turns::cpu(Recorded(folder), "").await,
        ["repeat", workload, client] => turns::repeat(workload, client).await,
        ["tenfold"] => turns::cpu(Generated(10), "").await,
        ["tenfold", workload] => turns::cpu(Generated(10), workload).await,
        ["peaks"] => turns::peaks(10),
        ["memory"] => turns::memory(),
        ["chart"] => chart::draw(),
        ["limits"] => limits::all().await,
        ["command", binary] => command::compare(binary),
        // The benchmark starts these itself, each as a process of its own.
        ["serve", scale] => server::serve(Generated(scale.parse()?)),
        ["serve", "recorded", folder] => server::serve(Recorded(folder)),
        ["hold", client, url] => turns::hold(client, url).await,
        ["peak", client, workload, turns, size, url] => {
            turns::peak(client, workload, turns.parse()?, size.parse()?, url).await
        }
        ["endless", model] => limits::endless(model).await,
        _ => Err(USAGE.into()),
    }
}
