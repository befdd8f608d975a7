import { describeError } from '@acklast/core';

/** One line for any thrown value, without the logins of any URLs in it or control characters. */
export function safeMessage(error: unknown): string {
  return describeError(error)
    .replace(/:\/\/.*@/, '://***@')
    .replace(/(password=)[^&'"]*/gi, '$1***')
    .replace(/\p{Cc}/gu, ' ');
}
