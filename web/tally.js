// Adds up the slices that pass the filters, by stack.
import {SLICE_IDLE} from './dataset.js';
import {NO_BIN} from './datasets.js';
import {weighSlices} from './range_weights.js';
import {ALL_TIME, indexIn, numbersIn, rangeIn} from './settings.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {Omit<import('./datasets.js').Choice, 'timed'>} Choice
 * @typedef {import('./settings.js').Settings} Settings
 * @typedef {ReturnType<typeof tally>} Tally
 */

/**
 * Whether each thread is picked. All are if none is.
 * @param {Recording} recording
 * @param {string} picked
 */
export function chooseThreads({threads}, picked) {
  const wanted = new Set(numbersIn(picked).filter(index => index < threads.length));
  return Uint8Array.from(threads, (_, i) => Number(!wanted.size || wanted.has(i)));
}

/**
 * Whether the range and the picked threads allow a slow call or a request, which counts whole or not at all.
 * @param {Recording} recording
 * @param {Settings} settings
 * @returns {(thread: number, start: number, duration: number) => boolean} An unknown thread is -1.
 */
export function eventFilter(recording, settings) {
  const threads = chooseThreads(recording, settings.threads), {from, to} = rangeIn(settings.range) || ALL_TIME;
  const allowsUnknown = !threads.includes(0);
  return (thread, start, duration) =>
    (thread < 0 ? allowsUnknown : threads[thread] > 0) && start + duration >= from && start < to;
}

/**
 * Whether a slow call is inside the chosen requests, and is not folded as idle.
 * @param {Recording} recording
 * @param {import('./dataset.js').Dataset} data
 * @param {Settings} settings
 * @param {number} call
 */
export function isCallShown({calls}, data, settings, call) {
  const isFolded = calls.idle[call] && data.hasIdle && !settings.idle;
  return !isFolded && (data.bin === NO_BIN || data.bin < calls.bins[call]);
}

/**
 * The weight of each slice and each entry, the total of each category whether it is hidden or not, and the weight
 * of the idle waits whether they count or not.
 * @param {Recording} recording
 * @param {Choice} choice
 * @param {import('./entries.js').Entries} entries
 * @param {Pick<Settings, 'threads' | 'range' | 'hide' | 'idle' | 'awaited'>} settings
 */
export function tally(recording, choice, entries, settings) {
  const {data, root} = choice, {categories} = recording.meta;
  const threads = chooseThreads(recording, root < 0 ? settings.threads : '');
  const ofSlice = weighSlices(recording, choice, threads, rangeIn(settings.range));
  // Other events have no states, so hiding one must not hide them.
  const hidden = categories.map((_, i) => data.isWallTime && numbersIn(settings.hide).includes(i));
  const awaited = indexIn(settings.awaited, recording.awaited.length), foldsIdle = !settings.idle;
  const weight = new Float64Array(entries.node.length), totals = new Float64Array(categories.length);
  let idle = 0;
  for (let i = 0; i < ofSlice.length; i++) {
    const own = awaited < 0 || data.awaited[i] === awaited ? ofSlice[i] : 0, category = data.category[i];
    const isIdle = data.flags[i] & SLICE_IDLE, counted = isIdle && foldsIdle ? 0 : own;
    idle += isIdle && !hidden[category] ? own : 0;
    totals[category] += counted;
    weight[entries.ofSlice[i]] += ofSlice[i] = hidden[category] ? 0 : counted;
  }
  return {ofSlice, weight, totals, idle};
}
