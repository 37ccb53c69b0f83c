// The page of a comparison: the notable changes, and a flame graph coloured by what grew and what shrank.
import {button, byId, element, remembered} from './dom.js';
import {Flame} from './flame.js';
import {FlameTree} from './flame_tree.js';
import {formatCount, formatDuration, visible} from './format.js';
import {fact, showTitle} from './header.js';
import {colorOf, swatch} from './palette.js';
import {readTable} from './parts.js';
import {change, indexIn, numberList, numbersIn} from './settings.js';
import {flatten, matchedMix, searchFunctions} from './stacks.js';
import {showChoices, showFilters, showStates, startControls, zoomFilter} from './toolbar.js';

/**
 * What `dwell diff --json` prints, and the names.
 * @typedef {{file: string, elapsed_ns: number} & Record<string, number>} Run
 * @typedef {{state: string, wait: string | null, old: number, new: number, idle: boolean, knock_on: boolean,
 *   stack: string[]}} Change
 * @typedef {{unit: string, old: Run, new: Run, changes: Change[], strings: string[]}} Comparison
 */

// An entry's category is its run.
const OLD = 0, NEW = 1;
const STATES = ['running', 'runnable', 'blocked', 'lost'];
const WIDTHS = [
  {width: '', name: 'Both runs', title: 'Widths are the two runs together, so paths that came and went both show'},
  {width: 'old', name: 'Old', title: "Widths are the old run's"},
  {width: 'new', name: 'New', title: "Widths are the new run's"},
];

/** @param {Comparison} comparison */
async function readComparison({strings}) {
  const nodes = await readTable('nodes', ['distance', 'name', 'isKernel'], []);
  const leaves = await readTable('leaves', ['node', 'state', 'old', 'new', 'change'], ['old', 'new']);
  // Each name makes two functions, the second for the kernel, and each function is one site.
  const functions = strings.flatMap(name =>
    [false, true].map(isKernel => ({name: visible(name), module: '', isKernel, isInlined: false})));
  const code = {
    functions,
    siteFunction: Uint32Array.from(functions.keys()),
    sourceLineOf: () => '',
    nodeDistance: nodes.distance,
    nodeSite: Uint32Array.from(nodes.name, (name, i) => 2 * name + nodes.isKernel[i]),
    nodeFolded: new Uint32Array(0),
  };
  const node = [...leaves.node, ...leaves.node];
  return {code, leaves, entries: {node, category: node.map((_, i) => i < leaves.length ? OLD : NEW), group: []}};
}

/**
 * @param {(weight: number) => string} format
 * @param {ArrayLike<number>} runs
 */
function formatChange(format, runs) {
  const delta = runs[NEW] - runs[OLD];
  return `${delta < 0 ? '−' : '+'}${format(Math.abs(delta))}`;
}

/**
 * The stronger a box's colour, the more it changed for its size.
 * @param {(weight: number) => string} format
 * @returns {import('./flame.js').BoxStyle}
 */
function changeStyle(format) {
  return {
    rootName: 'All threads',
    summary: ({mix}) => `${formatChange(format, mix)} (${format(mix[OLD])} → ${format(mix[NEW])})`,
    details: () => [],
    painter() {
      const [neutral, slower, faster] = ['neutral', 'slower', 'faster'].map(colorOf);
      return (context, {box: {mix}, x, width}, y, height) => {
        context.fillStyle = neutral;
        context.fillRect(x, y, width, height);
        context.globalAlpha = Math.abs(mix[NEW] - mix[OLD]) / Math.max(mix[NEW], mix[OLD]);
        context.fillStyle = mix[NEW] > mix[OLD] ? slower : faster;
        context.fillRect(x, y, width, height);
        context.globalAlpha = 1;
      };
    },
  };
}

/**
 * @param {Comparison} comparison
 * @param {(weight: number) => string} format
 */
function showChanges({changes, strings}, format) {
  const nameIndex = new Map(strings.map((name, i) => [name, i]));
  const rows = changes.map((each, index) => {
    const zoom = numberList(each.stack.map(name => 2 * (nameIndex.get(name) || 0)).reverse());
    const path = visible(each.stack.join(' ← ')) || 'spread over the whole program';
    const alone = {change: String(index), zoom, hide: '', invert: '', width: ''};
    return element('tr', {},
      element('td', {class: 'number', style: 'width: 120px'}, swatch(each.new > each.old ? 'slower' : 'faster'),
        element('b', {}, formatChange(format, [each.old, each.new]))),
      element('td', {style: 'width: 230px'}, each.wait ? `blocked: ${each.wait}` : each.state,
        element('span', {class: 'dim'}, (each.idle ? ', idle' : '') + (each.knock_on ? ', knock-on' : ''))),
      element('td', {class: 'dim', style: 'width: 160px'}, `${format(each.old)} → ${format(each.new)}`),
      element('td', {}, button({class: 'link', title: path}, () => change(alone), path)));
  });
  byId('changes').hidden = false;
  const calm = 'Nothing notable: no path changed by more than two runs of one program may differ.';
  byId('changes').replaceChildren(rows.length ? element('table', {}, element('tbody', {}, ...rows)) :
    element('div', {class: 'empty'}, calm));
}

/** @param {Comparison} comparison */
export async function startDiffPage(comparison) {
  const {code, leaves, entries} = await readComparison(comparison), {old, new: fresh} = comparison;
  const format = comparison.unit === 'ns' ? formatDuration : formatCount, flame = new Flame();
  const treeOf = remembered(
    /** @type {(hide: string, chosen: number, kernel: string, invert: string, width: string) => FlameTree} */
    (hide, chosen, kernel, invert, width) => {
      const hidden = numbersIn(hide);
      const counts = (/** @type {number} */ leaf) =>
        !hidden.includes(leaves.state[leaf]) && (chosen < 0 || leaves.change[leaf] === chosen + 1);
      const weight =
        Float64Array.from([...leaves.old, ...leaves.new], (each, i) => counts(i % leaves.length) ? each : 0);
      const stacks = {...flatten(code, entries, Boolean(kernel), true), weight, categoryCount: 2};
      return new FlameTree(stacks, Boolean(invert),
        mix => (width === 'new' ? 0 : mix[OLD]) + (width === 'old' ? 0 : mix[NEW]));
    });
  showTitle(visible(`${old.file} → ${fresh.file}`));
  byId('facts').replaceChildren(
    element('b', {}, `${formatDuration(old.elapsed_ns)} → ${formatDuration(fresh.elapsed_ns)}`),
    element('span', {}, swatch('slower'), fact('more time', '')),
    element('span', {}, swatch('faster'), fact('less time', '')));
  byId('views').hidden = byId('recording-help').hidden = true;
  byId('diff-help').hidden = false;
  showChanges(comparison, format);
  await startControls(settings => {
    const chosen = indexIn(settings.change, comparison.changes.length);
    const tree = treeOf(settings.hide, chosen, settings.kernel, settings.invert, settings.width);
    const found = searchFunctions(code, settings.search), zoomed = tree.find(numbersIn(settings.zoom));
    showChoices('tabs', WIDTHS.map(({width, name, title}) =>
      ({name, title, isOn: width === settings.width, changes: {width}})));
    showStates(STATES.flatMap((name, index) => old[name] || fresh[name] ? [{
      index, name, mark: '', weight: fresh[name] - old[name],
      amount: formatChange(format, [old[name], fresh[name]]),
      title: `From ${format(old[name])} to ${format(fresh[name])}.`,
    }] : []), settings.hide, STATES.length);
    showFilters([[chosen < 0 ? '' : 'Only this change', {change: ''}], zoomFilter(zoomed, code.functions)]);
    byId('matched').textContent = found ? `${formatChange(format, matchedMix(tree.stacks, found))} in matches` : '';
    flame.show(tree, changeStyle(format), found, zoomed);
  });
}
