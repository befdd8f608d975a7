import { setTimeout as sleep } from 'node:timers/promises';
import { describeError, SettingsError } from '@acklast/core';
import { errorType, isRefusedLogin } from './kafkajs.js';
import type { Target } from './settings.js';

/** What a cluster answers while a new topic or the first group is being set up. */
const NOT_READY = [
  'UNKNOWN_TOPIC_OR_PARTITION',
  'LEADER_NOT_AVAILABLE',
  'NOT_LEADER_FOR_PARTITION',
  'OFFSET_NOT_AVAILABLE',
  'GROUP_COORDINATOR_NOT_AVAILABLE',
  'GROUP_LOAD_IN_PROGRESS',
  'NOT_COORDINATOR_FOR_GROUP',
];
const READY_WITHIN_MS = 20_000;

const SETTINGS_ADVICE: Record<string, string> = {
  TOPIC_AUTHORIZATION_FAILED: 'this user may not use the topic; grant it Read or Write',
  GROUP_AUTHORIZATION_FAILED: 'this user may not use the consumer group; grant it Read',
  UNSUPPORTED_SASL_MECHANISM: "the broker does not offer this SASL mechanism; set the URL's ?sasl=",
  ILLEGAL_SASL_STATE: 'this listener takes no login; remove the user from the URL',
  INVALID_SESSION_TIMEOUT:
    "the lease must lie between the broker's group.min.session.timeout.ms and group.max.session.timeout.ms",
  INVALID_GROUP_ID: 'the broker refuses this group name; choose another',
  INCONSISTENT_GROUP_PROTOCOL:
    'the group has members that cannot share it with acklast; stop them or choose another group',
};

const ADVICE: Record<string, string> = {
  UNKNOWN_TOPIC_OR_PARTITION: 'the topic no longer exists',
  MESSAGE_TOO_LARGE: "a message is too large for the topic; raise the topic's max.message.bytes",
};

/** Repeats `step` for as long as the cluster says that it is not ready, within a deadline. */
export async function whenReady<T>(step: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + READY_WITHIN_MS;
  for (;;) {
    try {
      return await step();
    } catch (error) {
      if (!NOT_READY.includes(errorType(error)) || Date.now() > deadline) throw error;
      await sleep(50);
    }
  }
}

/** Turns any failure into one line, and into a `SettingsError` if trying again cannot help. */
export function explain(error: unknown, target: Target): Error {
  if (error instanceof SettingsError) return error;
  const where = target.description;
  const fix = error instanceof Error ? settingToFix(error, target) : undefined;
  if (fix) return new SettingsError(`${where}: ${fix}`);
  return new Error(`${where}: ${ADVICE[errorType(error)] ?? describeError(error)}`, {
    cause: error,
  });
}

function settingToFix(error: Error, { sasl }: Target): string | undefined {
  if (isRefusedLogin(error)) {
    return `the ${sasl?.mechanism} login was refused; check the user, the password and the URL's ?sasl=`;
  }
  const code = String((error as NodeJS.ErrnoException).code);
  if (/ALERT.*(CERTIFICATE|UNKNOWN_CA)/.test(code)) {
    return `the broker wants a client certificate that it trusts (${code})`;
  }
  if (/CERT|UNABLE_TO_VERIFY|INVALID_CA|INVALID_PURPOSE/.test(code)) {
    return `the broker's certificate is not trusted (${code}); check the CA and the host name`;
  }
  return SETTINGS_ADVICE[errorType(error)];
}
