// The lists of what was waited for, of slow calls, of requests and of processes.
import {SLICE_EXACT} from './dataset.js';
import {NO_BIN} from './datasets.js';
import {formatCount, formatDuration, formatMoment} from './format.js';
import {threadTitle} from './recording.js';
import {NO_PANEL, numberList} from './settings.js';
import {linkColumn, showTable, weightColumn} from './sortable_table.js';
import {sumOf} from './stacks.js';
import {eventFilter, isCallShown} from './tally.js';

/**
 * @typedef {object} Listing
 * @property {import('./recording.js').Recording} recording
 * @property {import('./processes.js').Trees} trees
 * @property {import('./dataset.js').Dataset} data
 * @property {import('./tally.js').Tally} tallied
 * @property {import('./settings.js').Settings} settings
 *
 * @typedef {import('./sortable_table.js').Column<number>} IndexColumn
 */

/**
 * @param {string} name
 * @param {string} look
 * @param {(index: number) => string} value
 * @returns {IndexColumn}
 */
function textColumn(name, look, value) {
  return {name, look, value, cell: value};
}

/**
 * @param {{start: Float64Array, duration: Float64Array}} events
 * @returns {IndexColumn[]}
 */
function timeColumns({start, duration}) {
  return [
    {name: 'Duration', look: 'number brief', value: i => duration[i], cell: i => formatDuration(duration[i])},
    {name: 'Start', look: 'number brief optional', value: i => start[i], cell: i => formatMoment(start[i], 1e6)},
  ];
}

/** @param {Listing} listing */
export function showAwaited({recording: {awaited}, data, tallied: {ofSlice, weight}, settings}) {
  const weights = new Float64Array(awaited.length), counts = new Float64Array(awaited.length);
  for (let i = 0; i < data.length; i++) {
    if (!ofSlice[i])
      continue;
    weights[data.awaited[i]] += ofSlice[i];
    counts[data.awaited[i]] +=
      data.flags[i] & SLICE_EXACT ? data.count[i] : Math.round(data.count[i] * ofSlice[i] / data.weight[i]);
  }
  /** @type {IndexColumn} */
  const waits =
    {name: 'Waits', look: 'number brief optional', value: i => counts[i], cell: i => formatCount(counts[i])};
  showTable([
    weightColumn('Time', i => weights[i], data.format, sumOf(weight)),
    ...data.isWallTime && data.view === 'wall' ? [waits] : [],
    textColumn('Kind', 'brief dim', i => awaited[i].kind),
    linkColumn('Waited for', i => awaited[i].text, i => ({awaited: String(i), tab: '', sort: '', zoom: ''})),
  ], [...awaited.keys()].filter(i => i && weights[i]),
  {sort: settings.sort, noun: 'row', ifNone: 'No wait here is known to be for a file, socket, pipe, lock or CPU.'});
}

/** @param {Listing} listing */
export function showCalls({recording, data, settings}) {
  const {calls, meta: {strings}} = recording, allows = eventFilter(recording, settings);
  const listed = [...calls.thread.keys()].filter(i =>
    allows(calls.thread[i], calls.start[i], calls.duration[i]) && isCallShown(recording, data, settings, i));
  showTable([
    ...timeColumns(calls),
    textColumn('Thread', 'name dim optional', i => threadTitle(recording, calls.thread[i])),
    linkColumn('Call', i => strings[calls.text[i]], i => ({...NO_PANEL, call: String(i)})),
  ], listed,
  {sort: settings.sort, noun: 'call', ifNone: 'No slow call is here.', isCurrent: i => String(i) === settings.call});
}

/** @param {Listing} listing */
export function showRequests({recording, data, settings}) {
  const {requests, meta: {strings, bins}} = recording, {start, duration, thread, lastThread, count} = requests;
  const allows = eventFilter(recording, settings), least = data.bin === NO_BIN ? 0 : bins[data.bin].fromNs;
  const remark = (/** @type {number} */ i) =>
    requests.unfinished[i] ? ', unfinished' : count[i] > 1 ? `, one of ${formatCount(count[i])}` : '';
  const alone = (/** @type {number} */ i) => ({
    range: numberList([start[i], start[i] + duration[i]]),
    threads: numberList([...new Set([thread[i], lastThread[i]])].filter(Boolean).map(known => known - 1)),
    requests: '', tab: '', sort: '', zoom: '',
  });
  showTable([
    ...timeColumns(requests),
    textColumn('Thread', 'name dim optional', i => thread[i] ? threadTitle(recording, thread[i] - 1) : ''),
    linkColumn('Request', i => strings[requests.group[i]] + remark(i), alone),
  ], [...start.keys()].filter(i => duration[i] >= least && allows(thread[i] - 1, start[i], duration[i])),
  {sort: settings.sort, noun: 'request', ifNone: 'No request is here.'});
}

/** @param {Listing} listing */
export function showProcesses({recording: {threads, meta}, trees, data, tallied: {ofSlice, weight}, settings}) {
  // Both are by the leader's index.
  const totals = new Float64Array(threads.length), running = new Float64Array(threads.length), whole = sumOf(weight);
  for (let i = 0; i < data.length; i++) {
    const leader = trees.ofThread[data.thread[i]].threads[0];
    totals[leader] += ofSlice[i];
    running[leader] += meta.categories[data.category[i]].state === 'running' ? ofSlice[i] : 0;
  }
  showTable([
    weightColumn('Total', i => totals[i], data.format, whole),
    ...data.isWallTime ? [{...weightColumn('Running', (/** @type {number} */ i) => running[i], data.format, whole),
      look: 'number weight optional'}] : [],
    {name: 'PID', look: 'number brief dim', value: i => threads[i].pid, cell: i => String(threads[i].pid)},
    // A compiler's command line is cut off before the name of its file, which the label has.
    textColumn('Process', 'name optional', i => threads[i].label),
    linkColumn('Command', i => threads[i].command || threads[i].name,
      i => ({threads: numberList(trees.ofThread[i].threads), tab: '', sort: '', zoom: ''})),
  ], [...threads.keys()].filter(i => totals[i]), {sort: settings.sort, noun: 'row', ifNone: 'No process is here.'});
}
