/** Describes requests and responses in Kafka's flexible encoding, whose lengths are varints. */
import type { Decoder, Encoder } from './kafkajs.js';

export interface Wire<T> {
  write(to: Encoder, value: T): void;
  read(from: Decoder): T;
}

export type ValueOf<W> = W extends Wire<infer T> ? T : never;
type Fields = Record<string, Wire<unknown>>;
type Values<F extends Fields> = { readonly [Name in keyof F]: ValueOf<F[Name]> };

/** One version of one request. */
export interface Api<Request, Response extends { throttleMs: number }> {
  readonly name: string;
  readonly key: number;
  readonly version: number;
  readonly request: Wire<Request>;
  readonly response: Wire<Response>;
}

export const int8: Wire<number> = { write: (to, n) => to.writeInt8(n), read: (d) => d.readInt8() };

export const int16: Wire<number> = {
  write: (to, value) => to.writeInt16(value),
  read: (from) => from.readInt16(),
};

export const int32: Wire<number> = {
  write: (to, value) => to.writeInt32(value),
  read: (from) => from.readInt32(),
};

export const int64: Wire<number> = {
  write: (to, value) => to.writeInt64(value),
  read: (from) => Number(from.readInt64()),
};

export const flag: Wire<boolean> = {
  write: (to, value) => to.writeInt8(Number(value)),
  read: (from) => from.readInt8() !== 0,
};

/** As hex. */
export const uuid: Wire<string> = {
  write: (to, value) => to.writeBuffer(Buffer.from(value, 'hex')),
  read: (from) => from.readBytes(16).toString('hex'),
};

/** Null reads as empty. What is read is a view, not a copy. */
export const bytes: Wire<Buffer> = {
  write: (to, value) => to.writeUVarInt(value.length + 1).writeBuffer(value),
  read: (from) => from.readBytes(Math.max(0, from.readUVarInt() - 1)),
};

export const text: Wire<string> = {
  write: (to, value) => bytes.write(to, Buffer.from(value)),
  read: (from) => bytes.read(from).toString(),
};

/** A string or array that this client always sends as null, and so the caller leaves out. */
export const unset: Wire<undefined> = { write: (to) => to.writeInt8(0), read: () => undefined };

/** Null reads as empty. */
export function list<T>(item: Wire<T>): Wire<readonly T[]> {
  return {
    write(to, values) {
      to.writeUVarInt(values.length + 1);
      for (const value of values) item.write(to, value);
    },
    read: (from) => Array.from({ length: from.readUVarInt() - 1 }, () => item.read(from)),
  };
}

type Sent<F extends Fields> = Values<{
  [Name in keyof F as F[Name] extends typeof unset ? never : Name]: F[Name];
}>;

/** `tagged` lists optional fields from tag 0 on. They are only read, and other tags are skipped. */
export function struct<F extends Fields, Tagged extends Fields = Record<never, never>>(
  fields: F,
  tagged?: Tagged,
): Wire<Sent<F> & Partial<Values<Tagged>>> {
  const inOrder = Object.entries(fields);
  const byTag = Object.entries<Wire<unknown>>(tagged ?? {});
  return {
    write(to, value: Record<string, unknown>) {
      for (const [name, field] of inOrder) field.write(to, value[name]);
      to.writeUVarInt(0);
    },
    read(from) {
      const value: Record<string, unknown> = {};
      for (const [name, field] of inOrder) value[name] = field.read(from);
      for (let tags = from.readUVarInt(); tags > 0; tags--) {
        const known = byTag[from.readUVarInt()];
        const size = from.readUVarInt();
        if (known) value[known[0]] = known[1].read(from);
        else from.readBytes(size);
      }
      return value as Sent<F> & Partial<Values<Tagged>>;
    },
  };
}

/** The list of topics, each with its partitions, that most requests and responses have. */
export function byTopic<T>(
  partition: Wire<T>,
  topic: Wire<string> = text,
): Wire<readonly { readonly topic: string; readonly partitions: readonly T[] }[]> {
  return list(struct({ topic, partitions: list(partition) }));
}
