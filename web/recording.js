// A recording, from the tables that src/export/html.c writes. Times are in nanoseconds from its start.
import {visible} from './format.js';
import {readTable, unzigzag} from './parts.js';

/**
 * One dataset: see `struct dataset` in src/export/html_datasets.h.
 * @typedef {object} About
 * @property {string} view
 * @property {string} event
 * @property {boolean} inNs
 * @property {boolean} isWallTime
 * @property {boolean} inRequests
 * @property {boolean} hasOtherPaths
 * @property {number} bin
 * @property {number} unitNs
 * @property {number} mergedNs
 *
 * @typedef {{text: string, category: number, callSite: number, isOfTasks: boolean}} Finding
 *
 * @typedef {object} Meta
 * @property {string} command
 * @property {string} backend
 * @property {string} host
 * @property {number} startUnixMs
 * @property {number} fromNs
 * @property {number} toNs
 * @property {number} threadCount Those that have any weight.
 * @property {number} weight
 * @property {number} wholeWeight Of the stacks that reach their root.
 * @property {number} lostNs
 * @property {number} lostRecords
 * @property {boolean} finished
 * @property {boolean} filtered
 * @property {string[]} notes
 * @property {string[]} verdict Its sentences.
 * @property {Finding[]} findings
 * @property {{name: string, state: string}[]} categories
 * @property {About[]} datasets
 * @property {{fromNs: number, toNs: number}[]} bins
 * @property {string[]} strings
 *
 * @typedef {Awaited<ReturnType<typeof readRecording>>} Recording
 */

const FUNCTION_KERNEL = 1;

/**
 * Adds a pseudo-function for each thread's name, as the flame graph's first row. A pool's numbered names share one.
 * @param {string[]} strings
 * @param {{name: Uint32Array, pattern: Uint32Array}} names
 * @param {import('./stacks.js').Func[]} functions
 */
function addThreadGroups(strings, names, functions) {
  /** @type {Map<number, number>} */
  const groupOfPattern = new Map();
  return names.pattern.map((pattern, i) => {
    let group = groupOfPattern.get(pattern);
    if (group === undefined) {
      const name = strings[names.name[i]] || '[unnamed]';
      group = functions.push({name, module: '', isKernel: false, isInlined: false, isThread: true}) - 1;
      groupOfPattern.set(pattern, group);
    } else {
      functions[group].name = strings[pattern];
    }
    return group;
  });
}

/**
 * @param {string[]} strings
 * @returns {Promise<import('./stacks.js').Code>}
 */
async function readCode(strings) {
  const [functions, sites, nodes] = await Promise.all([
    readTable('functions', ['name', 'module', 'kind', 'inlined', 'binary'], []),
    readTable('sites', ['function', 'file', 'line'], []),
    readTable('nodes', ['distance', 'site', 'folded'], []),
  ]);
  return {
    functions: Array.from(functions.name, (name, i) => ({
      name: strings[name],
      module: strings[functions.module[i]],
      isKernel: functions.kind[i] === FUNCTION_KERNEL,
      isInlined: functions.inlined[i] > 0,
      binary: strings[functions.binary[i]],
    })),
    siteFunction: sites.function,
    sourceLineOf: site => sites.file[site] ? `${strings[sites.file[site]]}:${sites.line[site]}` : '',
    nodeDistance: nodes.distance,
    nodeSite: nodes.site,
    nodeFolded: nodes.folded,
  };
}

/** @param {string[]} strings */
async function readThreads(strings) {
  const threads =
    await readTable('threads', ['pid', 'tid', 'parent', 'name', 'command', 'label', 'start', 'end', 'idle'],
      ['start', 'end']);
  return Array.from(threads.name, (name, i) => ({
    name: strings[name] || '[unnamed]',
    command: strings[threads.command[i]],
    label: strings[threads.label[i]] || '[unnamed]',
    pid: unzigzag(threads.pid[i]),
    tid: unzigzag(threads.tid[i]),
    parent: threads.parent[i] - 1,
    start: threads.start[i],
    end: threads.end[i],
    isIdle: threads.idle[i] > 0,
  }));
}

/**
 * Where each thread's rows begin in a table that is sorted by thread, and then the number of rows.
 * @param {Uint32Array} threadOfRow
 * @param {number} threadCount
 */
export function firstRows(threadOfRow, threadCount) {
  const first = new Uint32Array(threadCount + 1);
  for (let i = 0; i < threadOfRow.length; i++)
    first[threadOfRow[i] + 1]++;
  for (let i = 1; i < first.length; i++)
    first[i] += first[i - 1];
  return first;
}

/** @param {Meta} meta */
export async function readRecording(meta) {
  const strings = meta.strings = meta.strings.map(visible), times = /** @type {const} */ (['start', 'duration']);
  const [code, threads, names, awaited, holes, calls, requests] = await Promise.all([
    readCode(strings),
    readThreads(strings),
    readTable('names', ['name', 'pattern'], []),
    readTable('awaited', ['kind', 'text'], []),
    readTable('holes', ['thread', 'start', 'duration'], times),
    readTable('calls', ['thread', 'start', 'duration', 'node', 'text', 'idle', 'bins'], times),
    // These two threads are indexes plus one, or 0 where unknown.
    readTable('requests', ['start', 'duration', 'thread', 'lastThread', 'group', 'count', 'unfinished'], times),
  ]);
  return {
    meta,
    code,
    threads,
    calls,
    requests,
    groupOfName: addThreadGroups(strings, names, code.functions),
    holes: {...holes, first: firstRows(holes.thread, threads.length)},
    awaited: [{kind: '', text: ''},
      ...Array.from(awaited.kind, (kind, i) => ({kind: strings[kind], text: strings[awaited.text[i]]}))],
  };
}

/**
 * @param {Recording} recording
 * @param {number} thread
 */
export function threadTitle(recording, thread) {
  return `${recording.threads[thread].name} (${recording.threads[thread].tid})`;
}
