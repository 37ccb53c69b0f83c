// Draws slices over time: each column of pixels shows the shares of the states within it.
import {SLICE_EXACT} from './dataset.js';

/**
 * @typedef {import('./dataset.js').Dataset} Dataset
 * @typedef {{from: number, to: number, width: number}} Scale
 */

/**
 * @param {Scale} scale
 * @param {number} time
 */
export function xOf({from, to, width}, time) {
  return (time - from) / (to - from) * width;
}

/**
 * @param {Scale} scale
 * @param {number} x
 */
export function timeAt({from, to, width}, x) {
  return from + Math.min(1, Math.max(0, x / width)) * (to - from);
}

/**
 * The weight of some threads in each column and category.
 * @param {Dataset} data
 * @param {number[]} threads
 * @param {Scale} scale
 * @param {number} categoryCount
 * @param {(slice: number) => number} categoryOf -1 leaves the slice out.
 */
export function sumColumns(data, threads, scale, categoryCount, categoryOf) {
  // Differences from the column before, so that a long slice costs no more than a short one.
  const sums = new Float64Array((scale.width + 2) * categoryCount);
  const step = (/** @type {number} */ x, /** @type {number} */ category, /** @type {number} */ rate) => {
    const column = Math.floor(x), at = column * categoryCount + category;
    sums[at] += rate * (1 - (x - column));
    sums[at + categoryCount] += rate * (x - column);
  };
  for (const thread of threads) {
    for (let i = data.first[thread]; i < data.first[thread + 1] && data.start[i] <= scale.to; i++) {
      const category = categoryOf(i);
      if (data.end[i] < scale.from || category < 0)
        continue;
      const left = xOf(scale, data.start[i]), right = Math.max(xOf(scale, data.end[i]), left + 1e-3);
      const rate = data.weight[i] / (right - left);
      step(Math.max(left, 0), category, rate);
      step(Math.min(right, scale.width), category, -rate);
    }
  }
  for (let at = categoryCount; at < sums.length; at++)
    sums[at] += sums[at - categoryCount];
  return sums.subarray(0, scale.width * categoryCount);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Float64Array} sums
 * @param {string[]} colors Of each category.
 * @param {{y: number, height: number, full: number, isSolid: boolean}} bar `full` is the weight that fills a
 *   column, or 0 for the 95th percentile, so that a spike does not flatten the rest. A solid bar is drawn at full
 *   height from its first column with weight to its last.
 */
export function paintColumns(context, sums, colors, {y, height, full, isSolid}) {
  const width = sums.length / colors.length, totals = new Float64Array(width), below = new Float64Array(width);
  for (let x = 0, at = 0; x < width; x++)
    for (let category = 0; category < colors.length; category++)
      totals[x] += sums[at++];
  const heights = totals.filter(total => total > 1e-3).sort();
  const filling = full || heights[Math.floor(heights.length * 0.95)];
  const hasWeight = (/** @type {number} */ x) => totals[x] > filling * 1e-4;
  const last = totals.reduce((found, _, x) => hasWeight(x) ? x : found, 0);
  colors.forEach((color, category) => {
    context.fillStyle = color;
    // Neighbouring columns that are alike make one rectangle.
    for (let x = 0, run = {x, top: 0, bottom: 0}; x <= width; x++) {
      let top = 0, bottom = 0;
      if (isSolid && x < last && !hasWeight(x))
        continue;
      if (hasWeight(x)) {
        const shown = (isSolid ? height : Math.max(1, height * Math.min(1, totals[x] / filling))) / totals[x];
        bottom = Math.round(below[x] * shown);
        top = Math.round((below[x] += sums[x * colors.length + category]) * shown);
      }
      if (top === run.top && bottom === run.bottom)
        continue;
      if (run.top > run.bottom)
        context.fillRect(run.x, y + height - run.top, x - run.x, run.top - run.bottom);
      run = {x, top, bottom};
    }
  });
}

/**
 * The slice of a thread that takes most of an interval, or -1. A wait with exact times counts double, as a
 * sampled slice is only somewhere in its range.
 * @param {Dataset} data
 * @param {number} thread
 * @param {number} from
 * @param {number} to
 */
export function sliceWithin(data, thread, from, to) {
  let best = -1, most = 0;
  for (let i = data.first[thread]; i < data.first[thread + 1] && data.start[i] <= to; i++) {
    const length = data.end[i] - data.start[i], overlap = Math.min(data.end[i], to) - Math.max(data.start[i], from);
    const certainty = data.flags[i] & SLICE_EXACT ? 2 : 1;
    const weight = overlap < 0 ? 0 : data.weight[i] * (length ? overlap / length : 1) * certainty;
    if (weight > most)
      [best, most] = [i, weight];
  }
  return best;
}
