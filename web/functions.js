// The sortable table of functions.
import {button, byId, element, fill} from './dom.js';
import {counted, fileName, formatShare} from './format.js';
import {mixBar} from './palette.js';
import {NO_PANEL, change} from './settings.js';
import {functionAt, sumOf} from './stacks.js';

/** @typedef {ReturnType<typeof sumFunctions>} FunctionSums */

const FUNCTIONS_SHOWN = 300;

/**
 * Each function's own weight, and its weight with all that it calls. Recursion counts once.
 * @param {import('./stacks.js').Weighted} stacks
 */
export function sumFunctions(stacks) {
  const {functions} = stacks.code, {categoryCount} = stacks;
  const self = new Float64Array(functions.length), total = new Float64Array(functions.length);
  const mixes = new Float64Array(functions.length * categoryCount);
  const lastEntry = new Int32Array(functions.length).fill(-1);
  stacks.weight.forEach((weight, entry) => {
    for (let level = 0; weight && level < stacks.depth[entry]; level++) {
      const func = functionAt(stacks, entry, level);
      if (lastEntry[func] === entry)
        continue;
      lastEntry[func] = entry;
      self[func] += level ? 0 : weight;
      total[func] += weight;
      mixes[func * categoryCount + stacks.category[entry]] += weight;
    }
  });
  const mixOf = (/** @type {number} */ func) => mixes.subarray(func * categoryCount, (func + 1) * categoryCount);
  return {functions, self, total, mixOf, whole: sumOf(stacks.weight)};
}

/**
 * @param {import('./stacks.js').Func[]} functions
 * @param {number} func
 */
export function functionLink(functions, func) {
  const {name, isInlined, isKernel} = functions[func];
  return button({class: isInlined ? 'link inlined' : 'link', title: name},
    () => change({...NO_PANEL, function: String(func)}), isKernel ? `${name} [k]` : name);
}

/**
 * @param {string} key
 * @param {boolean} reversed
 */
function functionsHeader(key, reversed) {
  const columns = [
    ['self', 'Self', '150px', 'In the function itself'],
    ['total', 'Total', '150px', 'In the function and all that it calls'],
    ['', 'States', '130px', 'Of its total'],
    ['name', 'Function', 'auto', ''],
    ['module', 'Binary', '18%', ''],
  ];
  return element('tr', {}, ...columns.map(([own, name, width, title], i) => {
    const isNumber = i < 2, order = isNumber === reversed ? 'ascending' : 'descending';
    const sort = () => change({sort: own === key && !reversed ? `-${own}` : own});
    const attributes = {style: `width: ${width}`, class: isNumber ? 'number' : ''};
    return element('th', {...attributes, title, 'aria-sort': own === key ? order : 'none'},
      own ? button({class: 'link'}, sort, name) : name);
  }));
}

/**
 * @param {FunctionSums} sums
 * @param {{name: string}[]} categories
 * @param {(weight: number) => string} format
 * @param {Uint8Array | null} found
 * @param {import('./settings.js').Settings} settings
 */
export function showFunctions({functions, self, total, mixOf, whole}, categories, format, found, settings) {
  const binaryOf = (/** @type {number} */ func) => fileName(functions[func].module);
  /** @type {Map<string, (a: number, b: number) => number>} */
  const orders = new Map([
    ['self', (a, b) => self[b] - self[a] || total[b] - total[a]],
    ['total', (a, b) => total[b] - total[a] || self[b] - self[a]],
    ['name', (a, b) => functions[a].name < functions[b].name ? -1 : 1],
    ['module', (a, b) => binaryOf(a).localeCompare(binaryOf(b)) || self[b] - self[a]],
  ]);
  const reversed = settings.sort.startsWith('-'), key = settings.sort.replace('-', '') || 'self';
  const listed = [...functions.keys()].filter(func => total[func] && (!found || found[func])).sort(orders.get(key));
  const amount = (/** @type {number} */ weight) => element('td', {class: 'number'}, ...weight ? [format(weight),
    element('span', {class: 'dim share'}, formatShare(weight, whole))] : []);
  const rows = (reversed ? listed.reverse() : listed).slice(0, FUNCTIONS_SHOWN).map(func =>
    element('tr', {class: String(func) === settings.function ? 'current' : ''},
      amount(self[func]), amount(total[func]), element('td', {}, mixBar(categories, mixOf(func), whole)),
      element('td', {}, functionLink(functions, func)),
      element('td', {class: 'dim', title: functions[func].module}, binaryOf(func))));
  const left = listed.length - rows.length;
  const remark = left ? `${counted(left, 'more function')}: search or sort to see them.` : 'No function matches.';
  fill(byId('functions'), [
    element('table', {}, element('thead', {}, functionsHeader(key, reversed)), element('tbody', {}, ...rows)),
    left || !rows.length ? element('p', {class: 'empty'}, remark) : '',
  ]);
}
