// Takes orders over HTTP. Each is saved through Prisma, and announced in the same transaction.
import { createServer, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { context, propagation, SpanKind, trace } from '@opentelemetry/api';
import { PrismaPg } from '@prisma/adapter-pg';
import { createOutbox } from 'acklast';
import { amqpPublisher } from 'acklast/amqp';
import pg from 'pg';
import { z } from 'zod';
import { Prisma, PrismaClient } from '../generated/client.js';
import { tracing } from './tracing.js';

const { DATABASE_URL, AMQP_URL: url = '', SOURCE = 'orders', PORT = '3000' } = process.env;
const line = z.object({ sku: z.string(), cents: z.number().int() });
const Order = z.object({ id: z.string(), customer: z.string(), lines: z.array(line) });

const pool = new pg.Pool({ connectionString: DATABASE_URL });
const prisma = new PrismaClient({ adapter: new PrismaPg(pool) });
const outbox = createOutbox({
  name: 'orders',
  pool,
  publisher: amqpPublisher({ url, name: SOURCE }),
});

async function place({ id, customer, lines }: z.infer<typeof Order>): Promise<void> {
  const cents = lines.reduce((sum, each) => sum + each.cents, 0);
  await prisma.$transaction(async (db) => {
    await db.order.create({ data: { id, customer, lines: { create: lines } } });
    await outbox.publish(db, { id, cents }, { key: customer });
  });
}

async function statusFor(request: IncomingMessage): Promise<number> {
  try {
    await place(Order.parse(JSON.parse(await text(request))));
    return 201;
  } catch (error) {
    if (error instanceof SyntaxError || error instanceof z.ZodError) return 400;
    // A caller that got no answer sends its order again.
    if (error instanceof Prisma.PrismaClientKnownRequestError && error.code === 'P2002') return 200;
    console.error(error);
    return 503;
  }
}

const tracer = trace.getTracer('orders');
const server = createServer((request, response) => {
  const caller = propagation.extract(context.active(), request.headers);
  tracer.startActiveSpan('POST /orders', { kind: SpanKind.SERVER }, caller, async (span) => {
    response.writeHead(await statusFor(request)).end();
    span.end();
  });
});

process.once('SIGTERM', () => server.close(outbox.stop));
const running = outbox.run();
await outbox.started;
server.listen(Number(PORT), '127.0.0.1');
await running;
await Promise.all([pool.end(), tracing.shutdown()]);
