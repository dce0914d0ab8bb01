//! Products, orders and the report.

use crate::{Reply, Reply::*, Result, Shop, bug::Bug, credit, lock_member, number, row, run};

impl Shop {
    pub(crate) async fn buy(&self, member: i32, product: i32, order: i32) -> Result<Reply> {
        let mut tx = self.pool.begin().await?;
        let Some(_) = lock_member(&mut tx, member).await? else {
            return Ok(NotFound);
        };
        let mut take =
            "UPDATE products SET stock = stock - 1 WHERE id = $1 AND stock > 0 RETURNING price";
        if Bug::Oversell.on()
            && run(
                &mut tx,
                "SELECT FROM products WHERE id = $1 AND stock > 0",
                &[product],
            )
            .await?
        {
            take = "UPDATE products SET stock = stock - 1 WHERE id = $1 RETURNING price";
        }
        let Some([price]) = row(&mut tx, take, &[product]).await? else {
            return Ok(SoldOut);
        };
        let balance = credit(&mut tx, member, -price).await?;
        if balance < 0 {
            return Ok(TooPoor);
        }
        let insert = "INSERT INTO orders (reference, member, product, paid) VALUES ($1, $2, $3, $4)
            ON CONFLICT DO NOTHING";
        if !run(&mut tx, insert, &[order, member, product, price]).await? {
            return Ok(Duplicate);
        }
        tx.commit().await.map(|()| Balance(balance))
    }

    /// Refunds an open order, and puts the item back.
    pub(crate) async fn cancel(&self, order: i32) -> Result<Reply> {
        let mut tx = self.pool.begin().await?;
        let read = "SELECT member, product, paid FROM orders WHERE reference = $1"; // these never change
        let Some([member, product, paid]) = row(&mut tx, read, &[order]).await? else {
            return Ok(NotFound);
        };
        let Some(_) = lock_member(&mut tx, member).await? else {
            return Ok(NotFound);
        };
        run(
            &mut tx,
            "UPDATE products SET stock = stock + 1 WHERE id = $1",
            &[product],
        )
        .await?;
        let cancel =
            "UPDATE orders SET status = 'Cancelled' WHERE reference = $1 AND status = 'Open'";
        if !run(&mut tx, cancel, &[order]).await? {
            return Ok(NotOpen);
        }
        let balance = credit(&mut tx, member, paid).await?;
        tx.commit().await.map(|()| Balance(balance))
    }

    pub(crate) async fn ship(&self, order: i32) -> Result<Reply> {
        let db = &mut self.pool.acquire().await?;
        let guard = if Bug::ShipsCancelled.on() {
            "status <> 'Shipped'"
        } else {
            "status = 'Open'"
        };
        let ship = format!("UPDATE orders SET status = 'Shipped' WHERE reference = $1 AND {guard}");
        let open = run(
            db,
            "SELECT FROM orders WHERE reference = $1 AND status = 'Open'",
            &[order],
        )
        .await?;
        Ok(if open && run(db, &ship, &[order]).await? {
            Done
        } else {
            NotOpen
        })
    }

    /// Gives an order the next invoice number, unless it has one.
    pub(crate) async fn invoice(&self, order: i32) -> Result<Reply> {
        let mut tx = self.pool.begin().await?;
        let read = "SELECT coalesce(invoice, 0) FROM orders WHERE reference = $1 FOR UPDATE";
        let Some([mut invoice]) = row(&mut tx, read, &[order]).await? else {
            return Ok(NotFound);
        };
        if invoice == 0 {
            if !Bug::SameInvoiceNumber.on() {
                run(&mut tx, "SELECT pg_advisory_xact_lock(1)", &[]).await?;
            }
            invoice = number(&mut tx, "SELECT max(invoice) FROM orders", &[]).await? + 1;
            run(
                &mut tx,
                "UPDATE orders SET invoice = $2 WHERE reference = $1",
                &[order, invoice],
            )
            .await?;
        }
        tx.commit().await.map(|()| Invoice(invoice))
    }

    pub(crate) async fn reprice(&self, product: i32, by: i32) -> Result<Reply> {
        let db = &mut self.pool.acquire().await?;
        let read = "SELECT price, version FROM products WHERE id = $1";
        let write =
            "UPDATE products SET price = $2, version = version + 1 WHERE id = $1 AND version = $3";
        let mut tries = 0;
        loop {
            let Some([old, version]) = row(db, read, &[product]).await? else {
                return Ok(NotFound);
            };
            let price = (old + by).max(0);
            tries += 1;
            if run(db, write, &[product, price, version]).await?
                || Bug::RetriesRunOut.on() && tries == 2
            {
                return Ok(Price(price));
            }
        }
    }

    pub(crate) async fn report(&self) -> Result<Reply> {
        let level = if Bug::ReportWithoutSnapshot.on() {
            "READ COMMITTED"
        } else {
            "REPEATABLE READ"
        };
        let mut tx = self
            .pool
            .begin_with(format!("BEGIN READ ONLY, ISOLATION LEVEL {level}"))
            .await?;
        let balances = number(&mut tx, "SELECT sum(balance)::int FROM members", &[]).await?;
        let stock = number(&mut tx, "SELECT sum(stock)::int FROM products", &[]).await?;
        let takings = number(
            &mut tx,
            "SELECT sum(paid)::int FROM orders WHERE status <> 'Cancelled'",
            &[],
        )
        .await?;
        let invoices = number(&mut tx, "SELECT count(invoice)::int FROM orders", &[]).await?;
        tx.commit().await.map(|()| Report {
            balances,
            stock,
            takings,
            invoices,
        })
    }
}
