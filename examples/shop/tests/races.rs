//! Needs a PostgreSQL at `POSTGRES_URL`. `BUG=1` to `BUG=12` switch a race on, and `NO_GATE=1` leaves the gate out.

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use query_integrity::{Gate, Operations, Result, Subject, metamorphic};
use shop::{Data, Member, Op, Order, Product, Shop, Status, Voucher};

#[metamorphic(serial)]
async fn races() -> Result<impl Subject> {
    let url = std::env::var("POSTGRES_URL").map_err(|_| "POSTGRES_URL must name a server")?;
    let gate = (std::env::var_os("NO_GATE").is_none())
        .then(|| Gate::to(&url))
        .transpose()?;
    let shop = Operations::on_async(Shop::connect(gate.as_ref().map_or(&url, Gate::url)).await?)
        .data(data(), async |shop, data| shop.load(data).await)
        .op("sign up", member().prop_map(|member| Op::SignUp { member }))
        .op("close", member().prop_map(|member| Op::Close { member }))
        .op("demote", member().prop_map(|member| Op::Demote { member }))
        .op("deposit", deposit())
        .op("transfer", transfer())
        .op("redeem", redeem())
        .op("buy", buy())
        .op("cancel", order().prop_map(|order| Op::Cancel { order }))
        .op("ship", order().prop_map(|order| Op::Ship { order }))
        .op("invoice", order().prop_map(|order| Op::Invoice { order }))
        .op("reprice", reprice())
        .op("report", Just(Op::Report))
        .apply(async |shop, op| shop.apply(op).await)
        .state(async |shop| shop.state().await);
    Ok(match gate {
        Some(gate) => shop.gate(gate),
        None => shop,
    })
}

// The data and the operations share a few keys, so that they meet. Amounts are small, so that things run out.

fn key() -> impl Strategy<Value = i32> {
    0..2
}

pub fn member() -> impl Strategy<Value = i32> {
    prop_oneof![4 => key(), 1 => Just(2)]
}

pub fn order() -> impl Strategy<Value = i32> {
    0..3
}

pub fn deposit() -> impl Strategy<Value = Op> {
    (member(), key(), 1..3).prop_map(|(member, key, amount)| Op::Deposit {
        member,
        key,
        amount,
    })
}

pub fn transfer() -> impl Strategy<Value = Op> {
    (member(), member(), 1..4).prop_map(|(from, to, amount)| Op::Transfer { from, to, amount })
}

pub fn redeem() -> impl Strategy<Value = Op> {
    (member(), key()).prop_map(|(member, voucher)| Op::Redeem { member, voucher })
}

pub fn buy() -> impl Strategy<Value = Op> {
    (member(), key(), 1..5).prop_map(|(member, product, order)| Op::Buy {
        member,
        product,
        order,
    })
}

pub fn reprice() -> impl Strategy<Value = Op> {
    (key(), prop_oneof![1..3, Just(-1)]).prop_map(|(product, by)| Op::Reprice { product, by })
}

/// The rows 0, 1 and so on, each of which is there with its own chance.
fn rows<S: Strategy, Row: std::fmt::Debug>(
    chances: &[f64],
    fields: impl Fn() -> S,
    row: fn(i32, S::Value) -> Row,
) -> impl Strategy<Value = Vec<Row>> {
    let rows = Vec::from_iter(chances.iter().map(|&chance| weighted(chance, fields())));
    rows.prop_map(move |rows| {
        (0..)
            .zip(rows)
            .filter_map(|(id, fields)| Some(row(id, fields?)))
            .collect()
    })
}

pub fn data() -> impl Strategy<Value = Data> {
    let status = || prop_oneof![4 => Just(Status::Open), 1 => Just(Status::Shipped), 1 => Just(Status::Cancelled)];
    (
        rows(
            &[0.9, 0.9, 0.3],
            || (0..6, any::<bool>()),
            |id, (balance, admin)| Member { id, balance, admin },
        ),
        rows(
            &[0.9, 0.9],
            || (0..3, 1..3),
            |id, (stock, price)| Product { id, stock, price },
        ),
        rows(
            &[0.9, 0.9],
            || (0..3, 1..3),
            |id, (uses_left, value)| Voucher {
                id,
                uses_left,
                value,
            },
        ),
        rows(
            &[0.7, 0.7],
            move || (key(), key(), 1..3, status(), weighted(0.2, Just(()))),
            |reference, (member, product, paid, status, invoiced)| Order {
                reference,
                member,
                product,
                paid,
                status,
                invoice: invoiced.map(|()| reference + 1),
            },
        ),
        vec(key(), 0..2),
    )
        .prop_map(|(members, products, vouchers, orders, payments)| Data {
            members,
            products,
            vouchers,
            orders,
            payments,
        })
}
