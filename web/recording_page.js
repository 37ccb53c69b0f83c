// The page of one recording: turns the settings into what is shown, computing only what they have changed.
import {button, byId, fill, remembered} from './dom.js';
import {Flame} from './flame.js';
import {FlameTree} from './flame_tree.js';
import {counted, formatMoment, formatShare, visible} from './format.js';
import {functionPanel} from './function_panel.js';
import {showFunctions, sumFunctions} from './functions.js';
import {showHeader} from './header.js';
import {readDataset, readRecording, threadTitle} from './recording.js';
import {NO_PANEL, change, indexIn, numbersIn} from './settings.js';
import {callPanel, slicePanel, wakerPanel} from './slice_panel.js';
import {flatten, matchedMix, searchFunctions, sumOf, withBinaries} from './stacks.js';
import {showLegend, stateStyle} from './states.js';
import {chooseThreads, findEntries, rangeIn, tally} from './tally.js';
import {Timeline} from './timeline.js';
import {showChoices, showExplanation, showFilters, showPanel, startControls, zoomFilter} from './toolbar.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {import('./recording.js').Dataset} Dataset
 * @typedef {import('./settings.js').Settings} Settings
 * @typedef {import('./stacks.js').Weighted} Weighted
 */

const VIEWS = [
  {view: 'wall', name: 'Wall time', root: 'All threads', title: "Each thread's own time, running or waiting."},
  {view: 'blame', name: 'Blame', root: 'All blocked time',
    title: 'Blocked time, charged to the stack that kept the thread waiting.'},
  {view: 'critical-path', name: 'Critical path', root: 'The critical path',
    title: "The first thread's time, with each wait replaced by what it waited for."},
];

/** @param {Dataset} data */
function viewOf(data) {
  return VIEWS.filter(({view}) => view === data.view)[0];
}

/**
 * @param {Recording} recording
 * @param {Dataset} data
 * @param {Settings} settings
 */
function showPickers({meta: {datasets}, threads, code}, data, settings) {
  const choose = (/** @type {number} */ index) => ({...NO_PANEL, data: index ? String(index) : '', zoom: ''});
  showChoices('tabs', [['Flame graph', ''], ['Functions', 'functions']].map(([name, tab]) =>
    ({name, title: '', isOn: (settings.tab === 'functions') === Boolean(tab), changes: {tab}})));
  showChoices('views', VIEWS.map(({view, name, title}) => {
    const index = datasets.findIndex(about => about.view === view && about.isWallTime);
    const lack = index < 0 ? " Not in this recording: it needs the scheduler's events, as with --backend bpf." : '';
    const isOn = data.isWallTime && view === data.view;
    return {name, isOn, changes: lack ? null : choose(index), title: title + lack};
  }));
  const select = /** @type {HTMLSelectElement} */ (byId('event'));
  select.replaceChildren(...datasets.flatMap(({view, event}, i) =>
    view === 'wall' ? [new Option(visible(event), String(i), false, event === data.event)] : []));
  select.hidden = datasets.every(about => about.isWallTime);
  select.onchange = () => change(choose(Number(select.value)));
  const idleCount = threads.filter(thread => thread.isIdle).length;
  byId('idle-label').hidden = !idleCount || !foldsIdle(data);
  byId('idle-text').textContent = `Show ${counted(idleCount, 'idle thread')}`;
  byId('addresses-label').hidden = !code.functions.some(func => func.isAddress);
  showExplanation(data.view === 'wall' ? '' : viewOf(data).title);
}

/** @param {Dataset} data */
function foldsIdle(data) {
  return data.isWallTime && data.view !== 'critical-path';
}

/**
 * @param {Recording} recording
 * @param {Settings} settings
 * @returns {[string, Partial<Settings>][]}
 */
function activeFilters(recording, settings) {
  const range = rangeIn(settings.range), picked = numbersIn(settings.threads).filter(i => recording.threads[i]);
  const moments = range ? [range.from, range.to].map(ns => formatMoment(ns, (range.to - range.from) / 100)) : [];
  const titles = picked.length > 1 ? [counted(picked.length, 'thread')] : picked.map(i => threadTitle(recording, i));
  return [[moments.join(' to '), {range: ''}], [titles.join(), {threads: ''}]];
}

/**
 * @param {Recording} recording
 * @param {Dataset} data What the timeline shows.
 * @param {Settings} settings
 */
function timelinePanel(recording, data, settings) {
  const slice = indexIn(settings.slice, data.length), woke = indexIn(settings.woke, data.length);
  const call = indexIn(settings.call, recording.calls.length), withKernel = Boolean(settings.kernel);
  if (slice >= 0 && woke >= 0)
    return wakerPanel(recording, data, slice, woke, withKernel);
  if (slice >= 0)
    return slicePanel(recording, data, slice, withKernel);
  return call >= 0 ? callPanel(recording, call, withKernel) : [];
}

class RecordingPage {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    /** @type {Promise<Dataset>[]} */
    this.datasets = [];
    this.flame = new Flame();
    this.turn = 0;
    this.timelineOf = remembered((/** @type {Dataset} */ data) => {
      showHeader(recording, data);
      return new Timeline(recording, data);
    });
    this.entriesOf = remembered(findEntries);
    this.codeOf = remembered(withBinaries);
    this.flattened = remembered(flatten);
    this.threadsOf = remembered(chooseThreads);
    this.found = remembered(searchFunctions);
    this.matched = remembered(matchedMix);
    this.sumsOf = remembered(sumFunctions);
    this.panelOf = remembered(functionPanel);
    this.treeOf = remembered((/** @type {Weighted} */ stacks, /** @type {boolean} */ inverted) =>
      new FlameTree(stacks, inverted, sumOf));
    this.weighed = remembered(this.weigh.bind(this));
  }

  /**
   * @param {Dataset} data
   * @param {Uint8Array} threads
   * @param {string} range
   * @param {string} hide
   * @param {string} kernel
   * @param {string} addresses
   */
  weigh(data, threads, range, hide, kernel, addresses) {
    const entries = this.entriesOf(this.recording, data), categoryCount = this.recording.meta.categories.length;
    const stacks = this.flattened(this.codeOf(entries.code, Boolean(addresses)), entries, Boolean(kernel));
    return {...stacks, categoryCount, ...tally(data, entries, {threads, range, hide, categoryCount})};
  }

  /** @param {number} index */
  dataset(index) {
    return this.datasets[index] = this.datasets[index] || readDataset(this.recording, index);
  }

  /** @param {Settings} settings */
  async render(settings) {
    const {recording} = this, {datasets, categories} = recording.meta, turn = ++this.turn;
    const index = Math.max(0, indexIn(settings.data, datasets.length));
    const wall = Math.max(0, datasets.findIndex(({view, isWallTime}) => view === 'wall' && isWallTime));
    // Blame charges many threads' waits to one thread at once, which a row cannot show. So use the wall view's.
    const [data, timed, first] =
      await Promise.all([index, datasets[index].view === 'blame' ? wall : index, wall].map(i => this.dataset(i)));
    if (turn !== this.turn)
      return;
    const foldIdle = foldsIdle(data) && !settings.idle, threads = this.threadsOf(recording, settings.threads, foldIdle);
    const stacks = this.weighed(data, threads, settings.range, settings.hide, settings.kernel, settings.addresses);
    const func = indexIn(settings.function, stacks.code.functions.length);
    showPickers(recording, data, settings);
    showLegend(categories, data, stacks.totals, settings.hide);
    showPanel(func >= 0 ? this.panelOf(stacks, func, categories, data.format) :
      timelinePanel(recording, timed, settings));
    this.timelineOf(first).show(timed, threads, foldIdle);
    const left = threads.length - sumOf(threads), root = viewOf(data).root;
    const rootName = !left ? root : settings.threads ? 'Picked threads' : `${root}, less ${left} idle`;
    this.showStacks(data, stacks, settings, rootName);
  }

  /**
   * @param {Dataset} data
   * @param {Weighted} stacks
   * @param {Settings} settings
   * @param {string} rootName
   */
  showStacks(data, stacks, settings, rootName) {
    const {recording} = this, {functions} = stacks.code, asTable = settings.tab === 'functions';
    const found = this.found(stacks.code, settings.search), tree = this.treeOf(stacks, Boolean(settings.invert));
    const matched = found ? sumOf(this.matched(stacks, found)) : 0;
    const isFolded = found && !settings.kernel && functions.some(({isKernel}, i) => isKernel && found[i]);
    const share = formatShare(matched, tree.root.width);
    byId('matched').textContent = matched ? `${share} matched, ${data.format(matched)}` :
      isFolded ? 'Only in kernel frames' : found ? 'No match' : '';
    byId('flame').hidden = asTable;
    byId('functions').hidden = !asTable;
    if (asTable)
      showFunctions(this.sumsOf(stacks), recording.meta.categories, data.format, found, settings);
    const zoomed = asTable ? tree.root : tree.find(numbersIn(settings.zoom));
    showFilters([...activeFilters(recording, settings), zoomFilter(zoomed, functions)]);
    fill(byId('zoomed'), zoomed.parent && !functions[zoomed.func].isThread ?
      [button({}, () => change({...NO_PANEL, function: String(zoomed.func)}), 'Callers, callees and lines')] : []);
    if (!asTable)
      this.flame.show(tree, stateStyle(recording.meta.categories, data.format, tree, rootName), found, zoomed);
  }
}

/** @param {import('./recording.js').Meta} meta */
export async function startRecordingPage(meta) {
  const page = new RecordingPage(await readRecording(meta));
  await startControls(settings => page.render(settings));
}
