//! A small shop on PostgreSQL. Operations that run at once act as if they had run one at a time.
//! Locks are taken in one order: members by id, a product or a voucher, an order, the invoice numbers.
//! A refusal drops its transaction, which rolls it back.

mod bug;
mod members;
mod model;
mod orders;

pub use model::*;
pub use sqlx::Result;
use sqlx::{PgConnection, PgPool, Postgres, Row, postgres::PgArguments, query::Query};

#[derive(Clone)]
pub struct Shop {
    pool: PgPool,
}

impl Shop {
    /// Opens a pool of up to ten connections, and creates the tables if they are missing.
    pub async fn connect(url: &str) -> Result<Shop> {
        let pool = PgPool::connect(url).await?;
        sqlx::raw_sql(include_str!("schema.sql"))
            .execute(&pool)
            .await?;
        Ok(Shop { pool })
    }

    /// Replaces all data.
    pub async fn load(&self, data: Data) -> Result<()> {
        let json = serde_json::to_string(&data).expect("data is JSON");
        sqlx::query("SELECT load($1::jsonb)")
            .bind(json)
            .execute(&self.pool)
            .await
            .map(drop)
    }

    pub async fn state(&self) -> State {
        let json = sqlx::query_scalar::<_, String>("SELECT json FROM state")
            .fetch_one(&self.pool)
            .await;
        serde_json::from_str(&json.expect("the database answers")).expect("the state is JSON")
    }

    pub async fn apply(&self, op: Op) -> Result<Reply> {
        match op {
            Op::SignUp { member } => self.sign_up(member).await,
            Op::Close { member } => self.close(member).await,
            Op::Demote { member } => self.demote(member).await,
            Op::Deposit {
                member,
                key,
                amount,
            } => self.deposit(member, key, amount).await,
            Op::Transfer { from, to, amount } => self.transfer(from, to, amount).await,
            Op::Redeem { member, voucher } => self.redeem(member, voucher).await,
            Op::Buy {
                member,
                product,
                order,
            } => self.buy(member, product, order).await,
            Op::Cancel { order } => self.cancel(order).await,
            Op::Ship { order } => self.ship(order).await,
            Op::Invoice { order } => self.invoice(order).await,
            Op::Reprice { product, by } => self.reprice(product, by).await,
            Op::Report => self.report().await,
        }
    }
}

fn bind<'a>(sql: &'a str, values: &[i32]) -> Query<'a, Postgres, PgArguments> {
    values
        .iter()
        .fold(sqlx::query(sql), |query, value| query.bind(*value))
}

/// Runs a statement, and says whether it found or changed a row.
async fn run(db: &mut PgConnection, sql: &str, values: &[i32]) -> Result<bool> {
    Ok(bind(sql, values).execute(db).await?.rows_affected() > 0)
}

/// Runs a statement, and gives its first row of `N` numbers.
async fn row<const N: usize>(
    db: &mut PgConnection,
    sql: &str,
    values: &[i32],
) -> Result<Option<[i32; N]>> {
    Ok(bind(sql, values)
        .fetch_optional(db)
        .await?
        .map(|row| std::array::from_fn(|i| row.get(i))))
}

/// Runs a statement that gives one number. No row and NULL count as 0.
async fn number(db: &mut PgConnection, sql: &str, values: &[i32]) -> Result<i32> {
    Ok(bind(sql, values)
        .fetch_optional(db)
        .await?
        .and_then(|row| row.get(0))
        .unwrap_or(0))
}

/// Locks a member, and gives the balance.
async fn lock_member(db: &mut PgConnection, id: i32) -> Result<Option<[i32; 1]>> {
    row(
        db,
        "SELECT balance FROM members WHERE id = $1 FOR UPDATE",
        &[id],
    )
    .await
}

async fn credit(db: &mut PgConnection, id: i32, amount: i32) -> Result<i32> {
    number(
        db,
        "UPDATE members SET balance = balance + $2 WHERE id = $1 RETURNING balance",
        &[id, amount],
    )
    .await
}
