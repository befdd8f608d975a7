import { ageOf } from '@acklast/worker';
import { InvalidArgumentError } from 'commander';

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/;

/** Parses a time: `now`, an age, or ISO 8601, which is in UTC unless it has an offset. */
export function moment(text: string): Date {
  if (text === 'now') return new Date();
  const ago = ageOf(text);
  if (ago !== undefined) return new Date(Date.now() - ago);
  const [, day, clock = '00:00', zone = 'Z'] = ISO_TIME.exec(text) ?? [];
  const date = new Date(`${day}T${clock}${zone}`);
  // Date reads 30 February as a day in March.
  if (day && !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day)) {
    return date;
  }
  throw new InvalidArgumentError('Give now, an age such as 30m, 2h or 7d, or an ISO 8601 time.');
}
