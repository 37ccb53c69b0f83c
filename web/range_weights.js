// Cuts slices to a range of time. It is the one analysis that the page repeats: see docs/internals/page.md.
import {ALL_TIME} from './settings.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {Omit<import('./datasets.js').Choice, 'timed'>} Choice
 * @typedef {import('./dataset.js').Dataset} Dataset
 * @typedef {import('./settings.js').Range} Range
 */

/**
 * The time between two moments that is outside the thread's exact waits.
 * @param {Recording['holes']} holes
 * @param {number} thread
 * @param {number} from
 * @param {number} to
 */
function freeTime({first, start, duration}, thread, from, to) {
  let low = first[thread], free = to - from;
  for (let high = first[thread + 1]; low < high;) {
    const middle = low + high >> 1;
    if (start[middle] + duration[middle] <= from)
      low = middle + 1;
    else
      high = middle;
  }
  for (let i = low; i < first[thread + 1] && start[i] < to; i++)
    free -= Math.min(to, start[i] + duration[i]) - Math.max(from, start[i]);
  return Math.max(0, free);
}

/**
 * How much of a slice that crosses an edge of the range lies inside it, as interval_index_share() finds it.
 * @param {Recording} recording
 * @param {Dataset} data
 * @param {number} slice
 * @param {Range} range
 */
function shareInside({holes}, data, slice, range) {
  const start = data.start[slice], end = data.end[slice], waiter = data.waiter[slice];
  const from = Math.max(start, range.from), to = Math.min(end, range.to);
  const isEven = data.inRequests || data.view === 'critical-path';
  const free = isEven ? 0 : freeTime(holes, waiter, start, end);
  // A slice that lies within an exact wait has no free time, but for what rounding its start has added.
  return free < data.unitNs ? (to - from) / (end - start) : Math.min(1, freeTime(holes, waiter, from, to) / free);
}

/**
 * The weight that each slice has in the range, or 0 where it is another thread's time.
 * @param {Recording} recording
 * @param {Dataset} data
 * @param {Uint8Array} threads
 * @param {Range} range
 */
function cutWeights(recording, data, threads, range) {
  const {start, end, weight, waiter} = data, {from, to} = range, cut = new Float64Array(data.length);
  for (let i = 0; i < data.length; i++) {
    if (!threads[waiter[i]] || start[i] >= to)
      continue;
    if (start[i] >= from && end[i] <= to)
      cut[i] = weight[i];
    else if (end[i] > from)
      cut[i] = Math.round(weight[i] * shareInside(recording, data, i, range));
  }
  return cut;
}

/**
 * The time of each thread that a view explains: for blame its waits, and for the critical path its life.
 * @param {Recording} recording
 * @param {Choice} choice
 * @param {Uint8Array} threads
 * @param {Range} range
 */
function explainedTime(recording, {data, wall}, threads, range) {
  if (data.view === 'critical-path')
    return recording.threads.map(({start, end}) => Math.min(end, range.to) - Math.max(start, range.from));
  const cut = cutWeights(recording, wall, threads, range), blocked = new Float64Array(threads.length);
  const isBlocked = recording.meta.categories.map(({state}) => state === 'blocked');
  for (let i = 0; i < cut.length; i++)
    blocked[wall.thread[i]] += isBlocked[wall.category[i]] ? cut[i] : 0;
  return blocked;
}

/**
 * Each slice's weight for these threads and this range. Blame and the critical path share a wait out among the
 * samples that its waker took meanwhile. Those are not spread quite evenly, so after a cut they are scaled to fill
 * the wait again.
 * @param {Recording} recording
 * @param {Choice} choice
 * @param {Uint8Array} threads
 * @param {Range | null} range
 */
export function weighSlices(recording, choice, threads, range) {
  const {data} = choice, cut = cutWeights(recording, data, threads, range || ALL_TIME);
  // A page that was made with filters does not hold all of a wait.
  if (data.view === 'wall' || data.inRequests || recording.meta.filtered || !(range || threads.includes(0)))
    return cut;
  const due = explainedTime(recording, choice, threads, range || ALL_TIME), given = new Float64Array(threads.length);
  for (let i = 0; i < cut.length; i++)
    given[data.waiter[i]] += cut[i];
  for (let i = 0; i < cut.length; i++)
    cut[i] = cut[i] && cut[i] * Math.max(0, due[data.waiter[i]]) / given[data.waiter[i]];
  return cut;
}
