/** SQL with its values kept apart. A Statement inside another is spliced in; all else is bound. */
export class Statement {
  readonly #parts: readonly string[];
  readonly #values: readonly unknown[];

  constructor(parts: readonly string[], values: readonly unknown[]) {
    this.#parts = parts;
    this.#values = values;
  }

  includes(part: Statement): boolean {
    return this.#values.some(
      (value) => value === part || (value instanceof Statement && value.includes(part)),
    );
  }

  /** Returns the text, and appends the bound values to `bound`. */
  render(bound: unknown[]): string {
    return this.#values.reduce<string>((text, value, index) => {
      const piece = value instanceof Statement ? value.render(bound) : `$${bound.push(value)}`;
      return text + piece + this.#parts[index + 1];
    }, this.#parts[0] ?? '');
  }
}

export function sql(parts: TemplateStringsArray, ...values: unknown[]): Statement {
  return new Statement(parts, values);
}

export function integers(values: readonly (number | null)[]): Statement {
  const items = values.includes(null) ? values.map(String) : values;
  return sql`${`{${items.join(',')}}`}::int8[]`;
}

export function texts(values: readonly (string | null | undefined)[]): Statement {
  return sql`${binaryArray(TEXT_OID, values)}::text[]`;
}

export function blobs(values: readonly (Uint8Array | null)[]): Statement {
  return sql`${binaryArray(BYTEA_OID, values)}::bytea[]`;
}

export function interval(ms: number | Statement): Statement {
  return sql`(${ms}::float8 * interval '1 millisecond')`;
}

/** Text from outside, such as an error message, made safe for a text column. */
export function storable(text: string): string {
  return text.slice(0, 4000).toWellFormed().replaceAll('\0', '\uFFFD');
}

const BYTEA_OID = 17;
const TEXT_OID = 25;
const HEADER_BYTES = 20;

/** PostgreSQL's binary array format, which neither side has to quote or parse. */
function binaryArray(
  oid: number,
  values: readonly (string | Uint8Array | null | undefined)[],
): Buffer {
  let room = HEADER_BYTES;
  for (const value of values) room += 4 + (value?.length ?? 0) * (oid === TEXT_OID ? 3 : 1);
  const buffer = Buffer.allocUnsafe(room);
  // One dimension, a null flag that is not read, the element type, the length, the lower bound.
  for (const [index, field] of [1, 0, oid, values.length, 1].entries()) {
    buffer.writeInt32BE(field, index * 4);
  }
  let end = HEADER_BYTES;
  for (const value of values) {
    let size = -1;
    if (typeof value === 'string') size = writeText(buffer, value, end + 4);
    else if (value) {
      buffer.set(value, end + 4);
      size = value.length;
    }
    end = buffer.writeInt32BE(size, end) + Math.max(size, 0);
  }
  return buffer.subarray(0, end);
}

/** Copying a short ASCII name here takes a third of the time of a call into Node's encoder. */
function writeText(buffer: Buffer, text: string, at: number): number {
  if (text.length > 64) return buffer.write(text, at);
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code > 0x7f) return buffer.write(text, at);
    buffer[at + index] = code;
  }
  return text.length;
}
