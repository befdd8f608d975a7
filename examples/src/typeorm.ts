// Books each shipment from JetStream once, through TypeORM.
import { createInbox, joinPool } from 'acklast';
import { natsSource } from 'acklast/nats';
import pg from 'pg';
import { Column, DataSource, Entity, PrimaryColumn } from 'typeorm';
import { z } from 'zod';

const { DATABASE_URL, NATS_URL: url = '', SOURCE = 'shipments' } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });

@Entity('shipments')
class Shipment {
  @PrimaryColumn({ name: 'order_id' }) order!: string;
  @Column() carrier!: string;
}

const db = new DataSource({ type: 'postgres', driver: joinPool(pool), entities: [Shipment] });
await db.initialize();

const inbox = createInbox({
  name: 'shipments',
  pool,
  source: natsSource({ url, name: SOURCE }),
  schema: z.object({ id: z.string(), order: z.string(), carrier: z.string() }),
  id: (shipment) => shipment.id,
  async handle({ order, carrier }) {
    await db.getRepository(Shipment).save({ order, carrier });
  },
});

process.once('SIGTERM', inbox.stop);
await inbox.run();
await pool.end();
