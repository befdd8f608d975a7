import { followPointer } from './chart.js';
import { byId, type Child, el, fill, problem } from './dom.js';
import { eventDetail } from './event.js';
import { refreshOverview } from './overview.js';
import { parkedDetail, parkedList } from './parked.js';
import { stockDetail, stockList } from './stock.js';

const REFRESH_MS = 1000;

interface Detail {
  readonly kind: string;
  readonly title: string;
  load(): Promise<Child[]>;
}

/** The URL's fragment names what the detail pane shows, so it can be shared and gone back to. */
function routedDetail(): Detail | undefined {
  const route = Object.fromEntries(new URLSearchParams(window.location.hash.slice(1)));
  const { sku, location = 'default', event, parked } = route;
  if (sku) return { kind: 'Stock', title: sku, load: () => stockDetail(sku, location) };
  if (event) return { kind: 'Event', title: event, load: () => eventDetail(event) };
  if (parked)
    return { kind: 'Parked message', title: `#${parked}`, load: () => parkedDetail(parked) };
  return undefined;
}

async function showDetail(): Promise<void> {
  const detail = routedDetail();
  const pane = byId('detail');
  pane.hidden = !detail;
  // A slow answer for an earlier route lands in an element that has left the page.
  const body = el('div', '', detail && el('p', 'empty', 'Loading…'));
  fill(byId('detail-body'), body);
  if (!detail) return;
  fill(byId('detail-kind'), detail.kind);
  fill(byId('detail-title'), detail.title);
  pane.focus({ preventScroll: true });
  fill(body, ...(await detail.load().catch((error: unknown) => [problem(error)])));
}

function go(fragment: string): void {
  if (window.location.hash.slice(1) === fragment) void showDetail();
  else window.location.hash = fragment;
}

/** Waits at least twice as long as a round took, so a slow database is not kept busy. */
async function keepRefreshing(): Promise<void> {
  const startedAt = performance.now();
  if (!document.hidden) {
    await refreshOverview();
    await Promise.all([stockList.refresh(), parkedList.refresh()]);
  }
  const tookMs = performance.now() - startedAt;
  setTimeout(keepRefreshing, Math.min(Math.max(REFRESH_MS - tookMs, tookMs * 2), 10 * REFRESH_MS));
}

byId('stock').append(stockList.element);
byId('parked').append(parkedList.element);
byId('prefix').oninput = () => stockList.restart();
byId('reason').onchange = () => parkedList.restart();
byId('range').onchange = refreshOverview;
byId('inbox').onchange = () => Promise.all([refreshOverview(), parkedList.restart()]);
byId('lookup').onsubmit = (submission) => {
  submission.preventDefault();
  go(String(new URLSearchParams({ event: byId<HTMLInputElement>('event-id').value })));
};
byId('reload').onclick = showDetail;
byId('close').onclick = () => go('');
byId('detail').onkeydown = ({ key }) => {
  if (key === 'Escape') go('');
};
window.onhashchange = showDetail;

followPointer();
void showDetail();
void keepRefreshing();
