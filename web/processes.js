// Threads under their processes, and processes under their parents.

/**
 * A process's leader is the first of its threads.
 * @typedef {{threads: number[], children: Process[]}} Process
 * @typedef {ReturnType<typeof processTrees>} Trees
 * @typedef {{thread: number, indent: number, isLeader: boolean}} Row
 */

/** @param {import('./recording.js').Recording['threads']} threads */
export function processTrees(threads) {
  /** @type {Map<number, Process>} */
  const byPid = new Map();
  /** @type {Process[][]} */
  const [roots, ofThread] = [[], []];
  threads.forEach(({pid, tid, parent}, index) => {
    let process = byPid.get(pid);
    // A second leader means that the PID was used again.
    if (!process || (pid === tid && threads[process.threads[0]].tid === pid)) {
      byPid.set(pid, process = {threads: [], children: []});
      (ofThread[parent] ? ofThread[parent].children : roots).push(process);
    }
    process.threads[pid === tid ? 'unshift' : 'push'](index);
    ofThread[index] = process;
  });
  return {roots, ofThread};
}

/**
 * The threads of a process and of all its descendants.
 * @param {Process} process
 */
export function threadsUnder(process) {
  const family = [process];
  for (const {children} of family)
    children.forEach(child => family.push(child));
  return family.flatMap(({threads}) => threads);
}

/**
 * The timeline's rows.
 * @param {Trees} trees
 * @param {(thread: number, isLeader: boolean) => boolean} isShown
 */
export function arrangeRows({roots}, isShown) {
  /** @type {Row[]} */
  const rows = [];
  const pending = roots.map(process => ({process, indent: 0})).reverse();
  for (let next; (next = pending.pop());) {
    const {process, indent} = next, before = rows.length;
    process.threads.forEach((thread, i) => {
      if (isShown(thread, !i))
        rows.push({thread, indent: indent + Number(Boolean(rows[before]?.isLeader)), isLeader: !i});
    });
    for (const child of [...process.children].reverse())
      pending.push({process: child, indent: indent + Number(rows.length > before)});
  }
  return rows;
}
