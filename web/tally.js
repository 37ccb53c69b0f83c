// Adds up the slices that pass the filters, by stack.
import {numbersIn} from './settings.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {import('./recording.js').Dataset} Dataset
 * @typedef {ReturnType<typeof findEntries>} Entries
 */

/**
 * Makes a pseudo-function for each thread name, as the flame graph's first row.
 * A pool's numbered names share one, as `worker-*`.
 * @param {Recording} recording
 * @param {Dataset} data
 */
function groupNames({meta, code}, data) {
  /** @type {Map<string, number[]>} */
  const pools = new Map();
  const groupOfName = new Int32Array(meta.strings.length);
  const isUsed = new Uint8Array(meta.strings.length);
  for (let i = 0; i < data.length; i++)
    isUsed[data.name[i]] = 1;
  for (let name = 0; (name = isUsed.indexOf(1, name)) >= 0; name++) {
    const pattern = meta.strings[name].replace(/\d+$/, '*'), pool = pools.get(pattern) || [];
    pool.push(name);
    pools.set(pattern, pool);
  }
  const functions = [...code.functions];
  for (const [pattern, names] of pools) {
    const name = names.length > 1 ? pattern : meta.strings[names[0]] || '[unnamed]';
    names.forEach(each => groupOfName[each] = functions.length);
    functions.push({name, module: '', isKernel: false, isInlined: false, isThread: true});
  }
  return {groupOfName, code: {...code, functions}};
}

/**
 * For each stack node, a linked list of the kinds (thread group and category) that its slices have, newest first.
 * `latest` has each list's head. A link is two numbers in `links`: the kind, and the next link's index or 0.
 * @param {Dataset} data
 * @param {Int32Array} groupOfName
 * @param {number} categoryCount
 * @param {number} nodeCount
 */
function listKinds({length, name, node, category}, groupOfName, categoryCount, nodeCount) {
  const ofSlice = new Uint32Array(length), latest = new Int32Array(nodeCount + 1);
  const links = new Int32Array(2 * length + 2);
  // Slices come by thread, so a match is near the head. Giving up only costs a duplicate entry.
  const LOOK_BACK = 32;
  for (let i = 0, used = 0; i < length; i++) {
    const kind = groupOfName[name[i]] * categoryCount + category[i];
    let link = latest[node[i]];
    for (let steps = 0; link && links[link] !== kind; steps++)
      link = steps < LOOK_BACK ? links[link + 1] : 0;
    if (!link) {
      link = used += 2;
      links[link] = kind;
      links[link + 1] = latest[node[i]];
      latest[node[i]] = link;
    }
    ofSlice[i] = link;
  }
  return {ofSlice, latest, links};
}

/**
 * The distinct stacks of a dataset, and which of them each slice has. A node's entries are neighbours, so that
 * a pass over the entries fetches each node's frames from memory once.
 * @param {Recording} recording
 * @param {Dataset} data
 */
export function findEntries(recording, data) {
  const {groupOfName, code} = groupNames(recording, data), categoryCount = recording.meta.categories.length;
  const {ofSlice, latest, links} = listKinds(data, groupOfName, categoryCount, code.nodeSite.length);
  /** @type {number[][]} */
  const [node, category, group] = [[], [], []];
  for (let owner = 0; owner < latest.length; owner++) {
    for (let link = latest[owner]; link; link = links[link + 1]) {
      category.push(links[link] % categoryCount);
      group.push(Math.floor(links[link] / categoryCount));
      links[link] = node.push(owner) - 1;
    }
  }
  for (let i = 0; i < ofSlice.length; i++)
    ofSlice[i] = links[ofSlice[i]];
  return {code, node, category, group, ofSlice};
}

/**
 * The chosen range, or null for all of the recording.
 * @param {string} setting
 */
export function rangeIn(setting) {
  const [from, to] = numbersIn(setting);
  return to > from ? {from, to} : null;
}

/**
 * Whether each thread counts. Picking threads overrides the folding of idle ones.
 * @param {Recording} recording
 * @param {string} picked
 * @param {boolean} foldIdle
 */
export function chooseThreads({threads}, picked, foldIdle) {
  const wanted = new Set(numbersIn(picked).filter(index => index < threads.length));
  return Uint8Array.from(threads, ({isIdle}, i) => Number(wanted.size ? wanted.has(i) : !(foldIdle && isIdle)));
}

/**
 * The weight of each entry, and the total of each category whether it is hidden or not.
 * @param {Dataset} data
 * @param {Entries} entries
 * @param {{threads: Uint8Array, range: string, hide: string, categoryCount: number}} filters
 */
export function tally(data, entries, {threads, range, hide, categoryCount}) {
  const {from, to} = rangeIn(range) || {from: 0, to: Infinity};
  const weight = new Float64Array(entries.node.length), totals = new Float64Array(categoryCount);
  // Blame is of the picked threads' waits, as with `--tid`.
  const owner = data.view === 'blame' ? data.waiter : data.thread;
  for (let i = 0; i < data.length; i++) {
    const start = data.start[i], end = data.end[i];
    if (!threads[owner[i]] || start >= to || end < from)
      continue;
    const share = start >= from && end <= to ? 1 : (Math.min(end, to) - Math.max(start, from)) / (end - start);
    weight[entries.ofSlice[i]] += data.weight[i] * share;
  }
  const hidden = new Set(numbersIn(hide));
  entries.category.forEach((category, entry) => {
    totals[category] += weight[entry];
    if (hidden.has(category))
      weight[entry] = 0;
  });
  return {weight, totals};
}
