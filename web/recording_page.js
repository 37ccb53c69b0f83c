// The page of one recording: turns the settings into what is shown, computing only what they have changed.
import {Datasets} from './datasets.js';
import {button, byId, fill, remembered, showStatus} from './dom.js';
import {findEntries} from './entries.js';
import {Flame} from './flame.js';
import {FlameTree} from './flame_tree.js';
import {formatShare} from './format.js';
import {functionPanel} from './function_panel.js';
import {showFunctions, sumFunctions} from './functions.js';
import {showHeader} from './header.js';
import {findHiddenMatch} from './hidden_matches.js';
import {showHistogram} from './histogram.js';
import {showAwaited, showCalls, showProcesses, showRequests} from './lists.js';
import {showPanel} from './panel.js';
import {activeFilters, showPickers, tabsOf, viewOf} from './pickers.js';
import {processTrees} from './processes.js';
import {readRecording, threadTitle} from './recording.js';
import {NO_PANEL, change, indexIn, numbersIn} from './settings.js';
import {timelinePanel} from './slice_panel.js';
import {flatten, matchedMix, searchFunctions, sumOf, withBinaries} from './stacks.js';
import {showLegend, stateStyle} from './states.js';
import {chooseThreads, tally} from './tally.js';
import {Timeline} from './timeline.js';
import {showExplanation, showFilters, startControls, zoomFilter} from './toolbar.js';
import {showVerdict} from './verdict.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {import('./datasets.js').Choice} Choice
 * @typedef {import('./settings.js').Settings} Settings
 * @typedef {import('./stacks.js').Weighted} Weighted
 * @typedef {import('./tally.js').Tally} Tally
 */

const LISTS = new Map([
  ['awaited', showAwaited], ['calls', showCalls], ['requests', showRequests], ['processes', showProcesses]]);

/**
 * What the total is of.
 * @param {Recording} recording
 * @param {Choice} choice
 * @param {Tally} tallied
 * @param {Settings} settings
 */
function rootName(recording, {data, root}, tallied, settings) {
  if (root >= 0)
    return `${viewOf(data).root} of ${threadTitle(recording, root)}`;
  const whose = settings.threads ? 'Picked threads' : viewOf(data).root;
  return [whose, data.inRequests && 'inside requests', tallied.idle && !settings.idle && 'less idle waits']
    .filter(Boolean).join(', ');
}

/**
 * What the view means, and where it differs from the report or has nothing to show.
 * @param {Recording} recording
 * @param {Choice} choice
 * @param {Tally} tallied
 * @param {Settings} settings
 */
function explanation({threads}, {data, root}, tallied, settings) {
  const isOnlyIdle = tallied.idle && !settings.idle && !tallied.weight.some(Boolean);
  return [
    data.view === 'wall' && data.event !== 'tasks' ? '' : viewOf(data).title,
    root < 0 || data.length ? '' :
      `This page does not hold this thread's path: run dwell view --view critical-path --tid ${threads[root].tid}`,
    root >= 0 && data.length && settings.range ?
      "This is the range's part of the whole path. With --time, dwell finds the path to the range's end." : '',
    isOnlyIdle ? 'All of this time was idle, waiting for work. Tick "Idle waits" to see it.' : '',
    settings.requests && data.bin < 0 ? 'This page does not hold the chosen requests, so all time is shown.' : '',
  ].filter(Boolean).join(' ');
}

class RecordingPage {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.trees = processTrees(recording.threads);
    this.datasets = new Datasets(recording);
    this.flame = new Flame();
    this.turn = 0;
    /** @type {Timeline | null} */
    this.timeline = null;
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
    this.tallied = remembered(
      /** @type {(data: Choice['data'], wall: Choice['data'], root: number, ...filters: string[]) => Tally} */
      (data, wall, root, threads, range, hide, idle, awaited) => tally(recording, {data, wall, root},
        this.entriesOf(recording, data), {threads, range, hide, idle, awaited}));
    this.weighed = remembered((/** @type {import('./stacks.js').Stacks} */ stacks, /** @type {Tally} */ {weight}) =>
      ({...stacks, weight, categoryCount: recording.meta.categories.length}));
  }

  /** @param {Settings} settings */
  async render(settings) {
    const {recording} = this, {categories} = recording.meta, turn = ++this.turn;
    const choice = await this.datasets.choose(settings), {data, wall, timed, root} = choice;
    if (turn !== this.turn)
      return;
    const tallied = this.tallied(data, wall, root, settings.threads, settings.range, settings.hide, settings.idle,
      settings.awaited);
    const stacks = this.weighed(this.flattened(this.codeOf(recording.code, Boolean(settings.addresses)),
      this.entriesOf(recording, data), Boolean(settings.kernel), Boolean(settings.native)), tallied);
    const func = indexIn(settings.function, stacks.code.functions.length);
    const tab = tabsOf(recording).some(each => each.tab === settings.tab) ? settings.tab : '';
    showPickers(recording, data, tab, tallied.idle);
    showExplanation(explanation(recording, choice, tallied, settings));
    showLegend(categories, data, tallied.totals, settings.hide);
    showHistogram(recording, data, settings);
    showPanel(func >= 0 ? this.panelOf(stacks, func, categories, data.format) :
      timelinePanel(recording, timed, settings));
    this.timeline = this.timeline || new Timeline(recording, this.trees, timed);
    this.timeline.show(timed, this.threadsOf(recording, timed.view === 'wall' ? settings.threads : ''));
    this.showMatches(choice, stacks, settings);
    this.showTab(choice, tallied, stacks, {...settings, tab});
  }

  /**
   * @param {Choice} choice
   * @param {Weighted} stacks
   * @param {Settings} settings
   */
  showMatches(choice, stacks, settings) {
    const {recording} = this, {data} = choice, found = this.found(stacks.code, settings.search);
    const matched = found ? sumOf(this.matched(stacks, found)) : 0;
    if (!found || matched) {
      const share = formatShare(matched, matched && sumOf(stacks.weight));
      return fill(byId('matched'), found ? [`${share} matched, ${data.format(matched)}`] : []);
    }
    const hidden = found.includes(1) && findHiddenMatch(recording, data,
      tally(recording, choice, this.entriesOf(recording, data), {...settings, idle: '1'}).ofSlice, found, settings);
    fill(byId('matched'),
      [hidden ? button({class: 'link', title: 'Show it'}, () => change(hidden.changes), hidden.text) : 'No match']);
  }

  /**
   * @param {Choice} choice
   * @param {Tally} tallied
   * @param {Weighted} stacks
   * @param {Settings} settings
   */
  showTab(choice, tallied, stacks, settings) {
    const {recording, trees} = this, {data} = choice, {functions} = stacks.code, {categories} = recording.meta;
    const found = this.found(stacks.code, settings.search), tree = this.treeOf(stacks, Boolean(settings.invert));
    const name = rootName(recording, choice, tallied, settings);
    const zoomed = settings.tab ? tree.root : tree.find(numbersIn(settings.zoom));
    byId('flame').hidden = Boolean(settings.tab);
    byId('list').hidden = !settings.tab;
    showFilters([...activeFilters(recording, data, settings), zoomFilter(zoomed, functions)]);
    fill(byId('zoomed'), zoomed.parent && !functions[zoomed.func].isThread ?
      [button({}, () => change({...NO_PANEL, function: String(zoomed.func)}), 'Callers, callees and lines')] : []);
    if (!settings.tab) {
      const func = indexIn(settings.function, functions.length);
      const inPanel = func < 0 ? null : Uint8Array.from(functions, (_, i) => Number(i === func));
      return this.flame.show(tree, stateStyle(categories, data.format, tree, name), found || inPanel, zoomed);
    }
    this.flame.hide();
    showStatus(`${name}: ${data.format(tree.root.width)}`);
    const showList = LISTS.get(settings.tab);
    if (showList)
      showList({recording, trees, data, tallied, settings});
    else
      showFunctions(this.sumsOf(stacks), categories, data.format, found, settings);
  }
}

/** @param {import('./recording.js').Meta} meta */
export async function startRecordingPage(meta) {
  const recording = await readRecording(meta), page = new RecordingPage(recording);
  showHeader(recording);
  showVerdict(recording);
  await startControls(settings => page.render(settings));
}
