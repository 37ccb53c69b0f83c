// Finds the datasets that the settings ask for, and reads each when it is first needed.
import {hasSlicesIn, readDataset, slicesOfWaiter} from './dataset.js';
import {remembered} from './dom.js';
import {ALL_TIME, indexIn, numbersIn, rangeIn} from './settings.js';

/**
 * @typedef {import('./recording.js').About} About
 * @typedef {import('./dataset.js').Dataset} Dataset
 * @typedef {Awaited<ReturnType<Datasets['choose']>>} Choice
 */

export const NO_BIN = -1;

/**
 * The index of the dataset with that view and event, or -1.
 * @param {About[]} datasets
 * @param {{view: string, event: string}} wanted
 * @param {number} bin
 */
export function findDataset(datasets, {view, event}, bin = NO_BIN) {
  return datasets.findIndex(about => about.view === view && about.event === event && about.bin === bin);
}

export class Datasets {
  /** @param {import('./recording.js').Recording} recording */
  constructor(recording) {
    this.recording = recording;
    /** @type {Promise<Dataset>[]} */
    this.started = [];
    this.pathOf = remembered(slicesOfWaiter);
  }

  /** @param {number} index */
  read(index) {
    return this.started[index] = this.started[index] || readDataset(this.recording, index);
  }

  /**
   * As with `--pid`, the critical path is that of the first picked thread that lives in the range.
   * @param {Dataset} first The first thread's path.
   * @param {Dataset} wall
   * @param {import('./settings.js').Settings} settings
   */
  async criticalPath(first, wall, settings) {
    const {meta, threads} = this.recording, range = rangeIn(settings.range) || ALL_TIME;
    const picked = numbersIn(settings.threads).filter(thread => threads[thread]).sort((a, b) => a - b);
    const root = picked.find(thread => hasSlicesIn(wall, thread, range)) ?? picked[0] ?? first.waiter[0] ?? -1;
    if (!picked.length || root === first.waiter[0])
      return {data: first, root};
    return {data: this.pathOf(await this.read(meta.datasets.findIndex(about => about.hasOtherPaths)), root), root};
  }

  /**
   * `data` is what to add up, `timed` what the timeline shows, and `wall` the threads' own time. `root` is the
   * thread whose critical path it is, or -1.
   * @param {import('./settings.js').Settings} settings
   */
  async choose(settings) {
    const {datasets, bins} = this.recording.meta;
    const about = datasets[Math.max(0, indexIn(settings.data, datasets.length))];
    const wanted = indexIn(settings.requests, bins.length);
    const bin = findDataset(datasets, about, wanted) < 0 ? NO_BIN : wanted;
    const [whole, wall] = await Promise.all([about, {...about, view: 'wall'}].map(each =>
      this.read(findDataset(datasets, each, bin))));
    const {data, root} = whole.view === 'critical-path' && !whole.inRequests ?
      await this.criticalPath(whole, wall, settings) : {data: whole, root: -1};
    // Blame charges many threads' waits to one thread at once, which a row cannot show.
    return {data, wall, root, timed: data.view === 'blame' ? wall : data};
  }
}
