import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import type { Page } from '../api/context.js';
import { Loaded, Table, type TableProps } from './parts.js';
import { change, currentRoute } from './route.js';
import { figure } from './text.js';
import type { Call } from './use-call.js';

interface PagerProps<Row> extends TableProps<Row> {
  /** The key of the route that holds its cursor. */
  readonly place: string;
  readonly label: string;
  readonly call: Call<Page<Row>>;
  readonly empty: ComponentChildren;
}

/** One page of a list. A cursor only leads forward, so the tab remembers where each was reached from. */
export function Pager<Row>({ place, label, call, empty, ...table }: PagerProps<Row>): VNode {
  const cursor = currentRoute()[place];
  const { rows = [], next, total, before = 0 } = call.data ?? {};
  const previous = sessionStorage.getItem(`${place} ${cursor}`) ?? undefined;

  const isPastTheEnd = call.isCurrent && call.data?.rows.length === 0 && cursor !== undefined;
  useLayoutEffect(() => {
    if (isPastTheEnd) change({ [place]: previous }, 'replaceState');
  }, [isPastTheEnd, place, previous]);

  function forward(): void {
    if (next === undefined || !call.isCurrent) return;
    sessionStorage.setItem(`${place} ${next}`, cursor ?? '');
    change({ [place]: next });
  }

  // A button that is `disabled` would drop the focus.
  return (
    <div class="pager" tabIndex={-1}>
      <Loaded call={call}>
        {() =>
          rows.length > 0 ? (
            <Table {...table} rows={rows} />
          ) : (
            <p class="empty">{cursor ? 'Loading…' : empty}</p>
          )
        }
      </Loaded>
      {(cursor !== undefined || next !== undefined) && (
        <nav aria-label={label}>
          {total !== undefined && rows.length > 0 && (
            <span class="hint">
              {figure(before + 1)}–{figure(before + rows.length)} of {figure(total)}
            </span>
          )}
          <button
            type="button"
            aria-disabled={!cursor}
            onClick={() => change({ [place]: undefined })}
          >
            First
          </button>
          <button
            type="button"
            aria-disabled={!cursor}
            onClick={() => change({ [place]: previous })}
          >
            Previous
          </button>
          <button type="button" aria-disabled={next === undefined} onClick={forward}>
            Next
          </button>
        </nav>
      )}
    </div>
  );
}
