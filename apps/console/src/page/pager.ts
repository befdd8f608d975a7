import type { Page } from '../api.js';
import { type Columns, el, patch, problem, table } from './dom.js';

type Position = Record<string, string>;

/** A table that shows one page of a list at a time. */
export class Pager<Row> {
  readonly element: HTMLElement;
  readonly #columns: Columns<Row>;
  readonly #empty: string;
  readonly #read: (position: Position) => Promise<Page<Row>>;
  readonly #body = el('div', 'rows');
  readonly #back = el('button', { disabled: true, onclick: () => this.#turn(-1) }, 'Previous');
  readonly #forward = el('button', { disabled: true, onclick: () => this.#turn(1) }, 'Next');
  readonly #buttons = el('nav', { hidden: true }, this.#back, this.#forward);
  /** The positions of the pages turned to, ending with the one on show. */
  #trail: Position[] = [];
  #next: Position | undefined;
  #latestRead = 0;

  constructor(
    columns: Columns<Row>,
    empty: string,
    read: (position: Position) => Promise<Page<Row>>,
  ) {
    this.#columns = columns;
    this.#empty = empty;
    this.#read = read;
    this.element = el('div', 'pager', this.#body, this.#buttons);
  }

  restart(): Promise<void> {
    this.#trail = [];
    return this.refresh();
  }

  async refresh(): Promise<void> {
    const thisRead = ++this.#latestRead;
    let content: HTMLElement;
    let next: Position | undefined;
    try {
      const page = await this.#read(this.#trail.at(-1) ?? {});
      next = page.next;
      content = page.rows.length ? table(this.#columns, page.rows) : el('p', 'empty', this.#empty);
    } catch (error) {
      content = problem(error);
    }
    if (thisRead !== this.#latestRead) return;
    patch(this.#body, el('div', '', content));
    this.#next = next;
    this.#back.disabled = this.#trail.length === 0;
    this.#forward.disabled = !next;
    this.#buttons.hidden = this.#back.disabled && this.#forward.disabled;
  }

  #turn(step: 1 | -1): void {
    if (step < 0) this.#trail.pop();
    else if (this.#next) this.#trail.push(this.#next);
    this.#next = undefined;
    void this.refresh();
  }
}
