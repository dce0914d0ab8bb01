//! What goes in and what comes out. Callers choose every key, so nothing here is generated.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    pub members: Vec<Member>,
    pub products: Vec<Product>,
    pub vouchers: Vec<Voucher>,
    pub orders: Vec<Order>,
    /// The keys of the deposits that were already made.
    pub payments: Vec<i32>,
}

/// All data, each list sorted by its key.
pub type State = Data;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub id: i32,
    pub balance: i32,
    pub admin: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Product {
    pub id: i32,
    pub stock: i32,
    pub price: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Voucher {
    pub id: i32,
    pub uses_left: i32,
    pub value: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub reference: i32,
    pub member: i32,
    pub product: i32,
    pub paid: i32,
    pub status: Status,
    pub invoice: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Open,
    Shipped,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Op {
    SignUp {
        member: i32,
    },
    Close {
        member: i32,
    },
    Demote {
        member: i32,
    },
    Deposit {
        member: i32,
        key: i32,
        amount: i32,
    },
    Transfer {
        from: i32,
        to: i32,
        amount: i32,
    },
    Redeem {
        member: i32,
        voucher: i32,
    },
    Buy {
        member: i32,
        product: i32,
        order: i32,
    },
    Cancel {
        order: i32,
    },
    Ship {
        order: i32,
    },
    Invoice {
        order: i32,
    },
    Reprice {
        product: i32,
        by: i32,
    },
    Report,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Balance(i32),
    Price(i32),
    Invoice(i32),
    Report {
        balances: i32,
        stock: i32,
        takings: i32,
        invoices: i32,
    },
    // The rest are refusals, which change nothing.
    NotFound,
    Duplicate,
    InUse,
    LastAdmin,
    TooPoor,
    SoldOut,
    UsedUp,
    NotOpen,
}
