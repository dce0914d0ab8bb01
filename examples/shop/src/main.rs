//! `shop PORT DATABASE_URL` serves the shop on 127.0.0.1, with a line of JSON for each request and reply.

use serde_json::json;
use shop::{Data, Op, Shop};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(serde::Deserialize)]
enum Request {
    Load(Data),
    Apply(Op),
    State,
}

async fn serve(shop: Shop, mut socket: TcpStream) -> std::io::Result<()> {
    let (input, mut output) = socket.split();
    let mut lines = BufReader::new(input).lines();
    while let Some(line) = lines.next_line().await? {
        let reply = match serde_json::from_str(&line)? {
            Request::Load(data) => json!(shop.load(data).await.map_err(|error| error.to_string())),
            Request::Apply(op) => json!(shop.apply(op).await.map_err(|error| error.to_string())),
            Request::State => json!(shop.state().await),
        };
        output.write_all(format!("{reply}\n").as_bytes()).await?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, port, url] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: shop PORT DATABASE_URL".into());
    };
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let shop = Shop::connect(url).await?;
            let listener = TcpListener::bind(("127.0.0.1", port.parse()?)).await?;
            loop {
                tokio::spawn(serve(shop.clone(), listener.accept().await?.0));
            }
        })
}
