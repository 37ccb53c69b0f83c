// The timeline's rows: threads under their processes, and processes under their parents.

/**
 * `subtreeRows` counts this row and those nested under it: its process's threads and descendants.
 * @typedef {{thread: number, indent: number, isLeader: boolean, subtreeRows: number}} Row
 * @typedef {{threads: number[], children: Process[]}} Process
 */

/** @param {import('./recording.js').Recording['threads']} threads */
function processTrees(threads) {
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
  return roots;
}

/**
 * @param {import('./recording.js').Recording['threads']} threads
 * @param {(thread: number, isLeader: boolean) => boolean} isShown
 */
export function arrangeRows(threads, isShown) {
  /** @type {Row[]} */
  const rows = [];
  const pending = processTrees(threads).reverse().map(process => ({process, indent: 0}));
  for (let next; (next = pending.pop());) {
    const {process, indent} = next, before = rows.length;
    process.threads.forEach((thread, i) => {
      if (isShown(thread, !i))
        rows.push({thread, indent: indent + Number(rows.length > before), isLeader: !i, subtreeRows: 1});
    });
    for (const child of process.children.reverse())
      pending.push({process: child, indent: indent + Number(rows.length > before)});
  }
  for (let i = rows.length - 1; i >= 0; i--)
    for (let below; (below = rows[i + rows[i].subtreeRows]) && below.indent > rows[i].indent;)
      rows[i].subtreeRows += below.subtreeRows;
  return rows;
}
