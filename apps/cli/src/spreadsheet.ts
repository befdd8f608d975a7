// A spreadsheet takes a cell that begins with an apostrophe for text, whatever follows.

const MONTH = '(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}';

/** Text that would otherwise be run as a formula, or turned into a number, a date or a boolean. */
const NOT_TEXT = new RegExp(
  [
    "^'*\\s*[=+\\-@＝＋－＠]",
    "^'*[\\t\\r\\n]",
    `^'*\\s*([(.$€£¥]*\\d[\\d\\s.,:/%)€+e-]*( [ap]|[ap]m)?|true|false|#\\S+)\\s*$`,
    `^'*\\s*(\\d{1,4}[ ./-]?${MONTH}([ ./-]?\\d{1,4})?|${MONTH}[ ./-]?\\d{1,4})\\s*$`,
  ].join('|'),
  'i',
);

export function markAsText(text: string): string {
  return NOT_TEXT.test(text) ? `'${text}` : text;
}

export function unmark(cell: string): string {
  return cell.startsWith("'") && NOT_TEXT.test(cell) ? cell.slice(1) : cell;
}
