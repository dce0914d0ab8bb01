//! Times each order that the gate runs, from its load to its state. Right after each, it times the same
//! data and operations one at a time, on connections that go past the gate.

#[path = "../tests/races.rs"]
mod races;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use query_integrity::{Gate, Operations, Relation, Result, Test};
use shop::{Data, Op, Shop};

struct Run {
    began: Instant,
    data: Data,
    ops: Vec<Op>,
    running: usize,
    has_overlapped: bool,
}

impl Run {
    fn new(data: Data) -> Self {
        Self {
            began: Instant::now(),
            data,
            ops: Vec::new(),
            running: 0,
            has_overlapped: false,
        }
    }
}

async fn one_at_a_time(shop: &Shop, run: Run) -> Result<Duration> {
    let began = Instant::now();
    shop.load(run.data).await?;
    for op in run.ops {
        shop.apply(op).await?;
    }
    shop.state().await;
    Ok(began.elapsed())
}

fn main() -> Result<()> {
    let url = std::env::var("POSTGRES_URL").map_err(|_| "POSTGRES_URL must name a server")?;
    let times = Rc::new(RefCell::new(Vec::new()));
    let recorded = times.clone();
    Test::new("gate", Relation::Serial)
        .seed(1)
        .cases(48)
        .try_run_async(async || -> Result<_> {
            let gate = Gate::to(&url)?;
            let (gated, direct) = (Shop::connect(gate.url()).await?, Shop::connect(&url).await?);
            Ok(
                Operations::on_async((gated, RefCell::new(Run::new(Data::default()))))
                    .data(races::data(), async |(shop, run), data| {
                        run.replace(Run::new(data.clone()));
                        shop.load(data).await
                    })
                    .op(
                        "sign up",
                        races::member().prop_map(|member| Op::SignUp { member }),
                    )
                    .op(
                        "close",
                        races::member().prop_map(|member| Op::Close { member }),
                    )
                    .op(
                        "demote",
                        races::member().prop_map(|member| Op::Demote { member }),
                    )
                    .op("deposit", races::deposit())
                    .op("transfer", races::transfer())
                    .op("redeem", races::redeem())
                    .op("buy", races::buy())
                    .op(
                        "cancel",
                        races::order().prop_map(|order| Op::Cancel { order }),
                    )
                    .op("ship", races::order().prop_map(|order| Op::Ship { order }))
                    .op(
                        "invoice",
                        races::order().prop_map(|order| Op::Invoice { order }),
                    )
                    .op("reprice", races::reprice())
                    .op("report", Just(Op::Report))
                    .apply(async |(shop, run), op| {
                        {
                            let mut run = run.borrow_mut();
                            run.ops.push(op);
                            run.running += 1;
                            run.has_overlapped |= run.running > 1;
                        }
                        let reply = shop.apply(op).await;
                        run.borrow_mut().running -= 1;
                        reply
                    })
                    .state(async move |(shop, run)| -> Result<_> {
                        let state = shop.state().await;
                        let run = run.replace(Run::new(Data::default()));
                        if run.has_overlapped {
                            let pair = [run.began.elapsed(), one_at_a_time(&direct, run).await?];
                            recorded.borrow_mut().push(pair);
                        }
                        Ok(state)
                    })
                    .gate(gate),
            )
        })?;
    let times = times.take();
    let mean =
        |side: usize| times.iter().map(|pair| pair[side]).sum::<Duration>() / times.len() as u32;
    let (gated, direct) = (mean(0), mean(1));
    println!(
        "{} orders: {gated:.2?} through the gate, {direct:.2?} one at a time without it",
        times.len()
    );
    println!("ratio {:.2}", gated.div_duration_f64(direct));
    Ok(())
}
