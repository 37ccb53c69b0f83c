// One function's callers, callees and source lines.
import {element} from './dom.js';
import {counted, fileName, formatShare} from './format.js';
import {functionLink} from './functions.js';
import {mixBar} from './palette.js';
import {functionAt} from './stacks.js';

const NEIGHBOURS_SHOWN = 25;

/**
 * Weights by caller, callee and site. In a recursive stack each of them counts once.
 * @param {import('./stacks.js').Weighted} stacks
 * @param {number} func
 */
function sumNeighbours(stacks, func) {
  /** @type {Map<number, {weight: number, entry: number}>[]} */
  const [callers, callees, sites] = [new Map(), new Map(), new Map()];
  const mix = new Float64Array(stacks.categoryCount);
  let total = 0, self = 0;
  stacks.weight.forEach((weight, entry) => {
    let isInside = false;
    const add = (/** @type {typeof sites} */ sums, /** @type {number} */ key) => {
      const sum = sums.get(key) || {weight: 0, entry: -1};
      if (key >= 0 && sum.entry !== entry)
        sums.set(key, {weight: sum.weight + weight, entry});
    };
    for (let level = 0; weight && level < stacks.depth[entry]; level++) {
      if (functionAt(stacks, entry, level) !== func)
        continue;
      isInside = true;
      self += level ? 0 : weight;
      add(callers, level + 1 < stacks.depth[entry] ? functionAt(stacks, entry, level + 1) : -1);
      add(callees, functionAt(stacks, entry, level - 1));
      add(sites, stacks.sites[stacks.first[entry] + level]);
    }
    total += isInside ? weight : 0;
    mix[stacks.category[entry]] += isInside ? weight : 0;
  });
  return {callers, callees, sites, mix, total, self};
}

/**
 * @param {import('./stacks.js').Weighted} stacks
 * @param {number} func
 * @param {{name: string}[]} categories
 * @param {(weight: number) => string} format
 */
export function functionPanel(stacks, func, categories, format) {
  const {functions, sourceLineOf} = stacks.code, {name, module, isInlined} = functions[func];
  const {callers, callees, sites, mix, total, self} = sumNeighbours(stacks, func);
  /**
   * @param {string} title
   * @param {[number, {weight: number}][]} sums
   * @param {(key: number) => Node} label
   * @param {string} ifNone
   */
  const section = (title, sums, label, ifNone) => {
    const rows = sums.sort((a, b) => b[1].weight - a[1].weight).slice(0, NEIGHBOURS_SHOWN).map(([key, {weight}]) =>
      element('tr', {}, element('td', {class: 'number', style: 'width: 124px'}, format(weight),
        element('span', {class: 'dim share'}, formatShare(weight, total))), element('td', {}, label(key))));
    const remark = sums.length > rows.length ? `and ${counted(sums.length - rows.length, 'other')}` : '';
    return element('section', {'aria-label': title}, element('h3', {}, title), element('table', {}, ...rows),
      element('p', {class: 'dim'}, rows.length ? remark : ifNone));
  };
  return [
    element('h2', {}, name),
    element('p', {class: 'dim'}, `${isInlined ? 'Inlined in ' : ''}${module}`),
    element('p', {}, `${format(total)} in all, ${format(self)} in itself`),
    mixBar(categories, mix, total),
    section('Callers', [...callers], key => functionLink(functions, key), 'None'),
    section('Callees', [...callees], key => functionLink(functions, key), 'None'),
    section('Source lines', [...sites].filter(([site]) => sourceLineOf(site)),
      site => element('span', {title: sourceLineOf(site)}, fileName(sourceLineOf(site))),
      'Unknown. Build with -g, or install the debug package.'),
  ];
}
