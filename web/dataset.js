// One view of one event, from the table that src/export/html_slices.c writes.
import {formatCount, formatDuration} from './format.js';
import {readTable, unzigzag} from './parts.js';
import {firstRows} from './recording.js';

/** @typedef {Awaited<ReturnType<typeof readDataset>>} Dataset */

export const SLICE_EXACT = 1, SLICE_BEGAN_EARLIER = 2, SLICE_UNFINISHED = 4, SLICE_IDLE = 8;

const SLICE_COLUMNS = /** @type {const} */ ([
  'thread', 'name', 'waiter', 'start', 'end', 'weight', 'node', 'category', 'count', 'flags', 'syscall', 'awaited',
  'wakerThread', 'wakerName', 'wakerNode']);

/**
 * Slices by thread, then by start. A thread's begin at `first[thread]`. A slice has the stack of its `thread`, and
 * is the time of its `waiter`, which differs outside the wall view.
 * @param {import('./recording.js').Recording} recording
 * @param {number} index
 */
export async function readDataset(recording, index) {
  const about = recording.meta.datasets[index];
  const slices = await readTable(`slices-${index}`, SLICE_COLUMNS, ['start', 'end', 'weight']);
  const {thread, waiter, start, end, weight, flags} = slices;
  let allFlags = 0;
  for (let i = 0, time = 0; i < slices.length; i++) {
    time += unzigzag(start[i]);
    start[i] = time * about.unitNs;
    time += unzigzag(end[i]) + Math.floor(weight[i] / about.unitNs);
    end[i] = time * about.unitNs;
    waiter[i] = thread[i] + unzigzag(waiter[i]);
    allFlags |= flags[i];
  }
  return {
    ...about,
    ...slices,
    first: firstRows(thread, recording.threads.length),
    hasIdle: Boolean(allFlags & SLICE_IDLE),
    format: about.inNs ? formatDuration : formatCount,
  };
}

/**
 * The part of a dataset that is one thread's time.
 * @param {Dataset} data
 * @param {number} waiter
 * @returns {Dataset}
 */
export function slicesOfWaiter(data, waiter) {
  const columns = Object.fromEntries(SLICE_COLUMNS.map(column =>
    [column, data[column].filter((_, i) => data.waiter[i] === waiter)]));
  const part = {...data, ...columns, length: columns.thread.length};
  return {...part, first: firstRows(part.thread, data.first.length - 1)};
}

/**
 * Whether any slice of the thread reaches into the range.
 * @param {Dataset} data
 * @param {number} thread
 * @param {import('./settings.js').Range} range
 */
export function hasSlicesIn(data, thread, {from, to}) {
  for (let i = data.first[thread + 1] - 1; i >= data.first[thread]; i--)
    if (data.end[i] > from && data.start[i] < to)
      return true;
  return false;
}
