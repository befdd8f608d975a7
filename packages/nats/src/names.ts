import { createHash } from 'node:crypto';
import { SettingsError } from '@acklast/core';

const MAX_SUBJECT_BYTES = 255;

export function checkSubject(subject: string): void {
  const tokens = subject.split('.');
  const wellFormed =
    subject.isWellFormed() &&
    !/[\s\p{Cc}]/u.test(subject) &&
    !tokens.includes('') &&
    !tokens.slice(0, -1).includes('>') &&
    Buffer.byteLength(subject) <= MAX_SUBJECT_BYTES;
  if (!wellFormed) {
    throw new SettingsError(
      `${JSON.stringify(subject)} is not a NATS subject: use words without spaces, ` +
        `joined by dots, of at most ${MAX_SUBJECT_BYTES} bytes in all`,
    );
  }
}

export function hasWildcard(subject: string): boolean {
  return subject.split('.').some((token) => token === '*' || token === '>');
}

/** Whether `pattern` matches everything that `subject` does. Both may have wildcards. */
export function covers(pattern: string, subject: string): boolean {
  const wanted = subject.split('.');
  const tokens = pattern.split('.');
  for (const [index, token] of tokens.entries()) {
    const other = wanted[index];
    if (other === undefined) return false;
    if (token === '>') return true;
    if (token !== other && (token !== '*' || other === '>')) return false;
  }
  return tokens.length === wanted.length;
}

/** A stream's name is also a folder's, and some file systems ignore case. */
export function streamName(subject: string): string {
  return /^[a-z\d-]{1,64}$/.test(subject) ? subject : hashedName(subject);
}

export function durableName(group: string): string {
  if (group === '') throw new SettingsError('the group name is empty');
  return /^[^\s\p{C}.*>/\\]+$/u.test(group) && Buffer.byteLength(group) <= 200
    ? group
    : hashedName(group);
}

function hashedName(text: string): string {
  const readable = text.slice(0, 40).replace(/[^A-Za-z\d-]/g, '_');
  return `${readable}_${createHash('sha256').update(text).digest('hex').slice(0, 16)}`;
}
