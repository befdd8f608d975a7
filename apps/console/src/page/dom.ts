// Everything on the page is built here from text nodes, so no content is ever parsed as markup.

export type Child = Node | string | false | null | undefined;

/** Control characters but for line breaks and tabs, and the marks that reorder text. */
const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu;

function visible(text: string): string {
  return text.replace(
    INVISIBLE,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function fill(parent: Element, ...children: Child[]): void {
  const present = children.filter((child): child is Node | string => Boolean(child));
  parent.replaceChildren(
    ...present.map((each) => (typeof each === 'string' ? visible(each) : each)),
  );
}

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> | string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (typeof properties !== 'string') Object.assign(element, properties);
  else if (properties) element.className = properties;
  fill(element, ...children);
  return element;
}

export function byId<T extends Element = HTMLElement>(id: string): T {
  return document.querySelector(`#${id}`) as T;
}

/** Makes `target` like `source`, keeping the nodes that match, and so the focus and the selection. */
export function patch(target: Element, source: Element): void {
  const wanted = [...source.childNodes];
  wanted.forEach((node, index) => {
    const current = target.childNodes[index];
    if (!current) target.append(node);
    else if (current.isEqualNode(node)) return;
    else if (current instanceof Element && current.cloneNode().isEqualNode(node.cloneNode())) {
      patch(current, node as Element);
    } else current.replaceWith(node);
  });
  while (target.childNodes.length > wanted.length) target.lastChild?.remove();
}

export function figure(count: number): string {
  return count.toLocaleString('en-US');
}

/** The local time, with the date unless that is today. */
export function time(at: string): HTMLElement {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  const text = isToday ? date.toLocaleTimeString('sv') : date.toLocaleString('sv');
  return el('time', { dateTime: at, title: date.toISOString() }, text);
}

export function badge(kind: string): HTMLElement {
  const element = el('span', 'badge', kind);
  element.dataset.kind = kind;
  return element;
}

/** A link that opens the detail pane. */
export function link(route: Record<string, string>, text: string): HTMLElement {
  return el('a', { href: `#${new URLSearchParams(route)}` }, text);
}

export function facts(record: Readonly<Record<string, Child>>): HTMLElement {
  const present = Object.entries(record).filter(([, value]) => value);
  return el(
    'dl',
    '',
    ...present.flatMap(([name, value]) => [el('dt', '', name), el('dd', '', value)]),
  );
}

export function pretty(value: unknown): HTMLElement {
  const flat = JSON.stringify(value) ?? '';
  return el('pre', '', flat.length > 60 ? JSON.stringify(value, null, 2) : flat);
}

/** Each column's heading, and how to get its cell from a row. Numbers are set to the right. */
export type Columns<Row> = Readonly<Record<string, (row: Row) => Child | number>>;

export function table<Row>(columns: Columns<Row>, rows: readonly Row[]): HTMLElement {
  const cells = rows.map((row) => Object.values(columns).map((get) => get(row)));
  const kind = (column: number): string => (typeof cells[0]?.[column] === 'number' ? 'number' : '');
  const heads = Object.keys(columns).map((name, column) => el('th', kind(column), name));
  const body = el('tbody', '');
  for (const row of cells) {
    const texts = row.map((cell) => (typeof cell === 'number' ? figure(cell) : cell));
    body.append(el('tr', '', ...texts.map((text, column) => el('td', kind(column), text))));
  }
  return el('div', 'scroll', el('table', '', el('thead', '', el('tr', '', ...heads)), body));
}

export function problem(error: unknown): HTMLElement {
  return el('p', { className: 'problem', role: 'alert' }, (error as Error).message);
}
