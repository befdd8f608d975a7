import type { IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { nameFlaw } from '@acklast/core';
import { HttpError } from './http-error.js';

const MAX_BODY_BYTES = 8192;

/** A call's arguments, checked as they are read. An empty one counts as left out. */
export class Input {
  readonly #values: Readonly<Record<string, unknown>>;

  constructor(values: object) {
    this.#values = { ...values };
  }

  static async fromBody(request: IncomingMessage): Promise<Input> {
    // No form can send this type, and no other site's script can without asking first.
    if (request.headers['content-type']?.split(';')[0] !== 'application/json') {
      throw new HttpError(415, 'send application/json');
    }
    if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) {
      throw new HttpError(413, `give a content-length of at most ${MAX_BODY_BYTES}`);
    }
    const body = await json(request).catch(() => undefined);
    if (typeof body !== 'object' || body === null) throw new HttpError(400, 'send a JSON object');
    return new Input(body);
  }

  optionalName(field: string): string | undefined {
    return (this.#values[field] ?? '') === '' ? undefined : this.name(field);
  }

  name(field: string): string {
    const value = this.#values[field] ?? '';
    if (typeof value !== 'string') throw new HttpError(400, `${field} must be text`);
    const flaw = nameFlaw(value);
    if (flaw) throw new HttpError(400, `${field} ${flaw.detail}`);
    return value;
  }

  integer(field: string, fallback?: number): number {
    const digits = String(this.#values[field] ?? fallback);
    if (!/^\d{1,15}$/.test(digits)) throw new HttpError(400, `${field} must be a whole number`);
    return Number(digits);
  }

  choice<T extends string>(field: string, choices: readonly T[]): T | undefined {
    const value = this.optionalName(field);
    if (value === undefined || choices.includes(value as T)) return value as T | undefined;
    throw new HttpError(400, `${field} must be one of ${choices.join(', ')}`);
  }

  flag(field: string): boolean {
    return this.#values[field] === true;
  }
}
