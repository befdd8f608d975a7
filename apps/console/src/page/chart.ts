import type { ActivityPoint } from '@acklast/postgres';
import { byId, el, figure, fill, time } from './dom.js';

/** From the bottom of the stack to its top. */
const KINDS = ['applied', 'refused', 'duplicates', 'parked'] as const;
export type Kind = (typeof KINDS)[number];

const MAX_POINTS = 180;

export function average(points: readonly ActivityPoint[], kind: Kind): number {
  return points.reduce((sum, point) => sum + point[kind], 0) / (points.length || 1);
}

export function rate(perSecond: number): string {
  return figure(perSecond < 10 ? Math.round(perSecond * 10) / 10 : Math.round(perSecond));
}

/** Averages runs of seconds. The runs are fixed in time, so the line slides and does not shimmer. */
function thin(points: readonly ActivityPoint[]): ActivityPoint[] {
  const runMs = Math.ceil(points.length / MAX_POINTS) * 1000;
  const runs = Map.groupBy(points, ({ at }) => Math.floor(Date.parse(at) / runMs));
  return [...runs.values()].map((run) => ({
    ...(run[0] as ActivityPoint),
    ...Object.fromEntries(KINDS.map((kind) => [kind, average(run, kind)])),
  }));
}

/** The least round number that is no less than `value` and divides well into four. */
function ceiling(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 4) / 4));
  const steps = [1, 2, 3, 5, 10].map((step) => step * power * 4);
  return steps.find((top) => top >= value) ?? value;
}

/** The points of an outline in a 100 by 100 box. */
export function outline(values: readonly number[], top: number): string[] {
  return values.map((value, index) => {
    const x = (100 * index) / Math.max(values.length - 1, 1);
    return `${x.toFixed(2)},${(100 - (100 * value) / top).toFixed(2)}`;
  });
}

let shown: readonly ActivityPoint[] = [];
/** How far across the plot the pointer is, from 0 to 1. */
let pointer: number | undefined;

export function drawChart(activity: readonly ActivityPoint[]): void {
  shown = thin(activity);
  const totals = shown.map((point) => KINDS.reduce((sum, kind) => sum + point[kind], 0));
  const top = ceiling(Math.max(...totals));
  let floor = shown.map(() => 0);
  for (const kind of KINDS) {
    const roof = shown.map((point, index) => (floor[index] ?? 0) + point[kind]);
    const points = [...outline(roof, top), ...outline(floor, top).reverse()];
    byId(`area-${kind}`).setAttribute('points', points.join(' '));
    floor = roof;
  }
  const quarters = [0, 1, 2, 3, 4];
  fill(byId('y-axis'), ...quarters.map((at) => el('span', '', figure((top * (4 - at)) / 4))));
  const marks = quarters.map((at) => activity[Math.round(((activity.length - 1) * at) / 4)]);
  fill(byId('x-axis'), ...marks.map((point) => point && time(point.at)));
  drawReadout();
}

function drawReadout(): void {
  const point = pointer === undefined ? undefined : shown[Math.round(pointer * (shown.length - 1))];
  byId('cursor').hidden = !point;
  byId('cursor').style.left = `${(pointer ?? 0) * 100}%`;
  const keys = KINDS.map((kind) =>
    el('span', `key ${kind}`, point && el('b', '', `${rate(point[kind])} `), kind),
  );
  fill(byId('legend'), point && time(point.at), ...keys);
}

export function followPointer(): void {
  const plot = byId('plot');
  plot.onpointermove = ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    pointer = Math.min(Math.max((clientX - left) / width, 0), 1);
    drawReadout();
  };
  plot.onpointerleave = () => {
    pointer = undefined;
    drawReadout();
  };
}
