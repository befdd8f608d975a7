import { describeError } from '@acklast/core';

/** Hides the logins of any URLs in each line. */
export function withoutLogins(text: string): string {
  return text.replace(/:\/\/.*@/g, '://***@').replace(/(password=)[^&'"]*/gi, '$1***');
}

/** One line for any thrown value, without logins or control characters. */
export function safeMessage(error: unknown): string {
  return withoutLogins(describeError(error)).replace(/\p{Cc}/gu, ' ');
}
