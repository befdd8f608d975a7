import { figureOf, formatNumber, type Measurement } from './results.js';
import { contenderTitle } from './tables.js';
import { brokerTitle } from './targets.js';

const WIDTH = 820;
const BAR_START = 280;
const BAR_WIDTH = 460;
const ROW = 22;
const MARGIN = 16;

function barOf(measurement: Measurement, y: number, largest: number): string {
  const x = (value: number): number => Math.round(BAR_START + (value / largest) * BAR_WIDTH);
  const figure = figureOf(measurement) ?? 0;
  const [low, high] = [Math.min(...measurement.samples), Math.max(...measurement.samples)];
  const fill = measurement.contender === 'acklast' ? '#0969da' : '#afb8c1';
  return [
    `<text x="${BAR_START - 8}" y="${y}" text-anchor="end">${contenderTitle(measurement)}</text>`,
    `<rect x="${BAR_START}" y="${y - 12}" width="${Math.max(x(figure) - BAR_START, 1)}" height="15" fill="${fill}"/>`,
    `<path d="M${x(low)} ${y - 4.5}H${x(high)}" stroke="#1f2328"/>`,
    `<text x="${x(high) + 6}" y="${y}">${formatNumber(figure)}</text>`,
  ].join('');
}

/** The headline as bars on one scale, or undefined if none of it was measured. */
export function chart(measurements: readonly Measurement[]): string | undefined {
  const shown = measurements.filter((found) => found.suite === 'headline' && figureOf(found));
  if (shown.length === 0) return undefined;
  const largest = Math.max(...shown.flatMap(({ samples }) => samples));
  const groupOf = ({ broker, title }: Measurement): string => `${brokerTitle(broker)}: ${title}`;
  const title = 'Events per second: the median, and a line for the range of the rounds';

  let y = MARGIN + 10;
  const marks = [`<text x="${MARGIN}" y="${y}" font-size="15">${title}</text>`];
  for (const group of new Set(shown.map(groupOf))) {
    y += ROW * 1.5;
    marks.push(`<text x="${MARGIN}" y="${y}" font-weight="bold">${group}</text>`);
    for (const measurement of shown.filter((found) => groupOf(found) === group)) {
      y += ROW;
      marks.push(barOf(measurement, y, largest));
    }
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y + MARGIN}" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<title>${title}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...marks,
    '</svg>\n',
  ].join('\n');
}
