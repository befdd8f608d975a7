/** What a handler's SQL does to its transaction. */
export type StatementKind = 'ordinary' | 'savepoint' | 'rewinds' | 'controls';

/** Begins the names of the inbox's own savepoints. */
export const SAVEPOINT_PREFIX = 'acklast_';

const SUSPECT = /\b(begin|start|commit|end|rollback|abort|prepare|savepoint|release)\b/i;
const SAVEPOINTS = /^(savepoint|release)\b/;
const OWN_SAVEPOINT = new RegExp(`[ "]${SAVEPOINT_PREFIX}`);
const CONTROLS = /^(begin|start|commit|end|abort|rollback|prepare transaction)\b/;
const REWINDS = /^rollback( work| transaction)? to\b/;

/** Comments, quoted text of each kind, words and semicolons. Anything else cannot matter. */
const TOKEN =
  /--[^\n\r]*|\/\*|e'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|(\$(?:[a-z_\x80-\uffff][\w\x80-\uffff]*)?\$).*?\1|[\w\x80-\uffff][\w$\x80-\uffff]*|;/gis;

/** `controls` if any statement in `text` would begin or end a transaction, or the inbox's savepoint. */
export function statementKind(text: string): StatementKind {
  if (!SUSPECT.test(text)) return 'ordinary';
  let kind: StatementKind = 'ordinary';
  for (const opening of openings(text)) {
    const rewinds = REWINDS.test(opening);
    if (rewinds || SAVEPOINTS.test(opening)) {
      if (OWN_SAVEPOINT.test(opening)) return 'controls';
      if (kind !== 'rewinds') kind = rewinds ? 'rewinds' : 'savepoint';
    } else if (CONTROLS.test(opening)) return 'controls';
  }
  return kind;
}

/** The first five words of each statement, in lower case. */
function openings(text: string): string[] {
  const statements: string[][] = [[]];
  TOKEN.lastIndex = 0;
  for (let match = TOKEN.exec(text); match; match = TOKEN.exec(text)) {
    const [token] = match;
    const words = statements.at(-1) as string[];
    if (token === ';') statements.push([]);
    else if (token === '/*') TOKEN.lastIndex = endOfComment(text, TOKEN.lastIndex);
    else if (!token.startsWith('--') && words.length < 5) words.push(token.toLowerCase());
  }
  return statements.map((words) => words.join(' '));
}

/** Block comments nest. */
function endOfComment(text: string, from: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = from;
  for (let depth = 1; depth > 0; ) {
    const mark = marks.exec(text);
    if (!mark) return text.length;
    depth += mark[0] === '/*' ? 1 : -1;
  }
  return marks.lastIndex;
}
