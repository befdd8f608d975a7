import type { API } from '../api.js';
import { byId } from './dom.js';

type Reads = typeof API.GET;
type Actions = typeof API.POST;

/** Not a cookie, so the browser never sends it on another site's behalf. */
const TOKEN_KEY = 'acklast-token';
const TIMEOUT_MS = 20_000;

export function get<Name extends keyof Reads>(
  name: Name,
  query: Record<string, string>,
): ReturnType<Reads[Name]> {
  return call(`api/${name}?${new URLSearchParams(query)}`, {}) as ReturnType<Reads[Name]>;
}

export function post<Name extends keyof Actions>(
  name: Name,
  body: object,
): ReturnType<Actions[Name]> {
  const init = { method: 'POST', body: JSON.stringify(body) };
  return call(`api/${name}`, init) as ReturnType<Actions[Name]>;
}

async function call(url: string, init: RequestInit): Promise<unknown> {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = {
    'content-type': 'application/json',
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url, { ...init, headers, signal }).catch(() => {
    throw new Error('the console does not answer');
  });
  if (response.status === 401) askForToken(token !== null);
  const body = await response.json().catch(() => ({ error: `status ${response.status}` }));
  if (!response.ok) throw new Error(body.error);
  return body;
}

function askForToken(wasWrong: boolean): void {
  const dialog = byId<HTMLDialogElement>('sign-in');
  if (dialog.open) return;
  byId('wrong-token').hidden = !wasWrong;
  dialog.onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem(TOKEN_KEY, byId<HTMLInputElement>('token').value);
    location.reload();
  };
  dialog.showModal();
}
