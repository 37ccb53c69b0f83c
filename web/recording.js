// A recording, from the tables that src/export/html.c writes. Times are in nanoseconds from its start.
import {formatCount, formatDuration, visible} from './format.js';
import {readTable, unzigzag} from './parts.js';

/**
 * @typedef {{view: string, event: string, inNs: boolean, isWallTime: boolean, unitNs: number, mergedNs: number}} About
 * @typedef {object} Meta
 * @property {string} command
 * @property {string} backend
 * @property {string} host
 * @property {number} startUnixMs
 * @property {number} fromNs
 * @property {number} toNs
 * @property {number} stacks
 * @property {number} completeStacks
 * @property {number} lostRecords
 * @property {boolean} finished
 * @property {boolean} filtered
 * @property {string[]} notes
 * @property {string} verdict
 * @property {{name: string, state: string}[]} categories
 * @property {About[]} datasets
 * @property {string[]} strings
 *
 * @typedef {Awaited<ReturnType<typeof readRecording>>} Recording
 * @typedef {Awaited<ReturnType<typeof readDataset>>} Dataset
 */

export const SLICE_EXACT = 1, SLICE_BEGAN_EARLIER = 2, SLICE_UNFINISHED = 4;
const FUNCTION_KERNEL = 1;

/**
 * @param {Meta} meta
 * @returns {Promise<import('./stacks.js').Code>}
 */
async function readCode(meta) {
  const [functions, sites, nodes] = await Promise.all([
    readTable('functions', ['name', 'module', 'kind', 'inlined', 'named'], []),
    readTable('sites', ['function', 'file', 'line'], []),
    readTable('nodes', ['distance', 'site'], []),
  ]);
  return {
    functions: Array.from(functions.name, (name, i) => ({
      name: meta.strings[name],
      module: meta.strings[functions.module[i]],
      isKernel: functions.kind[i] === FUNCTION_KERNEL,
      isInlined: functions.inlined[i] > 0,
      isAddress: !functions.named[i],
    })),
    siteFunction: sites.function,
    sourceLineOf: site => sites.file[site] ? `${meta.strings[sites.file[site]]}:${sites.line[site]}` : '',
    nodeDistance: nodes.distance,
    nodeSite: nodes.site,
  };
}

/** @param {Meta} meta */
export async function readRecording(meta) {
  meta.strings = meta.strings.map(visible);
  const [code, threads, calls] = await Promise.all([
    readCode(meta),
    readTable('threads', ['pid', 'tid', 'parent', 'name', 'idle'], []),
    readTable('calls', ['thread', 'start', 'duration', 'node', 'syscall', 'arguments', 'result'],
      ['start', 'duration']),
  ]);
  return {
    meta,
    code,
    calls,
    threads: Array.from(threads.name, (name, i) => ({
      name: meta.strings[name] || '[unnamed]',
      pid: unzigzag(threads.pid[i]),
      tid: unzigzag(threads.tid[i]),
      parent: threads.parent[i] - 1,
      isIdle: threads.idle[i] > 0,
    })),
  };
}

/**
 * One view of one event: slices by thread, then by start. A thread's begin at `first[thread]`.
 * @param {Recording} recording
 * @param {number} index
 */
export async function readDataset(recording, index) {
  const about = recording.meta.datasets[index];
  const slices = await readTable(`slices-${index}`, [
    'thread', 'name', 'waiter', 'start', 'end', 'weight', 'node', 'category', 'count', 'flags', 'syscall', 'lock',
    'wakerThread', 'wakerName', 'wakerNode'], ['start', 'end', 'weight']);
  const {thread, waiter, start, end, weight} = slices;
  const first = new Uint32Array(recording.threads.length + 1);
  for (let i = 0, time = 0; i < slices.length; i++) {
    time += unzigzag(start[i]);
    start[i] = time * about.unitNs;
    time += unzigzag(end[i]) + Math.floor(weight[i] / about.unitNs);
    end[i] = time * about.unitNs;
    waiter[i] = thread[i] + unzigzag(waiter[i]);
    first[thread[i] + 1]++;
  }
  for (let i = 1; i < first.length; i++)
    first[i] += first[i - 1];
  return {...about, ...slices, first, format: about.inNs ? formatDuration : formatCount};
}

/**
 * @param {Recording} recording
 * @param {number} thread
 */
export function threadTitle(recording, thread) {
  return `${recording.threads[thread].name} (${recording.threads[thread].tid})`;
}
