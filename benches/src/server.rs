//! The provider: a process on loopback that plays prepared bytes, each event as one HTTP chunk.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    thread,
};

use crate::{
    Result,
    workload::{Pace, Suite, Workload},
};

const HEAD: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
const REFUSAL: &str = "HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n";

pub struct Server {
    pub url: String,
    process: Child,
}

impl Server {
    pub fn start(suite: Suite<'_>) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        match suite {
            Suite::Generated(scale) => command.args(["serve", &scale.to_string()]),
            Suite::Recorded(folder) => command.args(["serve", "recorded", folder]),
        };
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let url = BufReader::new(process.stdout.take().expect("it is piped")).lines().next();
        Ok(Self { url: url.ok_or("the server did not start")??, process })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the server's input, which ends it.
        let _ = self.process.wait();
    }
}

struct Route {
    workload: Workload,
    chunks: Vec<String>,
    whole: String,
}

/// Prints its URL, and serves until its input is closed.
pub fn serve(suite: Suite<'_>) -> Result<()> {
    let routes: &[_] =
        Vec::from_iter(suite.workloads()?.into_iter().chain([Workload::stalled(), Workload::short()]).map(Route::new))
            .leak();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    println!("http://{}", listener.local_addr()?);
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            thread::spawn(move || converse(&socket, routes));
        }
    });
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

fn converse(mut socket: &TcpStream, routes: &[Route]) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut reader = BufReader::with_capacity(1 << 16, socket);
    loop {
        let head: Vec<_> =
            (&mut reader).lines().map_while(io::Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some(name) = head.first().and_then(|line| line.split('/').nth(1)) else { return Ok(()) };
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
        io::copy(&mut (&mut reader).take(length as u64), &mut io::sink())?;
        match routes.iter().find(|route| route.workload.name == name && length >= route.workload.history_bytes()) {
            Some(route) => route.play(socket)?,
            None => socket.write_all(REFUSAL.as_bytes())?,
        }
    }
}

impl Route {
    fn new(workload: Workload) -> Self {
        let events =
            workload.body.split_inclusive("\n\n").chain([""]).map(|event| format!("{:x}\r\n{event}\r\n", event.len()));
        let chunks: Vec<_> = [HEAD.to_owned()].into_iter().chain(events).collect();
        Self { workload, whole: chunks.concat(), chunks }
    }

    fn play(&self, mut socket: &TcpStream) -> io::Result<()> {
        match self.workload.pace {
            Pace::AtOnce => socket.write_all(self.whole.as_bytes()),
            Pace::Stalled => socket.write_all(self.chunks[..self.chunks.len() / 2].concat().as_bytes()),
            Pace::Every(gap) => self.chunks.iter().try_for_each(|chunk| {
                thread::sleep(gap);
                socket.write_all(chunk.as_bytes())
            }),
        }
    }
}
