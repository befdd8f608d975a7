import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { readStockCsv } from '../src/input/stock-csv.js';
import { readUnits } from '../src/input/units.js';

async function read(file: string | Buffer, { encoding = 'utf-8', chunkBytes = 3 } = {}) {
  const bytes = Buffer.from(file);
  const chunks = Array.from({ length: Math.ceil(bytes.length / chunkBytes) }, (_, index) =>
    bytes.subarray(index * chunkBytes, (index + 1) * chunkBytes),
  );
  const settings = { encoding, allowNegative: false, onIgnoredColumns() {} };
  const rows = [];
  for await (const { sku, units, location } of readStockCsv(Readable.from(chunks), settings)) {
    rows.push([sku, units, location]);
  }
  return rows;
}

const PLAIN = 'sku,units,location\nCafé €,12,Köln\n007,0,\n';
const ROWS = [
  ['Café €', 12, 'Köln'],
  ['007', 0, undefined],
];

test.each(
  Object.entries({
    plain: PLAIN,
    'a BOM, CRLF and no last newline': `\ufeff${PLAIN.trim().replaceAll('\n', '\r\n')}`,
    'CR alone': PLAIN.replaceAll('\n', '\r'),
    'UTF-16LE and tabs': Buffer.from(`\ufeff${PLAIN.replaceAll(',', '\t')}`, 'utf16le'),
    'UTF-16BE': Buffer.from(`\ufeff${PLAIN}`, 'utf16le').swap16(),
    'semicolons and decimal commas': 'sku;units;location\nCafé €;12,00;Köln\n007;0,00;\n',
    'a sep= line': `sep=^\n${PLAIN.replaceAll(',', '^')}`,
    'padding and header case': ' SKU , Units ,"LOCATION "\n Café € , 12.0 , Köln\n007,0\n',
    'titles and empty rows': `"Stock; by sku, units",,\n\n,,\n${PLAIN.replaceAll('\n', '\n,,\n\n')}`,
    'other columns, in any order':
      'note,units,location,sku,\n"a,\n""b""",12,Köln,Café €,\n,0,,007,\n',
    'empty cells between tabs': 'note\tlocation\tsku\tunits\n\tKöln\tCafé €\t12\n\t\t007\t0\n',
  }),
)('reads a file with %s', async (_, file) => {
  expect(await read(file)).toEqual(ROWS);
});

test('reads a legacy encoding only when it is named', async () => {
  const file = Buffer.from(PLAIN.replace('€', '\x80'), 'latin1');
  await expect(read(file)).rejects.toThrow(/^line 2: not utf-8 text.*--encoding/);
  expect(await read(file, { encoding: 'windows-1252' })).toEqual(ROWS);
});

test('a quoted SKU keeps its spaces', async () => {
  expect(await read('sku,units\n" a ",1')).toEqual([[' a ', 1, undefined]]);
});

test.each([
  ['sku,units\na,1\nb,1.234', 'line 3: units "1.234" could be thousands or a decimal'],
  ['sku;units\r\n\r\nb;1,234', /line 3: units "1,234".*as in 1234/],
  ['sku,units\nb,1,234', 'line 2: the cell "234" has no heading'],
  ['Title\nsku,units,note\r\na,1,"x\r\ny"\r\nb,,', 'line 5: units is empty'],
  ['sku,units\na,-1', 'line 2: units "-1" is negative'],
  ['sku,units\n,1', 'line 2: sku is empty'],
  ['sku,units\na\0,1', 'contains NUL'],
  [`sku,units\n${'é'.repeat(129)},1`, 'is over 256 bytes'],
  ['sku,units\na,1\n"b,2\nc,3\n', 'line 3: a quote is opened and never closed'],
  ['sku,units\n12" ruler,1\n', 'line 2: a quote is out of place'],
  ['sku,units\na,1\nb,2\nTotal,3', 'line 4: sku "Total" is the sum of the rows above'],
  ['sku,units,Units\na,1,2', 'two columns named units'],
  ['sku,quantity\na,1', 'no header row names the columns sku and units'],
  ['\n', 'the file is empty'],
  ['PK\x03\x04\0\0', 'not a CSV file'],
])('refuses %j', async (file, message) => {
  await expect(read(file)).rejects.toThrow(message);
});

test('names the line of a bad byte, and of an endless row, far into a file', async () => {
  const start = `sku,units\r\n${'some-sku,1\r\n'.repeat(20_000)}`;
  const options = { chunkBytes: 4099 };
  const badByte = Buffer.from(`${start}\xff,1\r\n`, 'latin1');
  await expect(read(badByte, options)).rejects.toThrow('line 20002: not utf-8');
  const endless = `${start}"${'x'.repeat(2 ** 21)}`;
  await expect(read(endless, options)).rejects.toThrow('line 20002: the row is over 1 MiB');
});

test.each([
  ['12.0', 12],
  ['1234.000', 1234],
  ['1,234.00', 1234],
  ['1.234,00', 1234],
  ['1,234,000', 1_234_000],
  ['1\u00a0234', 1234],
  ["1'234", 1234],
  ['-5', -5],
  ['2147483647', 2_147_483_647],
])('units %s are %d', (cell, units) => {
  expect(readUnits(cell)).toBe(units);
});

test.each(['12.000', '-1,234', '1.5', '1,23', '1,234,00', '1E+06', '0x10', '2147483648', 'n/a'])(
  'units %s are refused',
  (cell) => {
    expect(readUnits(cell)).toHaveProperty('flaw');
  },
);
