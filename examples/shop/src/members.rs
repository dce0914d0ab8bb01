//! Members and their money.

use crate::{Reply, Reply::*, Result, Shop, bug::Bug, credit, lock_member, number, row, run};

impl Shop {
    pub(crate) async fn sign_up(&self, id: i32) -> Result<Reply> {
        let db = &mut self.pool.acquire().await?;
        let added = if Bug::SignUpCollides.on() {
            !run(db, "SELECT FROM members WHERE id = $1", &[id]).await?
                && run(db, "INSERT INTO members VALUES ($1, 0, false)", &[id]).await?
        } else {
            run(
                db,
                "INSERT INTO members VALUES ($1, 0, false) ON CONFLICT DO NOTHING",
                &[id],
            )
            .await?
        };
        Ok(if added { Done } else { Duplicate })
    }

    /// Removes a member who is no admin and has no open order, and pays out the balance.
    pub(crate) async fn close(&self, id: i32) -> Result<Reply> {
        let mut tx = self.pool.begin().await?;
        if !Bug::OrphanOrder.on() && lock_member(&mut tx, id).await?.is_none() {
            return Ok(NotFound);
        }
        let in_use = "SELECT FROM members m WHERE id = $1
            AND (admin OR EXISTS (SELECT FROM orders WHERE member = m.id AND status = 'Open'))";
        if run(&mut tx, in_use, &[id]).await? {
            return Ok(InUse);
        }
        let removed = row(
            &mut tx,
            "DELETE FROM members WHERE id = $1 RETURNING balance",
            &[id],
        )
        .await?;
        tx.commit()
            .await
            .map(|()| removed.map_or(NotFound, |[balance]| Balance(balance)))
    }

    pub(crate) async fn demote(&self, id: i32) -> Result<Reply> {
        loop {
            match self.try_demote(id).await {
                Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some("40001") => {
                    continue;
                }
                reply => return reply,
            }
        }
    }

    async fn try_demote(&self, id: i32) -> Result<Reply> {
        let level = if Bug::NoAdminLeft.on() {
            "REPEATABLE READ"
        } else {
            "SERIALIZABLE"
        };
        let mut tx = self
            .pool
            .begin_with(format!("BEGIN ISOLATION LEVEL {level}"))
            .await?;
        if !run(
            &mut tx,
            "UPDATE members SET admin = false WHERE id = $1 AND admin",
            &[id],
        )
        .await?
        {
            return Ok(NotFound);
        }
        if !run(&mut tx, "SELECT FROM members WHERE admin", &[]).await? {
            return Ok(LastAdmin);
        }
        tx.commit().await.map(|()| Done)
    }

    /// Pays money in, once for each key.
    pub(crate) async fn deposit(&self, id: i32, key: i32, amount: i32) -> Result<Reply> {
        let mut tx = self.pool.begin().await?;
        let lock = if Bug::LostDeposit.on() {
            ""
        } else {
            "FOR UPDATE"
        };
        let read = format!("SELECT balance FROM members WHERE id = $1 {lock}");
        let Some([balance]) = row(&mut tx, &read, &[id]).await? else {
            return Ok(NotFound);
        };
        if !run(
            &mut tx,
            "INSERT INTO payments VALUES ($1) ON CONFLICT DO NOTHING",
            &[key],
        )
        .await?
        {
            return Ok(Duplicate);
        }
        run(
            &mut tx,
            "UPDATE members SET balance = $2 WHERE id = $1",
            &[id, balance + amount],
        )
        .await?;
        tx.commit().await.map(|()| Balance(balance + amount))
    }

    pub(crate) async fn transfer(&self, from: i32, to: i32, amount: i32) -> Result<Reply> {
        let mut tx = self.pool.begin().await?;
        for id in if from < to || Bug::TransferDeadlock.on() {
            [from, to]
        } else {
            [to, from]
        } {
            if lock_member(&mut tx, id).await?.is_none() {
                return Ok(NotFound);
            }
        }
        if credit(&mut tx, from, -amount).await? < 0 {
            return Ok(TooPoor);
        }
        credit(&mut tx, to, amount).await?;
        tx.commit().await.map(|()| Done)
    }

    pub(crate) async fn redeem(&self, id: i32, voucher: i32) -> Result<Reply> {
        let mut tx = self.pool.begin().await?;
        let Some(_) = lock_member(&mut tx, id).await? else {
            return Ok(NotFound);
        };
        let left = "SELECT uses_left FROM vouchers WHERE id = $1";
        let take = "UPDATE vouchers SET uses_left = uses_left - 1 WHERE id = $1 RETURNING value";
        let value = if Bug::BothGiveBack.on() {
            let db = &mut self.pool.acquire().await?;
            let value = row(db, take, &[voucher]).await?;
            let give_back = "UPDATE vouchers SET uses_left = uses_left + 1 WHERE id = $1";
            let over =
                number(db, left, &[voucher]).await? < 0 && run(db, give_back, &[voucher]).await?;
            value.filter(|_| !over)
        } else {
            let lock = if Bug::VoucherUsedTwice.on() {
                ""
            } else {
                "FOR UPDATE"
            };
            let usable = number(&mut tx, &format!("{left} {lock}"), &[voucher]).await? > 0;
            if usable {
                row(&mut tx, take, &[voucher]).await?
            } else {
                None
            }
        };
        let Some([value]) = value else {
            return Ok(UsedUp);
        };
        let balance = credit(&mut tx, id, value).await?;
        tx.commit().await.map(|()| Balance(balance))
    }
}
